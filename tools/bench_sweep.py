"""Times each command, the Python API and each page, on inputs of awkward shapes.

    python -m tools.bench_sweep [audio] [store] [--windows N] [--scratch DIR] [--only WORD]

Audio is embedded with logmel, so that no model hides the rest. The store has synthetic vectors of
Perch's size, in the many short files of a duty cycle. Inputs left in --scratch are used again.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import soundfile

from bittern.audio.generated import FIRST_NIGHT
from bittern.base.store import Store
from tools import harness
from tools.bench_dashboard import PAGES, timed
from tools.planted import Field

LOGMEL = "--encoder", "logmel", "--timezone", "UTC"
ONE_DAY = "--since", "2026-05-28", "--until", "2026-05-28"
EMBED_FILES = "bittern.embed_files(bittern.load_encoder('logmel'), sys.argv[1], timezone='UTC')"
READ_STORE = "sum(len(rows.time) for rows in bittern.open_store(sys.argv[1]).read())"


def report(name, *words, code=None):
    if args.only in name:
        program = (
            [sys.executable, "-c", f"import sys, bittern; {code}"] if code else harness.BITTERN
        )
        began = time.perf_counter()
        spent, megabytes = harness.measured([*program, *words])
        wall = time.perf_counter() - began
        print(f"| {name} | {wall:.2f} s | {spent:.2f} CPU-s | {megabytes:.0f} MB |", flush=True)


def made(folder, write):
    if not folder.exists():
        shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial)
        partial.rename(folder)
    return folder


def one_clip(folder):
    harness.write_recording(folder / "POND_20260501_040000.wav", 5, 44_100)


def clips(folder):
    sound = harness.sound(600, 44_100)
    for number in range(10_000):
        start = FIRST_NIGHT + timedelta(seconds=7 * number)
        samples = sound[2617 * number :][:44_100]
        soundfile.write(folder / f"POND_{start:%Y%m%d_%H%M%S}.wav", samples, 44_100)


def night(folder):
    harness.write_recording(folder / "POND_20260501_180000.flac", 12 * 3600, 22_050)


def bats(folder):
    sound, path = harness.sound(60, 384_000), folder / "POND_20260501_220000.wav"
    with soundfile.SoundFile(path, "w", 384_000, 2, "PCM_24") as file:
        for minute in range(10):
            file.write(np.column_stack([sound, np.roll(sound, 997 * minute)]))


def audio(scratch):
    shapes = {
        "one 5 s clip": one_clip,
        "10,000 one-second clips": clips,
        "a 12-hour FLAC": night,
        "10 minutes at 384 kHz, stereo": bats,
    }
    for title, write in shapes.items():
        print(f"\n{title}")
        cards = made(scratch / write.__name__, write)
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            report("embed to .npz", "embed", cards, "--out", f"{out}/a.npz", *LOGMEL)
            report("embed_files", cards, code=EMBED_FILES)
            for name in "embed to .parquet", "embed to .parquet, again":
                report(name, "embed", cards, "--out", f"{out}/a.parquet", *LOGMEL)
            report("import of .parquet", "import", f"{out}/a.parquet", "--data", f"{out}/imported")
            data = "--data", f"{out}/data"
            for name in "run --once", "run --once, again":
                report(name, "run", cards, "--once", "--no-analyse", *data, *LOGMEL)
            report("run: status", "status", *data)
            report("run: search by a clip", "search", min(cards.iterdir()), *data)
            data = "--data", f"{out}/field", "--base", "usb", "--watch", cards
            report("usb: gateway --once", "gateway", "--once", *data, *LOGMEL)
            report("usb: doctor", "doctor", *data, *LOGMEL)
            report("usb: export", "usb", "export", out, *data[:2])
            report("usb: import", "usb", "import", out, "--data", f"{out}/station")
            if write is not one_clip:
                table = annotations(Path(out, "calls.csv"), cards)
                report("bakeoff", "bakeoff", table, "--audio", cards, "--out", f"{out}/b", *LOGMEL)


def annotations(table, cards):
    """A call every 15 s, under one of five labels that mean nothing."""
    spans = [
        (p.name, t)
        for p in sorted(cards.iterdir())
        for t in range(0, int(soundfile.info(p).duration), 15)
    ]
    rows = (f"{name},{t},{t + 0.9},call {n % 5}\n" for n, (name, t) in enumerate(spans))
    table.write_text("file,start,end,label\n" + "".join(rows))
    return table


def season(folder):
    with Store(folder, create=True) as store:
        Field(arus=25, windows_per_file=20, file_every=600).record(store, args.windows)


def store(scratch):
    print(f"\n{args.windows:,} windows in {args.windows // 20:,} recordings")
    data = "--data", made(scratch / f"store-{args.windows}", season)
    report("--help", "--help")
    report("models list", "models", "list")
    report("enrol", "enrol", *data)
    report("analyse --once", "analyse", "--once", "--new-clips-mb", 0, *data)
    report("status", "status", *data)
    for name in "search, with the index to build", "search":
        report(name, "search", "--event", 1, *data)
    report("search, in one ARU", "search", "--event", 1, "--aru", "ARU3", *data)
    report("labels list", "labels", "list", *data)
    report("effort, of a day", "effort", *ONE_DAY, *data)
    report("effort", "effort", *data)
    report("open_store and read", data[1], code=READ_STORE)
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        (table := Path(out, "sites.csv")).write_text("recorder,site\nARU1,Ridge\nARU2,Marsh\n")
        report("deployments", "deployments", table, *data)
        rows = (f"ARU{n % 25}/{n}.wav,3,9,owl\n" for n in range(1000))
        table.write_text("file,start,end,label\n" + "".join(rows))
        report("labels: import of 1,000", "labels", "import", table, *data)
        report(
            "labels: export of those", "export", "--out", f"{out}/l.raven", "--label", "owl", *data
        )
        report("labels: undo", "labels", "undo", *data)
        for name in "npz", "parquet", "raven":
            report(
                f"export {name}, of a day", "export", "--out", f"{out}/a.{name}", *ONE_DAY, *data
            )
        for name in "events", "nights":
            report(f"export {name}", "export", "--out", f"{out}/a.csv", "--format", name, *data)
        report("backup", "backup", f"{out}/backup", *data)
    if args.only in "pages":
        pages(data)


def pages(data):
    port = harness.free_port()
    with harness.daemon("dashboard", "--http", port, *data).said("the dashboard is at"):
        began, spread = time.perf_counter(), b'{"label": "frog", "cluster": 1}'
        address = f"http://127.0.0.1:{port}/api/v1/labellings"
        with urlopen(Request(address, spread, {"Content-Type": "application/json"})) as answer:
            count = json.load(answer)["labels"]
        print(f"| labelling a cluster of {count:,} | {time.perf_counter() - began:.2f} s |")
        for page, paths in (
            PAGES | {"clusters by label": ("clusters", "map?colour=label")}
        ).items():
            first, *later = (timed(port, "overview", *paths) / 1000 for _ in range(4))
            print(
                f"| the {page} page | {np.median(later):.2f} s | {first:.2f} s at first |",
                flush=True,
            )
    harness.bittern("labels", "undo", *data)


if __name__ == "__main__":
    sweeps = {"audio": audio, "store": store}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sweeps", nargs="*", metavar="audio|store")
    parser.add_argument("--windows", type=int, default=10_000_000, help="default: 10,000,000")
    parser.add_argument("--scratch", type=Path, help="the largest store and its backup take 40 GB")
    parser.add_argument("--only", default="", help="the rows with this in their names")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bittern-sweep-") as temporary:
        for name in args.sweeps or sweeps:
            sweeps[name]((args.scratch or Path(temporary)).absolute())
