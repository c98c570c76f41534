"""Deleting windows and clips once they have been kept for `keep_days`.

Age counts from their arrival, since a card may be years old and its recorder's clock wrong. It
counts only days on which the base ran, so that a jump of its own clock deletes nothing.
"""

import json
import logging
import sqlite3
from collections import defaultdict

import numpy as np

from bittern.base.effort import EXPIRED, merged
from bittern.base.intake import add_gaps
from bittern.base.labels import labels_on
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.timeline import DAY

log = logging.getLogger(__name__)

WINDOWS_PER_STEP = 4096


class Retention:
    def __init__(self, store: Store, keep_days: int | None) -> None:
        self._store, self._keep_days = store, keep_days
        self._day, self._after, self._until = -1, 0, 0  # windows with ids in between are due

    def step(self, now: float) -> bool:
        """Does a moment's work, if there is any, so that gateways never wait long."""
        if (day := int(now // DAY)) != self._day:
            self._begin(day)
        if self._after >= self._until:
            return False
        rows = self._store.rows(
            """SELECT id, track, start, revision FROM windows
            WHERE id > ? AND id <= ? ORDER BY id LIMIT ?""",
            *(self._after, self._until, WINDOWS_PER_STEP),
        )
        by_track = defaultdict(list)
        for window, track, start, revision in rows:
            by_track[track].append((window, start, revision))
        with self._store.transaction() as db:
            for space in self._store.spaces():
                for track in self._store.tracks(space, by_track):
                    self._expire(db, track, by_track[track.id])
        self._store.return_free_pages()
        self._after = rows[-1][0] if len(rows) == WINDOWS_PER_STEP else self._until
        return True

    def _begin(self, day: int) -> None:
        store = self._store
        with store.transaction() as db:
            db.execute("DELETE FROM arrivals WHERE day > ?", (day,))  # a wrong clock wrote those
            db.execute("INSERT OR IGNORE INTO arrivals VALUES (?, ?)", (day, store.newest_window()))
            old = "SELECT day, newest FROM arrivals ORDER BY day DESC LIMIT 1 OFFSET ?"
            due = self._keep_days and store.row(old, self._keep_days + 1)
            if due:
                log.info("deleting what has been kept for over %d days", self._keep_days)
                db.execute(
                    """DELETE FROM clips WHERE requested < ? AND NOT EXISTS (
                        SELECT 1 FROM labels JOIN labellings ON labellings.id = labelling
                        WHERE heard AND NOT undone AND labels.recording = clips.recording
                        AND labels.start < clips.stop AND clips.start < labels.stop)""",
                    (due[0] * DAY,),
                )
        self._day, self._after, self._until = day, 0, due[1] if due else 0

    def _expire(
        self, db: sqlite3.Connection, track: Track, windows: list[tuple[int, int, int]]
    ) -> None:
        """What people have heard and labelled stays, since detectors are trained on it."""
        ids, starts, revisions = np.array(windows).T
        stops, doomed = starts + track.space.window, np.ones(len(ids), bool)
        scale = track.space.rate / track.recording.rate
        for label in labels_on(self._store, [track.recording.id], heard=True):
            doomed &= (stops <= label.start * scale) | (starts >= label.stop * scale)
        if doomed.any():
            db.execute(
                "DELETE FROM windows WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(ids[doomed].tolist()),),
            )
            spans = merged(np.column_stack([starts, stops])[doomed]).tolist()
            add_gaps(db, track.id, [(a, b, EXPIRED) for a, b in spans], int(revisions.max()))
