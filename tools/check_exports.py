"""Opens exports in the real perch-hoplite and crowsetta: python -m tools.check_exports

They are installed in a venv of their own under .cache/, since their pins clash with Bittern's.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bittern.analysis.companion.events import read_new_windows
from bittern.analysis.companion.labelled import label_events
from bittern.analysis.companion.results import Results
from bittern.base.labels import add_labels
from bittern.base.search.queries import Query, search
from bittern.base.store import Store
from bittern.base.tracks import Selection
from tools.filling import add_files
from tools.harness import bittern, python_with
from tools.standins import CACHE, model_file

HOPLITE = "perch-hoplite==1.0.2"
# What hoplite's database needs; all of its dependencies would be gigabytes.
OTHERS = (
    *("crowsetta", "usearch", "ml_collections", "etils"),
    *("absl-py", "importlib_resources", "tqdm", "polars"),
)
CLIPS = CACHE.parents[1] / "shared" / "corpus" / "clips" / "esc10"
CLIPS_EACH = 12
FLOAT16_ROUNDING = 2**-11  # hoplite keeps its vectors in float16


def ask_peer(question, *values):
    """The answer of one of the functions in tools/hoplite_side.py."""
    python = python_with("exports", ["--no-deps", HOPLITE], OTHERS)
    command = [python, "-P", Path(__file__).with_name("hoplite_side.py"), question]
    asked = json.dumps(values, default=str).encode()
    return json.loads(
        subprocess.run(command, input=asked, stdout=subprocess.PIPE, check=True).stdout
    )


def fill(store, results):
    """Real clips through the real BirdNET, each event with its clip's published label."""
    rows = list(csv.DictReader((CLIPS / "labels.csv").read_text().splitlines()))
    labels = {}
    for name in sorted({row["label"] for row in rows})[:4]:
        labels |= {
            CLIPS / r["file"]: name for r in [r for r in rows if r["label"] == name][:CLIPS_EACH]
        }
    add_files(store, labels, "birdnet")
    read_new_windows(store, results)
    events = results.events(store.space())
    for event in events:
        name = labels[Path(store.recording(event.recording).path)]
        add_labels(
            store, label_events(store, [event], name), time.time(), heard=True, source="ESC-10"
        )
    return len(events)


def check_hoplite(store, out, events):
    bittern("export", "--data", store.data, "--out", out)
    queries = np.concatenate([rows.vectors for rows in store.read()])[::5]
    theirs = ask_peer("hoplite_contents", out, queries.tolist())
    same, gap = 0, 0.0
    for query, found in zip(queries, theirs["neighbours"], strict=True):
        ours = search(store, Query(query), Selection(store.space()), 200, overlapping=True)
        cosines = {(hit.path, hit.offset): hit.score for hit in ours}
        same += set(list(cosines)[:10]) == set(map(tuple, found))
        gap = max(gap, ours[9].score - min(cosines[tuple(window)] for window in found))
    print(f"hoplite: the same 10 nearest neighbours for {same} of {len(queries)} queries")
    print(f"hoplite: where they differ, its choice is at most {gap:.1e} lower in cosine")
    print(
        f"hoplite: {theirs['annotations']} of {events} labels, "
        f"and {theirs['audible']:.0%} of the audio found"
    )
    return gap < FLOAT16_ROUNDING and theirs["annotations"] == events and theirs["audible"] == 1


def check_raven(store, out, events):
    bittern("export", "--data", store.data, "--out", out)
    boxes = ask_peer("raven_boxes", out)
    report = out.with_name(f"report{out.suffix}")
    bittern(
        "bakeoff", out, "--encoder", "birdnet", "--model", model_file("birdnet"), "--out", report
    )
    cell = json.loads((report / "results.json").read_text())["cells"][0]
    print(
        f"{out.name}: crowsetta reads {boxes} of {events} selections; bakeoff's probe "
        f"scores {cell['probe_accuracy']:.2f} against a baseline of {cell['majority_baseline']:.2f}"
    )
    return boxes == events and cell["probe_accuracy"] > cell["majority_baseline"]


def main():
    with tempfile.TemporaryDirectory(prefix="bittern-peers-") as scratch:
        folder = Path(scratch)
        with Store(folder, create=True) as store, Results(folder) as results:
            events = fill(store, results)
            passed = [
                check_hoplite(store, folder / "out.hoplite", events),
                check_raven(store, folder / "out.raven", events),
                check_raven(store, folder / "out.txt", events),
            ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
