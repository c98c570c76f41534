"""The companion at scale, on synthetic Perch-sized vectors: python -m tools.bench_companion

Each step runs in a new process on one core, so its memory is its own. The vectors are planted
(see tools/planted.py), so the figures say how the method scales and nothing about real sound.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bittern.cores import confine

WINDOWS = 1_000_000
RARE_EVENTS = 30


def work(data):
    """One round of the companion, with the time and memory of its parts."""
    import numpy as np

    from bittern.analysis.clustering import cluster_points, project
    from bittern.analysis.companion.events import read_new_windows
    from bittern.analysis.companion.results import Results
    from bittern.analysis.companion.rounds import Companion
    from bittern.base.store import Store
    from bittern.process import peak_megabytes
    from bittern.settings import Settings

    marks = [time.perf_counter()]
    # Enough rows for UMAP's approximate search, which compiles apart from its exact one.
    cluster_points(project(np.random.default_rng(0).random((4200, 8), np.float32)))
    marks.append(time.perf_counter())
    with Store(data) as store, Results(data) as results:
        read_new_windows(store, results)
        marks.append(time.perf_counter())
        Companion(store, results, Settings(data=data)).round(time.time(), at_once=True)
        marks.append(time.perf_counter())
    return *np.diff(marks), peak_megabytes()


def step(name, data, field):
    """Gives each event's id, cluster, true type and whether it is listed as new."""
    import numpy as np
    from sklearn.metrics import adjusted_rand_score

    from bittern.analysis.companion.results import Results

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        compiling, pooling, clustering, megabytes = pool.submit(work, data).result()
    with Results(data) as results:
        (run,), rows, after = results.runs(field.space, limit=1), [], 0
        while page := results.events(field.space, after=after, limit=50_000):
            rows.append(np.array([(e.id, e.cluster, field.type_of(e)) for e in page]))
            after = page[-1].id
        new = [sound.event.id for sound in results.new_sounds(field.space, limit=-1)]
    ids, clusters, types = np.concatenate(rows).T
    print(f"{name}: {run['windows']:,} windows, {run['events']:,} events")
    print(
        f"  time           {pooling + clustering:.1f} s ({pooling:.1f} s to find new events, "
        f"{clustering:.1f} s to place and recluster; {compiling:.1f} s of compilation aside)"
    )
    print(f"  peak memory    {megabytes:,.0f} MB")
    print(
        f"  ARI            {adjusted_rand_score(types, clusters):.3f} "
        f"({run['clusters']} clusters, {run['noise']:,} events in none)"
    )
    return ids, clusters, types, np.isin(ids, new)


def report_rare(clusters, types, new, rare_type):
    import numpy as np

    from tools.planted import TYPES

    rare = types == rare_type
    own = [c for c in set(clusters[rare]) if c >= 0 and rare[clusters == c].mean() > 0.5]
    clustered = np.isin(clusters, own)
    print(
        f"  rare type      {(rare & (clustered | new)).sum()} of {rare.sum()} events found "
        f"({(rare & clustered).sum()} in a cluster of their own, {(rare & new).sum()} new)"
    )
    print(f"  falsely new    {new[types < TYPES].mean():.2%} of the rest", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--windows",
        type=int,
        nargs="+",
        default=[WINDOWS, 10 * WINDOWS],
        help="the sizes of store to try (default: 1,000,000 and 10,000,000, which needs 22 GB)",
    )
    parser.add_argument("--scratch", type=Path, help="where to make the temporary folder")
    args = parser.parse_args()
    if min(args.windows) < 10_000:
        parser.error("--windows must be at least 10000")
    confine(1)
    from bittern.base.store import Store
    from tools.planted import RARE, Field

    print("Synthetic 1536-d vectors: 10 recorders, 20 planted types, one core.", flush=True)
    for windows in args.windows:
        with tempfile.TemporaryDirectory(prefix="bittern-bench-", dir=args.scratch) as folder:
            data, field = Path(folder), Field()
            with Store(data, create=True) as store:
                field.record(store, windows, rare=RARE_EVENTS)
                ids, before, types, new = step("First run", data, field)
                report_rare(before, types, new, RARE)
                field.record(store, windows // 10, rare=RARE_EVENTS, rare_type=RARE + 1)
                later, after, types, new = step("Periodic run after 10% more", data, field)
                report_rare(after, types, new, RARE + 1)
            kept = after[later.searchsorted(ids)] == before
            print(
                f"  ids kept       {kept[before >= 0].mean():.2%} of clustered events", flush=True
            )


if __name__ == "__main__":
    main()
