"""What the base does with a shipment: store each sound parcel once, and say what became of it."""

import json
import sqlite3
from dataclasses import dataclass, field

from bittern.base.placement import place
from bittern.base.store import Store
from bittern.link.codecs import checked_rows, decode_activity
from bittern.link.messages import (
    VERSION,
    Clip,
    Health,
    Item,
    MalformedError,
    Receipt,
    Shipment,
    Windows,
    pack,
    unpack,
    unpack_item,
)
from bittern.records import BANDS, Recording, Space


class UnknownError(Exception):
    """Windows came before the description of their space or recording, whose id is the argument."""


@dataclass
class Outcome:
    receipt: Receipt
    news: list[Item] = field(default_factory=list)  # what was not in the store before


def take_in(store: Store, shipment: Shipment, now: float, refusal: str = "") -> Outcome:
    """The receipt may be sent once the caller's transaction, if it has one, has committed."""
    link = shipment.gateway, shipment.outbox
    with store.transaction() as db:
        db.execute(
            """INSERT INTO gateways (name, last_contact) VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET last_contact = ?2""",
            (shipment.gateway, now),
        )
        mark = store.value("SELECT mark FROM marks WHERE gateway = ? AND outbox = ?", *link) or 0
        if refusal or shipment.mark > mark:
            return Outcome(
                Receipt(VERSION, shipment.number, mark, refusal=refusal, rewind=not refusal)
            )
        stored, rejected, unknown, news = [], [], set(), []
        for number, packed in shipment.parcels:
            try:
                item = unpack_item(packed)
                if _store_item(db, shipment.gateway, item):
                    news.append(item)
                stored.append(number)
            except MalformedError as error:
                rejected.append((number, str(error)))
            except UnknownError as error:
                unknown.add(error.args[0])
        db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (*link, mark + 1))
    answers = tuple(stored), tuple(rejected), tuple(sorted(unknown))
    return Outcome(Receipt(VERSION, shipment.number, mark + 1, *answers), news)


def _store_item(db: sqlite3.Connection, gateway: str, item: Item) -> bool:
    """Each branch checks all that it needs before it writes anything."""
    match item:
        case Space():
            db.execute("INSERT OR IGNORE INTO spaces VALUES (?, ?)", (item.id, pack(item)))
        case Recording():
            return _store_recording(db, gateway, item)
        case Windows():
            return _store_windows(db, gateway, item)
        case Health():
            db.execute("UPDATE gateways SET health = ? WHERE name = ?", (pack(item), gateway))
            return True
        case Clip():
            db.execute(
                """UPDATE clips SET state = ?, audio = ? WHERE id = ? AND state != 'ready'
                AND (SELECT gateway FROM recordings WHERE id = recording) = ?""",
                (item.outcome, item.audio or None, item.request, gateway),
            )
    return False


def _store_recording(db: sqlite3.Connection, gateway: str, recording: Recording) -> bool:
    frames = [frame for frame, _ in recording.anchors]
    if frames != sorted(set(frames)):
        raise MalformedError("the anchors are out of order")
    if (recording.latitude is None) != (recording.longitude is None):
        raise MalformedError("a position needs a latitude and a longitude")
    if recording.live and recording.serial:
        raise MalformedError("a live source is named by its gateway")
    known = db.execute("SELECT gateway, revision FROM recordings WHERE id = ?", (recording.id,))
    owner, revision = known.fetchone() or (gateway, -1)
    if owner != gateway or revision > recording.revision:
        return False
    place(db, gateway, recording)
    return revision < recording.revision


def _store_windows(db: sqlite3.Connection, gateway: str, windows: Windows) -> bool:
    space = db.execute("SELECT description FROM spaces WHERE id = ?", (windows.space,)).fetchone()
    known = db.execute(
        "SELECT gateway, description FROM recordings WHERE id = ?", (windows.recording,)
    )
    owner, description = known.fetchone() or (None, b"")
    if space is None or owner is None:
        raise UnknownError(windows.recording if space else windows.space)
    rows = checked_rows(windows, unpack(space[0], Space).dimensions)
    # A recorder's card may be finished by a second gateway, which can add but never replace.
    if owner != gateway and not unpack(description, Recording).serial:
        raise MalformedError("the recording belongs to another gateway")
    track = _track(db, windows)
    if owner == gateway:
        _supersede(db, track, windows)
    (void_from,) = db.execute(
        "SELECT coalesce(min(since), ?) FROM passes WHERE track = ? AND revision > ?",
        (2**62, track, windows.revision),
    ).fetchone()
    added = 0
    activity = decode_activity(windows.activity).tolist()
    for n, start in enumerate(windows.starts):
        if start >= void_from:
            continue
        levels = windows.levels[n * BANDS : (n + 1) * BANDS]
        species = json.dumps(windows.species[n]) if windows.species else None
        cursor = db.execute(
            "INSERT OR IGNORE INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (track, start, windows.revision, activity[n], levels, species),
        )
        if cursor.rowcount:
            db.execute("INSERT INTO vectors VALUES (?, ?)", (cursor.lastrowid, rows[n].tobytes()))
            added += 1
    db.execute("UPDATE tracks SET windows = windows + ? WHERE id = ?", (added, track))
    db.executemany(
        "INSERT INTO gaps VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET stop = max(stop, ?3)",
        [(track, *gap, windows.revision) for gap in windows.gaps if gap[0] < void_from],
    )
    if added:
        origin = windows.space, gateway, windows.variant, windows.codec
        db.execute("INSERT OR IGNORE INTO variants VALUES (?, ?, ?, ?)", origin)
    return bool(added or windows.gaps)


def _track(db: sqlite3.Connection, windows: Windows) -> int:
    cursor = db.execute(
        """INSERT INTO tracks (space, recording, channel, hop) VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET hop = min(hop, ?4) RETURNING id""",
        (windows.space, windows.recording, windows.channel, windows.hop),
    )
    return int(cursor.fetchall()[0][0])


def _supersede(db: sqlite3.Connection, track: int, windows: Windows) -> None:
    this_pass = track, windows.revision, windows.since
    cursor = db.execute(
        "INSERT INTO passes VALUES (?1, ?2, ?3)"
        " ON CONFLICT DO UPDATE SET since = ?3 WHERE since > ?3",
        this_pass,
    )
    if cursor.rowcount:
        for table in ("windows", "gaps"):
            db.execute(
                f"DELETE FROM {table} WHERE track = ? AND revision < ? AND start >= ?", this_pass
            )
