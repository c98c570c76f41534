"""SQLite as Bittern uses it: WAL, numbered migrations, and one writer at a time."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bittern.errors import BitternError

FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def failed_with(error: BaseException, codes: Sequence[int]) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in codes


class Database:
    """One connection, which threads take turns on. `migrations` holds 001_*.sql and so on."""

    def __init__(
        self, path: Path, migrations: Path, *, durable: bool = True, page_size: int = 16384
    ) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._turn = threading.RLock()
        self._writer_lock = path.with_suffix(".lock").open("a")
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute(f"PRAGMA journal_size_limit = {32 << 20}")
            self._migrate(sorted(migrations.glob("[0-9]*.sql")), page_size)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._db.close()
            self._writer_lock.close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._turn:
            return self._db.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> Any:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: object) -> Any:
        return (self.row(sql, *values) or [None])[0]

    def array(self, row: DTypeLike, sql: str, *values: object) -> NDArray[Any]:
        """For many rows, which as tuples would take ten times the memory."""
        with self._turn:
            return np.fromiter(self._db.execute(sql, values), row)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. Inside another transaction, it is all or nothing of its own part."""
        with self._turn:
            if self._db.in_transaction:
                yield from self._bracket("SAVEPOINT part", "RELEASE part", "ROLLBACK TO part")
            else:
                with self._sole_writer():
                    yield from self._bracket("BEGIN IMMEDIATE", "COMMIT", "ROLLBACK")

    def script(self, sql: str) -> None:
        """For what cannot run inside a transaction, such as a checkpoint."""
        with self._turn, self._sole_writer():
            self._db.executescript(sql)

    def return_free_pages(self) -> None:
        self.script("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")

    def _bracket(self, begin: str, commit: str, rollback: str) -> Iterator[sqlite3.Connection]:
        self._db.execute(begin)
        try:
            yield self._db
            self._db.execute(commit)
        except BaseException:
            if self._db.in_transaction:  # a full disk has already rolled it back
                self._db.execute(rollback)
            if self._db.in_transaction:
                self._db.execute(commit)  # a savepoint outlives its rollback
            raise

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        # SQLite before 3.51.3 can corrupt a WAL when two connections write and checkpoint at once.
        fcntl.flock(self._writer_lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._writer_lock, fcntl.LOCK_UN)

    def _migrate(self, steps: list[Path], page_size: int) -> None:
        if self.value("PRAGMA user_version") == len(steps):
            return
        with self._sole_writer():
            version = self.value("PRAGMA user_version")
            if version > len(steps):
                raise BitternError(f"{self.path} was written by a newer Bittern; upgrade this one")
            self._db.executescript(
                f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = INCREMENTAL;"
                "PRAGMA journal_mode = WAL"
            )
            for number, step in enumerate(steps[version:], version + 1):
                sql = step.read_text()
                self._db.executescript(f"BEGIN; {sql}\nPRAGMA user_version = {number}; COMMIT")
