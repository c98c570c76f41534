"""For each ARU and hour: how much was analysed, and why the rest was not."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bittern.arrays import Doubles
from bittern.base.store import Store
from bittern.base.tracks import Selection, Track, utc_on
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
    spans: dict[tuple[str, str], dict[str, list[Doubles]]] = defaultdict(lambda: defaultdict(list))
    for tracks in store.selected(selection):
        timed = (track for track in tracks if track.recording.anchors)
        for place, run in itertools.groupby(timed, lambda track: (track.aru, track.site)):
            for state, found in _spans(store, list(run), selection):
                spans[place][state] += [merged(found)] if len(found) else []
    for (aru, site), by_state in spans.items():
        yield from _by_hour(aru, site, by_state, selection)


def _spans(
    store: Store, tracks: list[Track], selection: Selection
) -> Iterator[tuple[str, Doubles]]:
    """Arrays of (start, end) in UTC."""
    space = selection.space
    since = None if selection.since is None else selection.since // HOUR * HOUR - space.seconds
    until = None if selection.until is None else -(-selection.until // HOUR) * HOUR
    lengths = np.array(
        [t.recording.frames * space.rate / t.recording.rate or np.inf for t in tracks]
    )
    owners, starts = store.starts(tracks, since, until)
    ends = np.minimum(starts + space.window, np.maximum(lengths[owners], starts))
    yield ANALYSED, utc_on(tracks, owners, np.column_stack([starts, ends]))
    gaps = defaultdict(list)
    for reason, *gap in store.gaps(tracks, since, until):
        gaps[reason].append(gap)
    for reason, rows in gaps.items():
        owners, samples = (found := np.array(rows))[:, 0], found[:, 1:]
        # A live gap runs to the next window, which may never have come.
        yield reason, utc_on(tracks, owners, np.minimum(samples, lengths[owners, None]))
    owners = np.flatnonzero([t.recording.frames and t.hop <= space.window for t in tracks])
    yield AWAITED, utc_on(tracks, owners, np.column_stack([0 * owners, lengths[owners]]))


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
    bounded = unions[-1].clip(*selection.span)
    touched = (range(int(a // HOUR), int(-(-b // HOUR))) for a, b in bounded.tolist() if b > a)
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
