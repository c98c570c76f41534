"""Which neighbouring windows make one event."""

import numpy as np

from bittern.arrays import Floats, Ints
from bittern.audio.activity import ACTIVE_DB
from bittern.records import Space

LONGEST_SECONDS = 8.0  # from an event's first window to its last, so a chorus is many events


def segment(starts: Ints, activity: Floats, space: Space, hop: int) -> list[slice]:
    """Runs of active windows with none missing. A long run is cut where it is softest."""
    active = activity >= ACTIVE_DB
    joined = active[:-1] & active[1:] & (np.diff(starts) <= min(hop, space.window))
    firsts = np.flatnonzero(active & ~np.append(False, joined)).tolist()
    stops = (np.flatnonzero(active & ~np.append(joined, False)) + 1).tolist()
    longest, events = LONGEST_SECONDS * space.rate, []
    for first, stop in zip(firsts, stops, strict=True):
        while starts[stop - 1] - starts[first] > longest:
            reach = int(np.searchsorted(starts, starts[first] + longest, "right"))
            earliest = (first + reach + 1) // 2
            cut = reach - int(activity[earliest : reach + 1][::-1].argmin())
            events.append(slice(first, cut))
            first = cut
        events.append(slice(first, stop))
    return events
