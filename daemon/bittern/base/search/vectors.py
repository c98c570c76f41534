"""The store's vectors in the order that they came, for whatever must keep up with it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bittern.arrays import Floats, Ints
from bittern.base.store import Store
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
    query = "SELECT id, windows FROM tracks WHERE space = ? AND windows"
    ids, sizes = store.array(np.dtype((np.int64, 2)), query, space.id).T
    if not len(ids):
        return np.empty(0, PLACE)
    ends = np.cumsum(sizes)
    drawn = np.random.default_rng(0).choice(ends[-1], min(count, ends[-1]), replace=False)
    owners = np.searchsorted(ends, drawn, "right")
    query = "SELECT id, track, start FROM windows WHERE track = ? ORDER BY start LIMIT 1 OFFSET ?"
    pairs = zip(ids[owners].tolist(), (ends[owners] - 1 - drawn).tolist(), strict=True)
    return np.array([row for pair in pairs for row in store.rows(query, *pair)], PLACE)


def within(bounds: Ints, places: Places) -> NDArray[np.bool_]:
    """Which of `places` are inside these `Store.bounds`."""
    owners, starts = places["track"], places["start"]
    first, stop = bounds.take(owners, axis=0, mode="clip").T
    inside: NDArray[np.bool_] = (starts >= first) & (starts < stop) & (owners < len(bounds))
    return inside
