"""Each ARU hour by hour: whether it was listening, and whether it heard anything."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bittern.audio.activity import ACTIVE_DB
from bittern.base.effort import NO_AUDIO, effort
from bittern.base.store import OVERLAPPING, Store
from bittern.base.tracks import Selection, utc_on
from bittern.records import Space
from bittern.timeline import DAY, HOUR

BLOCK = 3 * HOUR  # what is worked out again when new windows come
MARGIN = 600  # seconds, for the drift of a capture's clock
STARTS = """SELECT start_utc FROM recordings CROSS JOIN tracks ON recordings.id = recording
    WHERE space = ? AND start_utc < ? ORDER BY start_utc {} LIMIT 1"""


@dataclass(frozen=True)
class Hour:
    aru: str
    hour: int
    seconds: dict[str, float]  # by state, as `bittern effort` has them
    active_windows: int


def coverage(
    store: Store, space: Space, days: int = 7, until: float | None = None
) -> dict[str, object]:
    """By default up to the latest audio, which for a card from the field may be long ago."""
    if (oldest := store.value(STARTS.format("ASC"), space.id, np.inf)) is None:
        return {"since": None, "until": None, "earlier": None, "hours": []}
    if until is None:  # one recorder whose clock is years ahead must not hide the others
        until = _last_end(store, space, time.time() + DAY) or _last_end(store, space, np.inf) or 0
    stop = int(-(-until // BLOCK) * BLOCK)
    first = max(stop - days * DAY, min(int(oldest // BLOCK * BLOCK), stop - DAY))
    spans, hours = _spans(store, space, first, stop), []
    starts, ends = np.reshape([span[:2] for span in spans], (-1, 2)).T
    for start in range(first, stop, BLOCK):
        if touching := np.flatnonzero((starts < start + BLOCK) & (ends > start)).tolist():
            state = tuple(_state_of(store, space, spans[n], start) for n in touching)
            hours += _block(store, space, start, hash(state))
    return {
        "since": first,
        "until": stop,
        "earlier": _last_end(store, space, first),
        "hours": hours,
    }


def _spans(store: Store, space: Space, since: float, until: float) -> list[tuple[Any, ...]]:
    """Each track's start, end and id, and then what changes when it does."""
    return store.rows(
        f"""SELECT start_utc, coalesce(end_utc, start_utc + 1.0 * (?4 + max(
                coalesce((SELECT max(start) FROM windows WHERE track = tracks.id), 0),
                coalesce((SELECT max(stop) FROM gaps WHERE track = tracks.id), 0))) / ?5),
            tracks.id, windows, placed,
            (SELECT total(stop - start) FROM gaps WHERE track = tracks.id)
        FROM recordings CROSS JOIN tracks ON recordings.id = recording
        WHERE space = ?1 AND recordings.rowid IN ({OVERLAPPING})""",
        *(space.id, since, until, space.window, space.rate),
    )


def _last_end(store: Store, space: Space, before: float) -> float | None:
    if (start := store.value(STARTS.format("DESC"), space.id, before)) is None:
        return None
    ends = [span[1] for span in _spans(store, space, start, start + 1)]
    return float(min(before, max([start, *ends])))


def _state_of(store: Store, space: Space, span: tuple[Any, ...], start: int) -> object:
    """What changes when a track's part of a block does."""
    began, ended, track = span[:3]
    if ended - began <= 2 * BLOCK:
        return span
    # A capture of many days grows all the time, which must not void its every block.
    first, stop = ((start - began + t) * space.rate for t in (-MARGIN, BLOCK + MARGIN))
    counts = store.row(
        """SELECT count(*), (SELECT total(min(stop, ?3)) FROM gaps WHERE track = ?1 AND start < ?3)
        FROM windows WHERE track = ?1 AND start BETWEEN ?2 AND ?3""",
        *(track, first, stop),
    )
    return track, began, counts


@lru_cache(maxsize=512)
def _block(store: Store, space: Space, start: int, _state: int) -> list[Hour]:
    selection = Selection(space, since=start, until=start + BLOCK)
    active: Counter[tuple[str, int]] = Counter()
    for tracks in store.selected(selection):
        owners, starts = store.starts(tracks, start, start + BLOCK, ACTIVE_DB)
        hours = (utc_on(tracks, owners, starts) // HOUR * HOUR).astype(int)
        arus = [track.aru for track in tracks]
        active.update(zip(map(arus.__getitem__, owners.tolist()), hours.tolist(), strict=True))
    summed: dict[tuple[str, int], dict[str, float]] = {}
    for each in effort(store, selection):  # twice, for the hour in which an ARU changed its site
        seconds = summed.setdefault((each.aru, each.hour), {NO_AUDIO: HOUR})
        for state in each.seconds.keys() - {NO_AUDIO}:
            seconds[state] = round(seconds.get(state, 0) + each.seconds[state], 2)
            seconds[NO_AUDIO] = round(seconds[NO_AUDIO] - each.seconds[state], 2)
    return [
        Hour(*key, {s: n for s, n in seconds.items() if n > 0}, active[key])
        for key, seconds in summed.items()
    ]
