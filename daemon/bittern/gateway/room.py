"""Keeping the disk from filling: old audio goes first, then vectors that the base has."""

import logging
import shutil
import sqlite3
import threading
from collections.abc import Callable
from typing import TypeVar

from bittern.database import FULL, failed_with
from bittern.gateway.live.archive import Archive
from bittern.gateway.outbox import Outbox
from bittern.settings import Settings

log = logging.getLogger(__name__)

HEADROOM = 1.1  # of the reserve: clearing starts before intake has to stop
T = TypeVar("T")


class StoppedError(Exception):
    """The daemon is stopping, so this thread should."""


class Room:
    def __init__(
        self,
        outbox: Outbox,
        archive: Archive,
        settings: Settings,
        stop: threading.Event,
        *,
        ring: bool,
    ) -> None:
        self.ring = ring
        self._outbox, self._archive, self._settings, self._stop = outbox, archive, settings, stop
        self._reserve = settings.reserve_mb * 1e6

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._outbox.path).free

    @property
    def enough(self) -> bool:
        return self.free_bytes() > self._reserve

    def tidy(self) -> None:
        self._archive.trim()
        while self._outbox.used_bytes() > self._settings.outbox_mb * 1e6:
            if not self._outbox.evict(unsent_too=self.ring):
                break
        while self.free_bytes() <= self._reserve * HEADROOM:
            if not self._archive.drop_oldest():
                if not self._outbox.evict(unsent_too=False):
                    break
                self._outbox.return_free_pages()

    def wait(self) -> None:
        while not self.enough:
            log.error("the disk is full, so files wait; free some space or restore the link")
            self._pause()

    def insist(self, write: Callable[[], T]) -> T:
        """Repeats a transaction until the disk takes it."""
        while True:
            try:
                return write()
            except sqlite3.Error as error:
                if not failed_with(error, FULL):
                    raise
                log.error("cannot write to the outbox: %s", error)
                self._pause()

    def _pause(self) -> None:
        if self._stop.wait(0.5):
            raise StoppedError
