"""A logistic regression for one label, and how it does on nights that it has not seen."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from bittern.arrays import Floats, Ints
from bittern.base.labels import Label, labelled_recordings, labels_on
from bittern.base.nights import night_of
from bittern.base.search.vectors import random_windows, unit
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.errors import BitternError
from bittern.records import Space

FEWEST = 2  # of each kind of example
MOST = 1000  # likewise; the latest are used
WINDOWS_EACH = 8
BACKGROUND = 500
FOLDS = 5
THRESHOLD = 0.5
ABSENT, PRESENT, UNHEARD = range(3)
# Random windows are mostly not the sound, and show the detector what else there is.
WEIGHTS = np.array([50.0, 100.0, 50.0])


@dataclass(frozen=True)
class Example:
    windows: Ints
    kind: int
    night: str


def probabilities(weights: Floats, vectors: Floats) -> Floats:
    scores: Floats = expit(vectors @ weights[:-1] + weights[-1])
    return scores


def train(store: Store, space: Space, label: str) -> tuple[Floats, dict[str, object]]:
    """The weights, and a report for people."""
    heard = _heard(store, space, label)
    positives = sum(example.kind == PRESENT for example in heard)
    if min(positives, len(heard) - positives) < FEWEST:
        raise BitternError(
            f"a detector needs {FEWEST} sounds heard as {label!r} and {FEWEST} heard not to be; "
            f"there are {positives} and {len(heard) - positives}"
        )
    examples = heard + _background(store, space, heard)
    owners = np.repeat(np.arange(len(examples)), [len(example.windows) for example in examples])
    ids = np.concatenate([example.windows for example in examples])
    vectors = np.nan_to_num(unit(store.vectors(space, ids)))
    kinds = np.array([example.kind for example in examples])
    nights = sorted({(e.kind != PRESENT, e.night) for e in heard})
    # Nights with the sound come first, so that they are dealt evenly among the folds.
    fold_of = {night: n % FOLDS for n, night in enumerate(dict.fromkeys(n for _, n in nights))}
    folds = np.array([fold_of.get(example.night, -1) for example in examples])
    scores = np.full(len(examples), np.nan)
    for fold in set(fold_of.values()):
        held = folds[owners] == fold
        if {PRESENT} < set(kinds[owners[~held]].tolist()):
            weights = _fit(vectors[~held], kinds[owners[~held]])
            np.fmax.at(scores, owners[held], probabilities(weights, vectors[held]))
    report: dict[str, object] = {"positives": positives, "negatives": len(heard) - positives}
    report |= {"nights": len(fold_of), "held_out": _judged(scores, kinds)}
    return _fit(vectors, kinds[owners]), report


def _fit(vectors: Floats, kinds: Ints) -> Floats:
    # One scale for all dimensions, so that the penalty means the same in every space.
    mean = vectors.mean(axis=0)
    spread = max(float(np.sqrt(vectors.var(axis=0).sum())), 1e-6)
    shares = (WEIGHTS / np.maximum(np.bincount(kinds, minlength=3), 1))[kinds]
    model = LogisticRegression(max_iter=1000).fit(
        (vectors - mean) / spread, kinds == PRESENT, shares
    )
    weights = model.coef_[0] / spread
    return np.append(weights, model.intercept_[0] - weights @ mean).astype(np.float32)


def _judged(scores: NDArray[np.float64], kinds: Ints) -> dict[str, float | None] | None:
    """Each heard sound counts once, by its best window."""
    found, tested = scores >= THRESHOLD, ~np.isnan(scores)
    present, absent = tested & (kinds == PRESENT), tested & (kinds == ABSENT)
    if not present.any():
        return None
    right, wrong = int((found & present).sum()), int((found & absent).sum())
    return {
        "positives": int(present.sum()),
        "negatives": int(absent.sum()),
        "precision": right / (right + wrong) if absent.any() and right + wrong else None,
        "recall": right / int(present.sum()),
    }


def _heard(store: Store, space: Space, name: str) -> list[Example]:
    by_recording, labelled = defaultdict(list), labelled_recordings(store, heard=True)
    for track in store.tracks_of(space, labelled):
        by_recording[track.recording.id].append(track)
    latest: dict[object, Label] = {}
    for label in labels_on(store, labelled, heard=True):
        if label.label == name:
            latest[label.recording, label.channel, label.start, label.stop] = label
    examples = []
    for kind in ABSENT, PRESENT:
        for label in [each for each in latest.values() if each.present == kind][-MOST:]:
            on = [
                t
                for t in by_recording[label.recording]
                if t.channel in (0, label.channel) or not label.channel
            ]
            if on and len(windows := _windows_of(store, on[0], label)):
                start = label.start * on[0].space.rate / on[0].recording.rate
                examples.append(Example(windows, kind, _night(on[0], start)))
    return examples


def _windows_of(store: Store, track: Track, label: Label) -> Ints:
    """Those that hold the most of the label's span, and at least half of it or of themselves."""
    scale, size = track.space.rate / track.recording.rate, track.space.window
    start, stop = label.start * scale, label.stop * scale
    rows = store.rows(
        """SELECT id, min(start + ?2, ?4) - max(start, ?3) AS shared FROM windows
        WHERE track = ?1 AND start > ?3 - ?2 AND start < ?4 AND shared > 0.51 * min(?2, ?4 - ?3)
        ORDER BY shared DESC, activity DESC LIMIT ?5""",
        *(track.id, size, start, stop, WINDOWS_EACH),
    )
    return np.array([window for window, _ in rows], np.int64)


def _background(store: Store, space: Space, heard: list[Example]) -> list[Example]:
    drawn = random_windows(store, space, BACKGROUND)
    tracks = store.tracks(space, drawn["track"].tolist())
    known = {window for example in heard for window in example.windows.tolist()}
    return [
        Example(np.array([window]), UNHEARD, _night(track, start))
        for (window, _, start), track in zip(drawn.tolist(), tracks, strict=True)
        if window not in known
    ]


def _night(track: Track, start: float) -> str:
    """A recording of unknown time is a night of its own."""
    utc = float(track.utc(np.array([start]))[0])
    return track.recording.id if math.isnan(utc) else night_of(utc, track.zone)
