"""Kills, cuts and starves a real gateway and base, then checks that nothing is lost or doubled.

    python -m tools.faults [--faults 200] [--seed 0]

It needs root, for the small disks that it fills.
"""

import argparse
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import bittern
from tools import harness
from tools.proxy import Proxy

HOP = 0.5
KINDS = ("kill gateway", "kill base", "cut", "half-open", "fill gateway's disk", "fill base's disk")


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], check=True
    )
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    filler = disk / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        filler.unlink(missing_ok=True)


def fault_run(count, seed):
    chance, done = random.Random(seed), Counter()
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        disks = {
            side: stack.enter_context(small_disk(root / side, 20 + count))
            for side in ("gateway", "base")
        }
        port, cards = harness.free_port(), root / "cards"
        cards.mkdir()
        proxy = stack.enter_context(Proxy(port))
        harness.bittern("enrol", "ridge", "--data", disks["base"], "--out", root / "key")
        embedding = "--encoder", "logmel", "--hop", HOP, "--watch", cards, "--settle", 0
        commands = {
            "base": ("--listen", f"tcp://127.0.0.1:{port}", "--no-analyse"),
            "gateway": (
                "--base",
                proxy.endpoint,
                "--key",
                root / "key",
                "--link-timeout",
                1,
                *embedding,
            ),
        }

        def start(side, *more):
            # No reserve, so that writes really fail.
            options = *commands[side], "--data", disks[side], "--reserve-mb", 0, *more
            return stack.enter_context(harness.daemon(side, *options))

        running = {side: start(side) for side in commands}
        for number in range(count):
            name = f"ARU{number % 4}_202605{number // 24 + 1:02}_{number % 24:02}0000.wav"
            harness.write_recording(root / name, chance.uniform(20, 160), 8000, number).rename(
                cards / name
            )
            time.sleep(chance.uniform(0, 1.5))
            done[kind := KINDS[number] if number < len(KINDS) else chance.choice(KINDS)] += 1
            side = "gateway" if "gateway" in kind else "base"
            for process in running.values():
                assert process.poll() is None, process.log
            if kind.startswith("kill"):
                running[side].kill()
                running[side].wait()
                running[side] = start(side)
            elif kind.startswith("fill"):
                with filled(disks[side]):
                    time.sleep(chance.uniform(0.5, 2))
            else:
                proxy.order = kind
        during = harness.stored_count(disks["base"])
        running["gateway"].kill()
        running["gateway"].wait()
        last = start("gateway", "--once")
        assert last.wait(timeout=300) == 0, last.log
        running["base"].said("listening").stop()
        expected = bittern.embed_files(bittern.load_encoder("logmel"), cards, hop=HOP)
        with bittern.open_store(disks["base"]) as store:
            cosine = harness.assert_same_windows(store.read(), expected)
        return done, during, harness.stored_count(disks["base"]), cosine


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200, choices=range(1, 700), metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    faults, during, windows, cosine = fault_run(args.faults, args.seed)
    print(dict(faults))
    print(
        f"{windows} windows ({during} stored amid the faults), as embed's; cosine >= {cosine:.5f}"
    )
