"""For each ARU and hour: how much was analysed, and why the rest was not."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bittern.arrays import Doubles
from bittern.base.store import Selection, Store, Track
from bittern.records import GapReason
from bittern.timeline import HOUR

ANALYSED = "analysed"
AWAITED = "not yet received"  # the recording is known, but these windows have not come
EXPIRED = "expired"  # analysed, and since deleted under `keep_days`
NO_AUDIO = "no audio"  # nothing is known: the recorder slept, or the gateway was off
# Where spans overlap, a second counts for the first of these.
STATES = (ANALYSED, EXPIRED, *map(str, GapReason), AWAITED)


@dataclass(frozen=True)
class Effort:
    aru: str
    site: str
    hour: int  # UTC at its start
    seconds: dict[str, float]  # adds up to an hour


def effort(store: Store, selection: Selection) -> Iterator[Effort]:
    """Every hour of which something is known. Recordings of unknown time are in none."""
    by_place = defaultdict(list)
    for track in store.tracks(selection):
        if track.recording.anchors:
            by_place[track.aru, track.site].append(track)
    for (aru, site), tracks in by_place.items():
        spans = defaultdict(list)
        for track in tracks:
            for state, span in _spans(store, track, selection):
                spans[state].append(span)
        yield from _by_hour(aru, site, spans, selection)


def _spans(store: Store, track: Track, selection: Selection) -> Iterator[tuple[str, Doubles]]:
    """Arrays of (start, end) in UTC."""
    recording, window = track.recording, track.space.window
    length = recording.frames * track.space.rate / recording.rate or np.inf
    since = (
        None if selection.since is None else selection.since // HOUR * HOUR - track.space.seconds
    )
    until = None if selection.until is None else -(-selection.until // HOUR) * HOUR
    for chunk in store.track_windows(track, since, until):
        covered = np.column_stack(
            [
                chunk.starts,
                (chunk.starts + window).clip(chunk.starts, np.maximum(length, chunk.starts)),
            ]
        )
        yield ANALYSED, track.utc(merged(covered))
    gaps = defaultdict(list)
    for reason, *span in store.rows(
        "SELECT reason, start, stop FROM gaps WHERE track = ? AND stop > ? AND start < ?",
        *(track.id, track.sample_at(since, 0), min(length, track.sample_at(until, 2**62))),
    ):
        gaps[reason].append(span)
    for reason, spans in gaps.items():
        # A live gap runs to the next window, which may never have come.
        yield reason, track.utc(np.minimum(spans, length))
    if recording.frames and track.hop <= window:
        yield AWAITED, track.utc(np.array([[0, length]]))


def merged(spans: Doubles) -> Doubles:
    spans = spans[np.argsort(spans[:, 0])]
    reach = np.maximum.accumulate(spans[:, 1])
    opens = np.flatnonzero(np.append(True, spans[1:, 0] > reach[:-1]))
    return np.column_stack([spans[opens, 0], reach[np.append(opens[1:] - 1, -1)]])


def _by_hour(
    aru: str, site: str, spans: dict[str, list[Doubles]], selection: Selection
) -> Iterator[Effort]:
    states = [state for state in STATES if spans[state]]
    if not states:
        return
    unions = [
        merged(np.vstack([s for each in states[: n + 1] for s in spans[each]]))
        for n in range(len(states))
    ]
    lowest = -np.inf if selection.since is None else selection.since
    bounded = unions[-1].clip(lowest, np.inf if selection.until is None else selection.until)
    touched = (range(int(a // HOUR), int(-(-b // HOUR))) for a, b in bounded if b > a)
    hours = np.array(sorted(set(itertools.chain(*touched)))) * HOUR
    totals = [_covered(union, hours + HOUR) - _covered(union, hours) for union in unions]
    shares = np.diff([np.zeros(len(hours)), *totals, np.full(len(hours), HOUR)], axis=0).round(2)
    for hour, column in zip(hours.tolist(), shares.T.tolist(), strict=True):
        named = zip([*states, NO_AUDIO], column, strict=True)
        yield Effort(aru, site, hour, {state: seconds for state, seconds in named if seconds > 0})


def _covered(spans: Doubles, until: Doubles) -> Doubles:
    """How many seconds of these disjoint spans come before each time."""
    total = np.cumsum(spans[:, 1] - spans[:, 0])
    steps = np.column_stack([np.append(0, total[:-1]), total])
    covered: Doubles = np.interp(until, spans.ravel(), steps.ravel())
    return covered
