"""The trained detectors and what they have found, apart from the store so as not to delay it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bittern.base.detector.training import THRESHOLD, probabilities, train
from bittern.base.search.sounds import Sound, distinct, sounds_of_windows
from bittern.base.search.vectors import PLACE, windows_after, within
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.database import Database
from bittern.records import Space

DETECTION = np.dtype([*PLACE.descr, ("score", "f8")])
STORED = "SELECT 1 FROM windows WHERE id = ?"
ORDERS = {"best": "score DESC", "latest": "window DESC", "doubtful": "score"}


class Detectors(Database):
    def __init__(self, store: Store) -> None:
        path = store.path.with_name("detectors.sqlite")
        super().__init__(path, Path(__file__).with_name("schema"), durable=False)
        self._store = store

    def train(self, space: Space, label: str, now: float) -> int:
        """Replaces the label's detector, if it has one. Gives the new one's id."""
        weights, report = train(self._store, space, label)
        with self.transaction() as db:
            db.execute("DELETE FROM detectors WHERE space = ? AND label = ?", (space.id, label))
            detector: int = self.value(
                "INSERT INTO detectors VALUES (NULL, ?, ?, ?, ?, ?, 0, ?) RETURNING id",
                *(space.id, label, now, weights.astype("<f4").tobytes(), json.dumps(report)),
                self._store.newest_window(),
            )
        return detector

    def remove(self, detector: int) -> bool:
        with self.transaction() as db:
            return bool(db.execute("DELETE FROM detectors WHERE id = ?", (detector,)).rowcount)

    def described(self, space: Space) -> list[dict[str, Any]]:
        rows = self.rows(
            """SELECT report, id, label, trained, min(1.0, 1.0 * scored / max(1, ?)),
                (SELECT count(*) FROM detections WHERE detector = detectors.id)
            FROM detectors WHERE space = ? ORDER BY label""",
            *(self._store.newest_window(), space.id),
        )
        keys = "id", "label", "trained", "progress", "detections"
        return [dict(zip(keys, row, strict=True)) | json.loads(report) for report, *row in rows]

    def score(self, space: Space, chunks: int = 50) -> bool:
        """Goes on through the windows for a moment. False once none is left."""
        newest = self._store.newest_window()
        behind = self.rows(
            "SELECT id, weights, scored FROM detectors WHERE space = ? AND scored < ?",
            *(space.id, newest),
        )
        for detector, packed, last in behind:
            weights, found = np.frombuffer(packed, "<f4"), []
            for number, (places, vectors) in enumerate(windows_after(self._store, space, last), 1):
                scores = probabilities(weights, vectors)
                hits = (scores >= THRESHOLD) & vectors.any(axis=1)
                pairs = zip(places[hits].tolist(), scores[hits].tolist(), strict=True)
                found += [(detector, *place, score) for place, score in pairs]
                last = int(places["id"][-1])
                if number == chunks:
                    break
            else:
                last = max(last, newest)
            with self.transaction() as db:
                moved = db.execute("UPDATE detectors SET scored = ? WHERE id = ?", (last, detector))
                if moved.rowcount:  # unless it was removed meanwhile
                    db.executemany(
                        "INSERT OR REPLACE INTO detections VALUES (?, ?, ?, ?, ?)", found
                    )
        return bool(behind)

    def detections(
        self, detector: int, selection: Selection, count: int, order: str = "best", after: int = 0
    ) -> list[Sound]:
        """Overlapping windows count once. `after` is a window's id."""
        bounds = self._store.bounds(selection) if selection.is_narrowed else None
        rows: list[Any] = []
        with self._turn:
            cursor = self._db.execute(
                f"""SELECT window, track, start, score FROM detections
                WHERE detector = ? AND window > ? ORDER BY {ORDERS[order]}""",
                (detector, after),
            )
            while len(rows) < 4 * count and len(some := np.array(cursor.fetchmany(256), DETECTION)):
                some = some if bounds is None else some[within(bounds, some)]
                # A window that was superseded or has expired is no longer in the store.
                rows += (row for row in some.tolist() if self._store.row(STORED, row[0]))
            cursor.close()
        found = np.array(rows[: 4 * count], DETECTION)
        sounds = sounds_of_windows(self._store, selection.space, found, found["score"].tolist())
        return distinct(sounds, count)
