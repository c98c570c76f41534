"""Whether work is progressing, for systemd's watchdog."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bittern.encoders.pool import Pool
from bittern.process import notify

log = logging.getLogger(__name__)

HUNG_SECONDS = 300.0  # a Pi 4 takes a few for a batch, and no feed sleeps for more than 60


class Watchdog:
    """A feed is hung if it uses no CPU time at all, as when a card or a mount stops answering."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._turn = pool, threading.Lock()
        # By CPU clock: its reading, and since when.
        self._feeds: dict[int, tuple[float, float]] = {}
        self._hung: set[int] = set()

    @contextmanager
    def watching_this_thread(self) -> Iterator[None]:
        clock = time.pthread_getcpuclockid(threading.get_ident())
        with self._turn:
            self._feeds[clock] = 0.0, time.monotonic()
        try:
            yield
        finally:
            with self._turn:
                del self._feeds[clock]
                self._hung.discard(clock)

    def feed(self, now: float) -> None:
        longest_job = self._pool.longest_job()
        with self._turn:
            for clock, (before, since) in self._feeds.items():
                if (spent := time.clock_gettime(clock)) != before:
                    self._feeds[clock] = spent, now
                    self._hung.discard(clock)
                elif now - since >= HUNG_SECONDS and not longest_job:  # or it may be in the queue
                    self._hung.add(clock)
        if longest_job >= HUNG_SECONDS:
            log.error("the model has hung on one batch; systemd will restart the gateway")
        elif self._hung:
            log.error("reading audio has hung; check the cards and mounts")
        else:
            notify("WATCHDOG=1")
