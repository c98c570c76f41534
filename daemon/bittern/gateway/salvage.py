"""What becomes of a corrupt outbox: it is set aside, and what can be read is carried over."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from bittern.gateway.outbox import Outbox
from bittern.link.messages import MalformedError, Windows, unpack_item
from bittern.records import Recording, Space

log = logging.getLogger(__name__)

DAMAGED = "corrupt-*.sqlite"


def set_aside(path: Path) -> None:
    aside = path.with_name(f"corrupt-{time.time_ns() // 10**6}.sqlite")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    saved = 0
    # Progress is not carried over: files are embedded again, and the base drops the duplicates.
    with Outbox(path) as outbox, closing(sqlite3.connect(aside)) as old, outbox.transaction():
        for packed in _readable(old):
            with suppress(MalformedError, TypeError):
                item = unpack_item(packed)
                if isinstance(item, Windows):
                    outbox.add_windows(item, live=False)
                    saved += len(item.starts)
                elif isinstance(item, Space | Recording):
                    outbox.describe(item)
    log.error("the outbox was corrupt and is now %s; %d unsent windows were saved", aside, saved)


def _readable(old: sqlite3.Connection) -> Iterator[bytes]:
    def rows(sql: str, *values: object) -> Iterator[Any]:
        with suppress(sqlite3.DatabaseError):
            yield from (row[0] for row in old.execute(sql, values))

    yield from rows("SELECT packed FROM descriptions")
    sent = set(rows("SELECT number FROM tickets WHERE mark NOT NULL"))
    ends = [*rows("SELECT min(number) FROM parcels"), *rows("SELECT max(number) FROM parcels")]
    ends = [
        end
        for end in [
            *ends,
            *rows("SELECT seq FROM sqlite_sequence"),
            *rows("SELECT min(number) FROM tickets"),
        ]
        if end
    ]
    # One at a time, as a scan would stop at the first bad page.
    for number in range(min(ends, default=1), max(ends, default=0) + 1):
        if number not in sent:
            yield from rows(
                "SELECT packed FROM parcels WHERE number = ? AND instr(substr(packed, 1, 16), ?)",
                *(number, b"windows"),
            )
