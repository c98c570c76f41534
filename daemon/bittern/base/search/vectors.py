"""The store's vectors in the order that they came, for whatever must keep up with it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bittern.arrays import Floats, Ints
from bittern.base.store import Selection, Store
from bittern.records import Space

CHUNK = 1024
PLACE = np.dtype([("id", "<i8"), ("track", "<i8"), ("start", "<i8")])
Places = NDArray[np.void]  # with at least the fields of PLACE


def unit(vectors: Floats) -> Floats:
    """A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, np.float32(1e-20))
    return scaled


def windows_after(store: Store, space: Space, last: int) -> Iterator[tuple[Places, Floats]]:
    """Unit vectors, up to the window that is newest now. One superseded meanwhile is zero."""
    newest = store.newest_window()
    while rows := store.rows(
        """SELECT windows.id, track, start FROM windows CROSS JOIN tracks ON tracks.id = track
        WHERE windows.id > ? AND windows.id <= ? AND space = ? ORDER BY windows.id LIMIT ?""",
        *(last, newest, space.id, CHUNK),
    ):
        places, last = np.array(rows, PLACE), rows[-1][0]
        vectors = store.vectors(space, places["id"])
        vectors[np.isnan(vectors[:, 0])] = 0
        yield places, unit(vectors)


def random_windows(store: Store, space: Space, count: int) -> Places:
    """The same ones each time, for one store. Fewer if the space has few."""
    tracks = store.rows("SELECT id, windows FROM tracks WHERE space = ? AND windows", space.id)
    if not tracks:
        return np.empty(0, PLACE)
    ids, sizes = np.array(tracks).T
    ends = np.cumsum(sizes)
    drawn = np.random.default_rng(0).choice(ends[-1], min(count, ends[-1]), replace=False)
    owners = np.searchsorted(ends, drawn, "right")
    query = "SELECT id, track, start FROM windows WHERE track = ? ORDER BY start LIMIT 1 OFFSET ?"
    pairs = zip(ids[owners].tolist(), (ends[owners] - 1 - drawn).tolist(), strict=True)
    return np.array([row for pair in pairs for row in store.rows(query, *pair)], PLACE)


def selected(store: Store, selection: Selection, places: Places) -> Ints:
    """The rows of `places` that the selection takes in."""
    tracks = store.tracks(selection)
    size = max([int(places["track"].max(initial=0)), *(track.id for track in tracks)]) + 1
    first, stop = np.zeros((2, size), np.int64)
    for track in tracks:
        first[track.id] = track.sample_at(selection.since, 0)
        stop[track.id] = track.sample_at(selection.until, 2**62)
    owners, starts = places["track"], places["start"]
    return np.flatnonzero((starts >= first[owners]) & (starts < stop[owners]))
