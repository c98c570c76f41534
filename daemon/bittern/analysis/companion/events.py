"""Keeping the events in step with the store, whatever order its windows come and go in."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from bittern.analysis import pooling
from bittern.analysis.companion.results import Results
from bittern.analysis.companion.segments import segment
from bittern.arrays import Floats, Ints
from bittern.audio.activity import ACTIVE_DB
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.link.codecs import encode_vectors
from bittern.link.messages import pack, unpack
from bittern.records import Space

BLOCK_SECONDS = 3600
WINDOWS_PER_COMMIT = 100_000
QUIET_PER_BLOCK = 16
WINDOW = np.dtype([("id", "i8"), ("start", "i8"), ("activity", "f4")])


def read_new_windows(store: Store, results: Results) -> None:
    """Two small queries if there are none."""
    seen, identity = results.row("SELECT window, identity FROM progress")
    newest = store.newest_window()
    if newest < seen or _identity(store, seen) not in (identity, ""):
        _forget_events(results)  # the store was restored from a backup, and its ids start again
        seen = 0
    while seen < newest:
        until = min(newest, seen + WINDOWS_PER_COMMIT)
        with results.transaction() as db:
            _read_blocks(store, db, _blocks_with(store, seen, until), newest)
            db.execute(
                "UPDATE progress SET window = ?, identity = ?", (until, _identity(store, until))
            )
        seen = until


def drop_deleted(store: Store, results: Results) -> None:
    """Windows that were superseded or have expired leave no trace but their track's count."""
    read = dict(results.rows("SELECT track, sum(windows) FROM blocks GROUP BY track"))
    seen, rates = (
        results.value("SELECT window FROM progress"),
        {s.id: s.rate for s in _spaces(store)},
    )
    for track, space, windows in store.rows("SELECT id, space, windows FROM tracks"):
        if read.get(track, 0) != windows:
            held = store.rows(
                "SELECT start / ?, count(*) FROM windows WHERE track = ? AND +id <= ? GROUP BY 1",
                *(BLOCK_SECONDS * rates.get(space, 1), track, seen),
            )
            known = results.rows(
                "SELECT number, windows FROM blocks WHERE track = ? AND windows", track
            )
            with results.transaction() as db:
                _read_blocks(store, db, {track: {block for block, _ in {*known} - {*held}}}, seen)


def _identity(store: Store, window: int) -> str:
    """Empty if the window is gone."""
    found = store.row(
        """SELECT track, recording, start FROM windows JOIN tracks ON tracks.id = track
        WHERE windows.id = ?""",
        window,
    )
    return json.dumps(found) if found else ""


def _forget_events(results: Results) -> None:
    with results.transaction() as db:
        db.execute("DELETE FROM events")
        db.execute("DELETE FROM blocks")
        db.execute("UPDATE spaces SET windows = 0, changes = changes + 1")
        db.execute("UPDATE progress SET window = 0, identity = ''")


def _spaces(store: Store) -> list[Space]:
    return [unpack(packed, Space) for (packed,) in store.rows("SELECT description FROM spaces")]


def _blocks_with(store: Store, after: int, until: int) -> dict[int, set[int]]:
    """For each track, its blocks that hold windows with these ids."""
    sizes = {space.id: BLOCK_SECONDS * space.rate for space in _spaces(store)}
    blocks = defaultdict(set)
    for space, size in sizes.items():
        for track, number in store.rows(
            """SELECT DISTINCT track, start / ? FROM windows CROSS JOIN tracks ON tracks.id = track
            WHERE windows.id > ? AND windows.id <= ? AND space = ?""",
            *(size, after, until, space),
        ):
            blocks[track].add(number)
    return blocks


def _read_blocks(
    store: Store, db: sqlite3.Connection, blocks: dict[int, set[int]], newest: int
) -> None:
    for space in _spaces(store):
        for track in store.tracks(space, blocks):
            db.execute(
                "INSERT OR IGNORE INTO spaces (id, description) VALUES (?, ?)",
                (space.id, pack(space)),
            )
            for number in sorted(blocks[track.id]):
                _read_block(store, db, track, number, newest)


def _read_block(
    store: Store, db: sqlite3.Connection, track: Track, number: int, newest: int
) -> None:
    size = BLOCK_SECONDS * track.space.rate
    inside, bounds = (
        "track = ? AND start >= ? AND start < ?",
        (track.id, number * size, (number + 1) * size),
    )
    query = f"SELECT id, start, activity FROM windows WHERE {inside} AND +id <= ? ORDER BY start"
    windows = np.array(store.rows(query, *bounds, newest), WINDOW)
    ids, starts, activity = windows["id"], windows["start"], windows["activity"]
    rows = db.execute(f"SELECT start, stop, windows, newest, id FROM events WHERE {inside}", bounds)
    old = {row[:4]: row[4] for row in rows}
    fresh = {}
    for part in segment(starts, activity, track.space, track.hop):
        stop = int(starts[part.stop - 1]) + track.space.window
        key = int(starts[part.start]), stop, part.stop - part.start, int(ids[part].max())
        if old.pop(key, None) is None:
            fresh[key] = part
    changed = bool(old or fresh)
    pooled = _pooled(store, track.space, [ids[part] for part in fresh.values()])
    for (key, part), vector in zip(fresh.items(), pooled, strict=True):
        # An event that grew, or whose file was read again, is still the same event.
        last = key[1] - track.space.window
        former = next(
            (k for k in old if k[0] <= last and key[0] <= k[1] - track.space.window), None
        )
        event = old.pop(former) if former else None
        _write_event(db, track, event, key, float(activity[part].max()), vector)
    db.executemany("DELETE FROM events WHERE id = ?", [(event,) for event in old.values()])
    _write_block(db, track, number, len(ids), ids[activity < ACTIVE_DB], changed)


def _pooled(store: Store, space: Space, members: list[Ints]) -> Iterable[Floats]:
    if not members:
        return []
    vectors = store.vectors(space, np.concatenate(members))
    return map(pooling.mean, np.split(vectors, np.cumsum([len(ids) for ids in members])[:-1]))


def _write_event(
    db: sqlite3.Connection,
    track: Track,
    event: int | None,
    key: tuple[int, int, int, int],
    activity: float,
    vector: Floats,
) -> None:
    usable = bool(np.isfinite(vector).all() and vector.any())
    source = track.space.id, track.id, track.recording.id, track.channel
    (event,) = db.execute(
        """INSERT INTO events
            (id, space, track, recording, channel, start, stop, windows, newest, activity, usable)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
        ON CONFLICT DO UPDATE SET start = ?6, stop = ?7, windows = ?8, newest = ?9, activity = ?10,
            usable = ?11, cluster = NULL, x = NULL, y = NULL, z = NULL, strangeness = NULL,
            sampled = 0
        RETURNING id""",
        (event, *source, *key, activity, usable),
    ).fetchall()[0]
    packed = encode_vectors((vector if usable else np.zeros_like(vector))[None], "int8")
    db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (event, packed))


def _write_block(
    db: sqlite3.Connection, track: Track, number: int, windows: int, quiet: Ints, changed: bool
) -> None:
    db.execute(
        """UPDATE spaces SET changes = changes + ?1, windows = windows + ?2
            - (SELECT total(windows) FROM blocks WHERE track = ?3 AND number = ?4) WHERE id = ?5""",
        (changed, windows, track.id, number, track.space.id),
    )
    spread = quiet[:: max(1, len(quiet) // QUIET_PER_BLOCK)][:QUIET_PER_BLOCK]
    db.execute(
        "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?)",
        (track.id, number, windows, json.dumps(spread.tolist())),
    )
