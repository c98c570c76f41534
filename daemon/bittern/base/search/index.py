"""One bit for each dimension of each window, in files that only grow.

A search scans the bits for likely windows and then ranks those by their true vectors. A graph
would answer sooner, but takes far longer to build and cannot be filtered as freely.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numkong
import numpy as np
import scipy.fft
from numpy.typing import NDArray

from bittern.arrays import Bytes, Floats, Ints
from bittern.base.search.vectors import (
    PLACE,
    Places,
    random_windows,
    unit,
    windows_after,
    within,
)
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.disk import locked, replacing
from bittern.records import Space

FORMAT = 1
FEWEST_BITS = 1024
CANDIDATES = 2000
SCANNED_AT_ONCE = 65_536
CENTRE_SAMPLE = 1000
SETTLED = 100_000  # windows, from which the centre is no longer taken again
MOST_DELETED = 1.2  # entries for each window that is left; the dead ones crowd out candidates
ENTRY = np.dtype([*PLACE.descr, ("radius", "<f4")])  # the radius is the distance from the centre


class Index:
    """Any number of processes and threads may use one at once."""

    def __init__(self, store: Store, space: Space) -> None:
        self._store, self._space = store, space
        folder = store.path.with_name("search") / f"{space.id}-v{FORMAT}"
        self._lock, self._centre_file = folder / "lock", folder / "centre.npz"
        self._entries_file, self._codes_file = folder / "entries", folder / "codes"
        self._bits = max(FEWEST_BITS, -(-space.dimensions // 256) * 256)
        self._code = np.dtype((np.uint8, self._bits // 8))
        # RandomState, because its numbers never change from one NumPy to the next.
        self._signs = np.random.RandomState(0).choice(np.float32([-1, 1]), (2, self._bits))  # type: ignore[arg-type]
        self._cosines = np.cos(np.linspace(0, np.pi, self._bits + 1, dtype=np.float32))

    def update(self) -> tuple[Floats, Places, Bytes]:
        """Takes in the windows that have come. Gives the centre, entries and codes."""
        with locked(self._lock):
            entries, codes = self._read()
            if self._is_stale(entries):
                self._begin()
                entries, codes = self._read()
            with np.load(self._centre_file) as saved:
                centre: Floats = saved["centre"]
            last = int(entries["id"][-1]) if len(entries) else 0
            with self._entries_file.open("ab") as listed, self._codes_file.open("ab") as coded:
                listed.truncate(entries.nbytes)  # a kill can leave one file ahead of the other
                coded.truncate(codes.nbytes)
                for more, bits in self._encoded_after(last, centre):
                    listed.write(more.tobytes())
                    coded.write(bits.tobytes())
            return centre, *self._read()

    def nearest(self, query: Floats, selection: Selection, count: int) -> tuple[Places, Floats]:
        """Windows and their cosines with `query`, the most alike first."""
        centre, entries, codes = self.update()
        query = unit(query)
        bounds = self._store.bounds(selection) if selection.is_narrowed else None
        places = entries[self._likeliest(query - centre, entries, codes, bounds)]
        cosines = unit(self._store.vectors(self._space, places["id"])) @ query
        best = np.argsort(-cosines, kind="stable")[:count]
        best = best[~np.isnan(cosines[best])]  # superseded windows stay in the files
        return places[best], cosines[best]

    def _likeliest(
        self, offset: Floats, entries: Places, codes: Bytes, bounds: Ints | None
    ) -> Ints:
        code, best, distances = (
            self._encode(offset[None]),
            np.empty(0, np.int64),
            np.empty(0, np.float32),
        )
        # The share of differing bits estimates the angle at the centre; then the law of cosines.
        along = 2 * np.linalg.norm(offset) * self._cosines
        for first in range(0, len(entries), SCANNED_AT_ONCE):
            part = slice(first, first + SCANNED_AT_ONCE)
            some, bits = entries[part], codes[part]
            rows = np.arange(len(some))
            if bounds is not None:
                rows = rows[within(bounds, some)]
                some, bits = some[rows], bits[rows]
            if not len(rows):
                continue
            differing = np.asarray(numkong.cdist(code, bits, metric="hamming", dtype="uint1"))[0]
            radii = some["radius"]
            best = np.append(best, first + rows)
            distances = np.append(distances, radii * (radii - along[differing.astype(np.intp)]))
            if len(best) > CANDIDATES:
                kept = np.argpartition(distances, CANDIDATES)[:CANDIDATES]
                best, distances = best[kept], distances[kept]
        return np.sort(best)

    def _encode(self, offsets: Floats) -> Bytes:
        """Signs after a fast random rotation, so that every bit says about as much."""
        turned = np.zeros((len(offsets), self._bits), np.float32)
        turned[:, : offsets.shape[1]] = offsets
        # Padding leaves neighbouring outputs alike, which a second round undoes.
        for signs in self._signs[: 1 + (offsets.shape[1] < self._bits)]:
            turned = scipy.fft.dct(turned * signs, overwrite_x=True)
        return np.packbits(turned > 0, axis=1)

    def _encoded_after(self, last: int, centre: Floats) -> Iterator[tuple[Places, Bytes]]:
        for places, vectors in windows_after(self._store, self._space, last):
            vectors -= centre
            entries = np.empty(len(places), ENTRY)
            entries[list(PLACE.names or ())] = places
            entries["radius"] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            yield entries, self._encode(vectors)

    def _read(self) -> tuple[Places, Bytes]:
        entries, codes = (
            self._map(self._entries_file, ENTRY),
            self._map(self._codes_file, self._code),
        )
        count = min(len(entries), len(codes))
        return entries[:count], codes[:count]

    @staticmethod
    def _map(path: Path, row: np.dtype[Any]) -> NDArray[Any]:
        count = path.stat().st_size // row.itemsize if path.exists() else 0
        return np.asarray(np.memmap(path, row, "r", shape=count)) if count else np.empty(0, row)

    def _is_stale(self, entries: Places) -> bool:
        """Whether the store was replaced, has shrunk, or has outgrown the centre's sample."""
        if not len(entries) or not self._centre_file.exists():
            return True
        window, *place, _ = entries[-1].tolist()
        found = self._store.row("SELECT track, start FROM windows WHERE id = ?", window)
        if not 0 < window <= self._store.newest_window() or found not in (None, tuple(place)):
            return True
        if len(entries) > (held := self._store.spaces().get(self._space, 0)) * MOST_DELETED:
            return True
        with np.load(self._centre_file) as saved:
            return bool(saved["windows"] < SETTLED and held > 4 * saved["windows"])

    def _begin(self) -> None:
        for path in self._entries_file, self._codes_file:
            path.unlink(missing_ok=True)  # not emptied, since another process may have it mapped
        sample = random_windows(self._store, self._space, CENTRE_SAMPLE)
        vectors = np.nan_to_num(unit(self._store.vectors(self._space, sample["id"])))
        with replacing(self._centre_file) as temporary:
            centre = vectors.sum(axis=0) / np.float32(max(1, len(vectors)))
            np.savez(temporary, centre=centre, windows=self._store.spaces().get(self._space, 0))
