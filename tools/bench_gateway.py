"""The gateway with the Perch stand-in: memory, idling, the CPU cap, latency and species scores.

python -m tools.bench_gateway [memory] [idle] [watch] [cap] [latency] [species]
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import bittern
from bittern.gateway.files.watcher import signature
from bittern.gateway.outbox import Outbox, outbox_path
from tools import harness, standins
from tools.live_rigs import Streams

RATE = 48_000


def perch():
    return "--model", standins.perch_file()


def cpu_seconds(process):
    tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in tree)


def share_of_a_core(process, seconds):
    before = cpu_seconds(process)
    time.sleep(seconds)
    return (cpu_seconds(process) - before) / seconds


def memory(root):
    for name, seconds in ("1-minute", 60), ("10-hour", 36_000):
        harness.write_recording(root / name / "a.wav", seconds, RATE)
        endpoint, data = harness.free_endpoint(), ("--data", root / f"{name}-data")
        with harness.daemon("base", "--listen", endpoint, "--no-analyse", *data):
            options = "--watch", root / name, "--base", endpoint, "--threads", 1, "--once", *data
            spent, megabytes = harness.measured([*harness.BITTERN, "gateway", *options, *perch()])
        windows = harness.stored_count(data[1])
        print(f"{name} file: {megabytes:.0f} MB peak, {windows} windows, {spent:.1f} CPU-seconds")


def idle(root):
    endpoint, data = harness.free_endpoint(), ("--data", root / "data")
    with harness.daemon("base", "--listen", endpoint, *data).said("listening") as base:
        time.sleep(10)
        began = time.monotonic()
        with harness.daemon(
            "gateway", "--watch", root / "data/none", "--base", endpoint, *data, *perch()
        ) as gateway:
            gateway.said("ready")
            print(f"ready after {time.monotonic() - began:.2f} s")
            time.sleep(2)
            shares = ThreadPoolExecutor(2).map(share_of_a_core, (gateway, base), (30, 30))
            print("idle: gateway {:.2%} of a core, base and its children {:.2%}".format(*shares))


def watch(root, count=100_000):
    first = harness.write_recording(root / "cards/one.wav", 0.02)
    options = "--watch", root / "cards", "--data", root, "--encoder", "logmel"
    harness.bittern("gateway", *options, "--once")
    # The rest are entered as finished, like the first, since embedding them would take minutes.
    with Outbox(outbox_path(root)) as outbox, outbox.transaction() as db:
        like_first = outbox.row("SELECT recording, settings FROM files")
        for number in range(count - 1):
            path = root / "cards" / f"card{number // 1000}" / f"S4A03895_{number:015}.wav"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(first.read_bytes())
            row = bytes(path), str(path.parent), signature(path.stat()), *like_first
            db.execute("INSERT INTO files VALUES (?, ?, ?, '', ?, ?, NULL)", row)
    with harness.daemon("gateway", *options).said("ready") as gateway:
        time.sleep(5)
        print(f"{count} finished files: {share_of_a_core(gateway, 300):.2%} of a core to watch")
        assert "embedded" not in gateway.log


def cap(root):
    harness.write_recording(root / "cards/a.wav", 3600, RATE)
    with harness.daemon(
        "run", root / "cards", "--data", root, "--analyse-every", 5, *perch()
    ) as run:
        spent = [time.sleep(1) or cpu_seconds(run) for _ in range(45)]
    busiest = max(np.subtract(spent[10:], spent[:-10])) / 10
    print(f"`run` with a backlog: at most {busiest:.2f} of {os.cpu_count()} cores over any 10 s")


def delays(root, count, seconds, *more):
    """From each window's last sample leaving the source to its vector reaching a subscriber."""
    endpoint, late = harness.free_endpoint(), []
    with Streams(harness.sound(60, RATE), RATE, together=count) as streams:
        urls = [streams.flag(f"m{n}") for n in range(count)]
        options = "--publish", endpoint, "--data", root / str(count), "--settle", 0, *more
        with harness.daemon("gateway", *urls, *options, *perch()) as gateway:
            for rows in bittern.subscribe(endpoint):
                if not rows.path:
                    late += list(time.time() - streams.began - rows.offset - 5)
                    if rows.offset[-1] > seconds:
                        break
            assert "is down" not in gateway.log, gateway.log
    return f"median {np.median(late):.2f} s, p99 {np.percentile(late, 99):.2f} s (n={len(late)})"


def latency(root):
    print("one live source:", delays(root, 1, 30))
    prepared = harness.bittern("models", "prepare", "perch", *perch(), "--json")
    count = json.loads(prepared.stdout)["microphones"]
    harness.write_recording(root / "cards/a.wav", 7200, RATE)
    print(
        f"{count} live sources and a backlog:", delays(root, count, 60, "--watch", root / "cards")
    )


def species(root):
    names = [f"Genus species{number}" for number in range(14795)]
    (root / "labels.csv").write_text("\n".join(names))
    (root / "list.txt").write_text("\n".join(names[::74]))
    audio = harness.sound(240, RATE)
    encoder = bittern.load_encoder(model=standins.perch_file(), threads=1)
    spent = {}
    for _ in range(3):  # the first round prepares the heads
        for chosen in (None, root / "list.txt", "all"):
            options = {
                "species": chosen,
                "labels": root / "labels.csv",
                "model": standins.perch_file(),
            }
            began = time.process_time()
            bittern.embed_array(encoder, audio, RATE, **options)
            spent[chosen] = min(spent.get(chosen, np.inf), time.process_time() - began)
    plain, listed, every = spent.values()
    print(f"scores add {listed / plain - 1:.1%} for 200 species, {every / plain - 1:.0%} for all")


if __name__ == "__main__":
    benchmarks = {f.__name__: f for f in (memory, idle, watch, cap, latency, species)}
    bittern.load_encoder(model=standins.perch_file())
    print(harness.cpu_name(), "with the Perch stand-in")
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
