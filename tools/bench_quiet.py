"""What `--skip-quiet` saves and what it misses, on real recordings.

    python -m tools.bench_quiet CORPUS_DIR

A call is missed if no window that overlaps it is embedded for its own activity. The periodic
background window, which may catch one by luck, is given no credit.
"""

import csv
import itertools
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import uniform_filter1d

import bittern
from bittern.analysis.annotations import AudioFinder, read_annotations
from bittern.audio.activity import ACTIVE_DB
from bittern.audio.resample import resample
from tools import harness, standins

RATE, LEAD_SECONDS = 32_000, 15
LEVELS_DB = (0, -10, -20)  # of the call's loudest quarter second, against the whole background


def read(path):
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    samples = resample(samples.mean(axis=1), rate, RATE)
    return samples - samples.mean()


def is_caught(rows, start, end):
    return bool(
        ((rows.activity >= ACTIVE_DB) & (rows.offset < end) & (rows.offset + 5 > start)).any()
    )


def annotated(corpus, logmel):
    for table in ("powdermill/*.txt", "spinetail/*.txt", "bengalese_finch/*.xml"):
        finder, embedded, caught = AudioFinder(), {}, []
        path = next(corpus.glob(f"recordings/{table}"))
        for call in read_annotations(path):
            if (audio := finder.find(call)) and call.start < soundfile.info(audio).duration:
                if audio not in embedded:
                    (embedded[audio],) = bittern.embed_files(logmel, audio)
                caught.append(is_caught(embedded[audio], call.start, call.end))
        print(f"{path.parent.name}: {caught.count(False)} of {len(caught)} annotated calls missed")


def mixed(corpus, logmel, backgrounds):
    def clips(name, labels):
        with (corpus / "clips" / name / "labels.csv").open() as file:
            rows = [row for row in csv.DictReader(file) if row["label"] in labels]
        return [next((corpus / "clips" / name).rglob(Path(row["file"]).name)) for row in rows]

    calls = {
        "wolves, coyotes and a fox": sorted((corpus / "canids").glob("*.[mf][pl]*")),
        "barks and crows": clips("esc10", ("Dog bark", "Rooster")),
        "finch notes of about 0.1 s": clips("bengalese_finch", "012345678")[::6],
    }
    table = []
    for kind, paths in calls.items():
        missed = dict.fromkeys(LEVELS_DB, 0)
        for call in map(read, paths):
            loudest = np.sqrt(uniform_filter1d(call**2, min(len(call), RATE // 4)).max())
            for background, level in itertools.product(backgrounds, LEVELS_DB):
                scene = np.resize(background, len(call) + 2 * LEAD_SECONDS * RATE)
                scene[LEAD_SECONDS * RATE :][: len(call)] += (
                    call / loudest * background.std() * 10 ** (level / 20)
                )
                rows = bittern.embed_array(logmel, scene, RATE)
                missed[level] += not is_caught(rows, LEAD_SECONDS, LEAD_SECONDS + len(call) / RATE)
        table.append([kind, len(paths) * len(backgrounds), *missed.values()])
    print(
        harness.markdown(
            ["Calls", "Trials", *(f"Missed at {level} dB" for level in LEVELS_DB)], table
        )
    )


def saved(name, embed):
    spent, windows = [], []
    for skip_quiet in (False, True):
        began = time.process_time()
        windows.append(sum(len(rows.time) for rows in embed(skip_quiet)))
        spent.append(time.process_time() - began)
    print(f"{name}: {windows[1]} of {windows[0]} kept, {1 - spent[1] / spent[0]:.0%} CPU saved")


def main(corpus):
    logmel, perch = (
        bittern.load_encoder("logmel"),
        bittern.load_encoder(model=standins.perch_file()),
    )
    day = [
        np.append(s, s[::-1]) for s in map(read, sorted(corpus.glob("recordings/songmeter_day/*")))
    ]
    peaks = [bittern.embed_array(logmel, np.tile(hour, 2), RATE).activity.max() for hour in day]
    print("highest activity in each hour of the Song Meter's day:", np.round(peaks).astype(int))
    quiet = [hour for hour, peak in zip(day, peaks, strict=True) if peak < ACTIVE_DB]
    annotated(corpus, logmel)
    mixed(corpus, logmel, quiet[:: max(1, len(quiet) // 2)][:2])
    saved(
        "the corpus's recordings",
        lambda skip: bittern.embed_files(
            perch, corpus / "recordings", skip_quiet=skip, timezone="UTC"
        ),
    )
    looped = [np.resize(hour, 60 * RATE) for hour in day]
    saved(
        "the Song Meter's day, each hour looped to a minute",
        lambda skip: [bittern.embed_array(perch, each, RATE, skip_quiet=skip) for each in looped],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
