"""Each ARU hour by hour: whether it was listening, and whether it heard anything."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bittern.audio.activity import ACTIVE_DB
from bittern.base.effort import effort
from bittern.base.store import Selection, Store
from bittern.records import Space
from bittern.timeline import DAY, HOUR

BLOCK = 3 * HOUR  # what is worked out again when new windows come
MARGIN = 600  # seconds, for the drift of a capture's clock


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
    spans = store.rows(
        """SELECT start_utc, coalesce(end_utc, start_utc + 1.0 * (?2 + max(
                coalesce((SELECT max(start) FROM windows WHERE track = tracks.id), 0),
                coalesce((SELECT max(stop) FROM gaps WHERE track = tracks.id), 0))) / ?3),
            tracks.id, windows, placed,
            (SELECT total(stop - start) FROM gaps WHERE track = tracks.id)
        FROM tracks JOIN recordings ON recordings.id = recording
        WHERE space = ?1 AND start_utc IS NOT NULL""",
        *(space.id, space.window, space.rate),
    )
    if not spans:
        return {"since": None, "until": None, "earlier": None, "hours": []}
    starts, ends = np.array([span[:2] for span in spans]).T
    if until is None:  # one recorder whose clock is years ahead must not hide the others
        until = max(ends[ends < time.time() + DAY], default=ends.max())
    stop = int(-(-until // BLOCK) * BLOCK)
    first = max(stop - days * DAY, min(int(starts.min() // BLOCK * BLOCK), stop - DAY))
    hours = []
    for start in range(first, stop, BLOCK):
        if touching := np.flatnonzero((starts < start + BLOCK) & (ends > start)).tolist():
            state = tuple(_state_of(store, space, spans[n], start) for n in touching)
            hours += _block(store, space, start, hash(state))
    earlier = max(np.minimum(ends[starts < first], first).tolist(), default=None)
    return {"since": first, "until": stop, "earlier": earlier, "hours": hours}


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
    for chunk in store.windows(selection):
        hours = (chunk.times[chunk.activity >= ACTIVE_DB] // HOUR * HOUR).astype(int)
        active.update((chunk.track.aru, hour) for hour in hours.tolist())
    return [Hour(e.aru, e.hour, e.seconds, active[e.aru, e.hour]) for e in effort(store, selection)]
