"""The gateway's durable queue. A parcel leaves it only to make room, long after it was sent."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bittern.database import Database
from bittern.link.codecs import decode_activity
from bittern.link.messages import (
    MAX_PARCELS,
    VERSION,
    Clip,
    Receipt,
    Shipment,
    Windows,
    pack,
    unpack,
    unpack_item,
)
from bittern.records import Recording, Space

ALWAYS_FIRST = 1000.0  # an activity that no window has
EVICTED_AT_ONCE = 64


class Rank(IntEnum):
    """A description goes before its windows, and live audio before files."""

    FILE_WINDOWS = 0
    FILE_DESCRIPTION = 1
    LIVE_WINDOWS = 2
    URGENT = 3


@dataclass(frozen=True)
class Ticket:
    number: int
    rank: int
    bytes: int


@dataclass(frozen=True)
class Backlog:
    parcels: int
    windows: int
    bytes: int
    rejected: int


def gateway_folder(data: Path) -> Path:
    return data / "gateway"


def outbox_path(data: Path) -> Path:
    return gateway_folder(data) / "outbox.sqlite"


class Outbox(Database):
    def __init__(self, path: Path) -> None:
        # A power cut may undo the last commits, but windows and progress are undone together.
        super().__init__(path, Path(__file__).with_name("schema"), durable=False, page_size=4096)

    def get(self, key: str) -> Any:
        return self.value("SELECT value FROM state WHERE key = ?", key)

    def set(self, key: str, value: object) -> None:
        with self.transaction() as db:
            db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (key, value))

    def add_windows(self, windows: Windows, *, live: bool) -> None:
        rank = Rank.LIVE_WINDOWS if live else Rank.FILE_WINDOWS
        activity = max(decode_activity(windows.activity).tolist(), default=ALWAYS_FIRST - 1)
        self._add(pack(windows), windows.recording, rank, activity, len(windows.starts))

    def add_clip(self, clip: Clip) -> None:
        self._add(pack(clip), clip.request, Rank.URGENT)

    def describe(self, item: Space | Recording) -> None:
        urgent = isinstance(item, Space) or item.live
        packed = pack(item)
        with self.transaction() as db:
            db.execute("INSERT OR REPLACE INTO descriptions VALUES (?, ?)", (item.id, packed))
            if urgent:  # a live recording is revised again and again in an outage
                self._delete(self._unsent_urgent(item.id))
            self._add(packed, item.id, Rank.URGENT if urgent else Rank.FILE_DESCRIPTION)

    def description(self, item_id: str) -> bytes | None:
        packed: bytes | None = self.value("SELECT packed FROM descriptions WHERE id = ?", item_id)
        return packed

    def recording(self, recording_id: str) -> Recording | None:
        packed = self.description(recording_id)
        return unpack(packed, Recording) if packed else None

    def revise(self, recording: Recording) -> Recording:
        """Describes a recording under a higher revision, unless nothing about it has changed."""
        with self.transaction():
            known = self.recording(recording.id)
            if known and replace(recording, revision=known.revision) == known:
                return known
            if known:
                recording = replace(recording, revision=max(recording.revision, known.revision + 1))
            self.describe(recording)
        return recording

    def _add(
        self,
        packed: bytes,
        subject: str,
        rank: Rank,
        activity: float = ALWAYS_FIRST,
        windows: int = 0,
    ) -> None:
        with self.transaction() as db:
            number = db.execute("INSERT INTO parcels VALUES (NULL, ?)", (packed,)).lastrowid
            db.execute(
                "INSERT INTO tickets VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)",
                (number, subject, rank, activity, len(packed), windows),
            )

    def waiting(self, besides: Collection[int], *, by_activity: bool = False) -> list[Ticket]:
        """What to send next. The newest go first, so that an outage delays only old news."""
        rows = self.rows(
            f"""SELECT number, rank, bytes FROM tickets WHERE mark IS NULL AND rejection IS NULL
            AND number NOT IN (SELECT value FROM json_each(?))
            ORDER BY {"activity" if by_activity else "rank"} DESC, number DESC LIMIT ?""",
            json.dumps(list(besides)),
            MAX_PARCELS - 1,
        )
        return [Ticket(*row) for row in rows]

    def all_waiting(self) -> list[Ticket]:
        rows = self.rows("SELECT number, rank, bytes FROM tickets WHERE mark IS NULL ORDER BY 1")
        return [Ticket(*row) for row in rows]

    def parcels(self, tickets: Iterable[Ticket]) -> list[tuple[int, bytes]]:
        """In the order in which the base can store them."""
        ordered = [t.number for t in sorted(tickets, key=lambda t: (-t.rank, t.number))]
        return self.rows(
            "SELECT number, packed FROM json_each(?) JOIN parcels ON number = value ORDER BY key",
            json.dumps(ordered),
        )

    def is_answered(self, request: str) -> bool:
        """Whether a clip for this request is waiting to be sent."""
        return bool(self._unsent_urgent(request))

    def _unsent_urgent(self, subject: str) -> list[tuple[int]]:
        query = "SELECT number FROM tickets WHERE mark IS NULL AND rank = ? AND subject = ?"
        return self.rows(query, Rank.URGENT, subject)

    def _delete(self, numbers: list[tuple[int]]) -> None:
        with self.transaction() as db:
            for table in ("tickets", "parcels"):
                db.executemany(f"DELETE FROM {table} WHERE number = ?", numbers)

    def settle(self, receipt: Receipt) -> None:
        with self.transaction() as db:
            if receipt.rewind:
                for table in ("tickets", "evicted"):
                    db.execute(f"UPDATE {table} SET mark = NULL WHERE mark > ?", (receipt.mark,))
            self.set("store", receipt.store)
            self.set(
                "mark", receipt.mark if receipt.rewind else max(receipt.mark, self.get("mark"))
            )
            stored = [(receipt.mark, number) for number in receipt.stored]
            db.executemany("UPDATE tickets SET mark = ?, rejection = NULL WHERE number = ?", stored)
            db.executemany("UPDATE tickets SET rejection = ?2 WHERE number = ?1", receipt.rejected)
            for packed in filter(None, map(self.description, receipt.unknown)):
                if isinstance(item := unpack_item(packed), Space | Recording):
                    self.describe(item)

    def retry_rejected(self) -> None:
        with self.transaction() as db:
            db.execute(
                "UPDATE tickets SET rejection = NULL WHERE mark IS NULL AND rejection NOT NULL"
            )

    def backlog(self) -> Backlog:
        return Backlog(
            *self.row(
                """SELECT count(*), coalesce(sum(windows), 0), coalesce(sum(bytes), 0),
                count(rejection) FROM tickets INDEXED BY tickets_by_rank WHERE mark IS NULL"""
            )
        )

    def lost(self, *, live: bool) -> list[str]:
        """Recordings with windows that are neither here nor at the base."""
        rows = self.rows(
            """SELECT recording FROM evicted WHERE mark IS NULL
            AND (recording IN (SELECT recording FROM files)) != ?""",
            live,
        )
        return [recording for (recording,) in rows]

    def forget_loss(self, recordings: Iterable[str]) -> None:
        with self.transaction() as db:
            db.executemany("DELETE FROM evicted WHERE recording = ?", zip(recordings))

    def shipment(
        self, gateway: str, session: str, number: int, parcels: list[tuple[int, bytes]]
    ) -> bytes:
        outbox, mark, store = map(self.get, ("outbox", "mark", "store"))
        return pack(Shipment(VERSION, gateway, outbox, session, number, mark, parcels, store))

    def used_bytes(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self.value("PRAGMA page_size"))

    def evict(self, *, unsent_too: bool) -> bool:
        """Drops some of the oldest parcels, those that the base has first. False if none can go."""
        oldest = "SELECT number FROM tickets WHERE mark {} ORDER BY number LIMIT ?"
        with self.transaction() as db:
            doomed = self.rows(oldest.format("NOT NULL"), EVICTED_AT_ONCE)
            if unsent_too and not doomed:
                doomed = self.rows(oldest.format("IS NULL"), EVICTED_AT_ONCE)
            db.executemany(
                """INSERT INTO evicted SELECT subject, mark FROM tickets
                WHERE number = ? AND windows
                ON CONFLICT DO UPDATE SET mark = max(mark, excluded.mark)""",
                doomed,
            )
            self._delete(doomed)
        return bool(doomed)
