"""The dashboard at scale, during intake, beside hoplite: python -m tools.bench_dashboard

The vectors are synthetic (see tools/planted.py), so the figures say how it scales and nothing
about real sound. The base, its companion and its dashboard share one core.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["BITTERN_THREADS"] = "1"

import numpy as np
from usearch.index import Index

from bittern.analysis.companion.results import Results
from bittern.base.exports.choice import Choice
from bittern.base.exports.hoplite import write_hoplite
from bittern.base.search.queries import event_query, window_query
from bittern.base.search.vectors import unit, windows_after
from bittern.base.store import Store
from bittern.base.tracks import Selection
from tools.check_exports import ask_peer
from tools.harness import bittern, daemon, free_port, get, wait_until
from tools.planted import FIRST_UTC, Field

INTAKE = 200  # windows a second, as from 500 recorders
QUERIES, VISITS = 40, 5
GRAPH_WINDOWS = 36_000
PAGES = {
    "fleet": ("fleet", "coverage"),
    "clusters": ("clusters", "map", "new-sounds?limit=12"),
    "clusters by hour": ("clusters", "map?colour=hour", "new-sounds?limit=12"),
    "largest cluster": ("clusters/1",),
    "labels": ("labels",),
    "search": ("search?event=1", "detectors"),
    "evaluation": ("runs",),
    "export": ("clusters",),
}


def fetch(port, path):
    status, body = get(port, f"/api/v1/{path}")
    if status != 200:
        raise RuntimeError(f"{path} gave {status}: {body}")
    return json.loads(body)


def timed(port, *paths):
    began = time.perf_counter()
    for path in paths:
        fetch(port, path)
    return 1000 * (time.perf_counter() - began)


def report(name, milliseconds):
    middle, worst = np.median(milliseconds), max(milliseconds)
    print(f"  {name:24}{middle:7,.0f} ms median {worst:7,.0f} ms worst", flush=True)


@contextmanager
def intake(field, store):
    def feed():
        while not stop.wait(1 - time.monotonic() % 1):
            field.record(store, INTAKE)

    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            stop.set()
        feeding.result()


def recalls(port, store, space, queries):
    """Against a scan of every vector. A window as near as the true tenth counts, for ties."""
    vectors, best = unit(np.array(list(queries.values()))), np.empty((0, len(queries)))
    for _, chunk in windows_after(store, space, 0):
        best = np.sort(np.vstack([best, chunk @ vectors.T]), axis=0)[-10:]
    found = (
        fetch(port, f"search?{query}&count=10&overlapping=true")["sounds"] for query in queries
    )
    return [
        sum(hit["score"] >= tenth - 1e-6 for hit in hits) / 10
        for hits, tenth in zip(found, best[0], strict=True)
    ]


def measure(field, store, queries):
    port, link = free_port(), f"ipc://{store.data}/link"
    words = "--listen", link, "--http", port, "--analyse-every", 3600, "--new-clips-mb", 0
    with daemon("base", "--data", store.data, *words):
        began = time.perf_counter()
        wait_until(lambda: get(port, "/health")[0])
        timed(port, "coverage", "search?event=1")
        print(f"First start, with the search index built: {time.perf_counter() - began:.0f} s")
        print(f"During intake of {INTAKE} windows a second; all of a page's requests in turn:")
        with intake(field, store):
            time.sleep(2)
            for page, paths in PAGES.items():
                report(
                    page,
                    [time.sleep(0.3) or timed(port, "overview", *paths) for _ in range(VISITS)],
                )
            for name, more in (
                ("one search", ""),
                ("one search, filtered", "&aru=ARU3&since=2026-05-28T00:30"),
            ):
                report(name, [timed(port, f"search?{query}{more}") for query in queries])
        found = recalls(port, store, field.space, queries)
    events, windows = np.mean(found[:QUERIES]), np.mean(found[QUERIES:])
    print(f"  recall@10 {events:.3f} from {QUERIES} events, {windows:.3f} from {QUERIES} windows")


def export_for_hoplite(data, name, until, with_graph):
    """Without its graph, which its exact search does not use and which is slow to build."""
    began = time.perf_counter()
    (out := data / name).mkdir()
    with Store(data) as store, Results(data) as results:
        choice = Choice(store, results, Selection(store.space(), until=until))
        size = choice.selection.space.dimensions
        bare = Index(ndim=size, metric="ip", dtype="f16", connectivity=2, expansion_add=1)
        count = write_hoplite(choice, out, None if with_graph else bare)
    return out, count, time.perf_counter() - began, with_graph


def report_hoplite(exported, vectors):
    out, count, seconds, with_graph = exported
    asked = vectors[: QUERIES if with_graph else 3]
    scan, walk, recall = ask_peer("hoplite_speed", out, asked, with_graph)
    print(f"Hoplite on {count:,} of the same windows, with no intake:")
    print(f"  {'exact search':24}{1000 * scan:7,.0f} ms, recall@10 1 by definition")
    if with_graph:
        built = f"recall@10 {recall:.3f}, after {seconds:.0f} s to build its graph"
        print(f"  {'approximate search':24}{1000 * walk:7,.1f} ms, {built}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=1_000_000, help="default: 1,000,000")
    parser.add_argument("--scratch", type=Path, help="where to make the temporary folder")
    parser.add_argument(
        "--graph", action="store_true", help="build hoplite's graph on every window, which is slow"
    )
    args = parser.parse_args()
    if args.windows < 10_000:
        parser.error("--windows must be at least 10000")
    print(f"{args.windows:,} synthetic 1536-d vectors from 10 recorders.", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="bittern-bench-", dir=args.scratch) as folder,
        Store(data := Path(folder), create=True) as store,
        Results(data) as results,
    ):
        field, random = Field(), np.random.default_rng(0)
        field.record(store, args.windows)
        wanted = [("all", None, args.graph), ("some", FIRST_UTC + GRAPH_WINDOWS // 4, True)]
        # Side by side, and both over before anything but the graph's building is timed.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            exports = [
                pool.submit(export_for_hoplite, data, *each) for each in wanted[: 2 - args.graph]
            ]
            bittern("analyse", "--once", "--data", data, "--new-clips-mb", 0)
        events = random.choice(results.points(field.space)["id"], QUERIES, replace=False).tolist()
        windows = (random.choice(args.windows, QUERIES, replace=False) + 1).tolist()
        queries = {f"event={n}": event_query(store, results, field.space, n).vector for n in events}
        queries |= {f"window={n}": window_query(store, field.space, n).vector for n in windows}
        measure(field, store, queries)
        for export in exports:
            report_hoplite(export.result(), [vector.tolist() for vector in queries.values()])


if __name__ == "__main__":
    main()
