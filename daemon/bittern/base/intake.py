"""What the base does with a shipment: store each sound parcel once, and say what became of it."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from bittern.base.placement import place
from bittern.base.store import Store
from bittern.base.tracks import ENDLESS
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
from bittern.records import BANDS, LOCAL_GATEWAY, Recording, Space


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
        if not mark and shipment.gateway != LOCAL_GATEWAY:
            _adopt(db, *link)
        receipt = Receipt(VERSION, shipment.number, store=store.value("SELECT id FROM identity"))
        if refusal:
            return Outcome(replace(receipt, refusal=refusal))
        if shipment.store not in ("", receipt.store):  # its marks are another store's
            return Outcome(replace(receipt, rewind=True))
        if shipment.mark > mark:
            return Outcome(replace(receipt, rewind=True, mark=mark))
        stored, rejected, unknown, news = [], [], set(), []
        for number, packed in shipment.parcels:
            try:
                item = unpack_item(packed)
                if store_item(db, *link, item):
                    news.append(item)
                stored.append(number)
            except MalformedError as error:
                rejected.append((number, str(error)))
            except UnknownError as error:
                unknown.add(error.args[0])
        db.execute("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", (*link, mark + 1))
    receipt = replace(receipt, mark=mark + 1, stored=tuple(stored), rejected=tuple(rejected))
    return Outcome(replace(receipt, unknown=tuple(sorted(unknown))), news)


def _adopt(db: sqlite3.Connection, gateway: str, outbox: str) -> None:
    """A gateway that was tried out without a name keeps its recordings when it gets one."""
    adopted = db.execute(
        "UPDATE recordings SET gateway = ? WHERE gateway = ? AND outbox = ? RETURNING description",
        (gateway, LOCAL_GATEWAY, outbox),
    )
    for (packed,) in adopted.fetchall():
        place(db, gateway, unpack(packed, Recording))


def store_item(db: sqlite3.Connection, gateway: str, outbox: str, item: Item) -> bool:
    """Each branch checks all that it needs before it writes anything."""
    match item:
        case Space():
            db.execute("INSERT OR IGNORE INTO spaces VALUES (?, ?)", (item.id, pack(item)))
        case Recording():
            return _store_recording(db, gateway, outbox, item)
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


def _store_recording(
    db: sqlite3.Connection, gateway: str, outbox: str, recording: Recording
) -> bool:
    frames = [frame for frame, _ in recording.anchors]
    if frames != sorted(set(frames)):
        raise MalformedError("the anchors are out of order")
    if (recording.latitude is None) != (recording.longitude is None):
        raise MalformedError("a position needs a latitude and a longitude")
    if recording.live and recording.serial:
        raise MalformedError("a live source is named by its gateway")
    query = "SELECT gateway, outbox, description FROM recordings WHERE id = ?"
    if row := db.execute(query, (recording.id,)).fetchone():
        owner, numbered_by, known = row[0], row[1], unpack(row[2], Recording)
        if owner != gateway:  # it may have the whole of a card that the owner had part of
            if known.serial and recording.frames > known.frames:
                place(db, owner, replace(known, frames=recording.frames))
            return False
        # A re-imaged gateway counts its revisions afresh.
        is_afresh = numbered_by != outbox and recording.frames >= known.frames
        if recording == known or (recording.revision < known.revision and not is_afresh):
            return False
    place(db, gateway, recording)
    db.execute("UPDATE recordings SET outbox = ? WHERE id = ?", (outbox, recording.id))
    return True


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
        (ENDLESS, track, windows.revision),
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
    add_gaps(db, track, [gap for gap in windows.gaps if gap[0] < void_from], windows.revision)
    if added:
        origin = windows.space, gateway, windows.variant, windows.codec
        db.execute("INSERT OR IGNORE INTO variants VALUES (?, ?, ?, ?)", origin)
    return bool(added or windows.gaps)


def add_gaps(
    db: sqlite3.Connection, track: int, gaps: Iterable[tuple[int, int, str]], revision: int
) -> None:
    db.executemany(
        "INSERT INTO gaps VALUES (?1, ?2, ?3, ?4, ?5)"
        " ON CONFLICT DO UPDATE SET stop = max(stop, ?3)",
        [(track, *gap, revision) for gap in gaps],
    )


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
