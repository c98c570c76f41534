"""The gateway: feeds in threads of their own, and one loop for the link and the housekeeping."""

import itertools
import logging
import os
import queue
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from bittern.database import CORRUPT, FULL, failed_with
from bittern.errors import BitternError
from bittern.gateway import clips
from bittern.gateway.alarm import Alarm
from bittern.gateway.budget import Budget
from bittern.gateway.files.feed import FileFeed
from bittern.gateway.live.archive import Archive
from bittern.gateway.live.sources import live_sources
from bittern.gateway.live.station import LiveSources
from bittern.gateway.outbox import Outbox, gateway_folder, outbox_path
from bittern.gateway.packer import Services
from bittern.gateway.reporter import Reporter
from bittern.gateway.room import Room, StoppedError
from bittern.gateway.salvage import set_aside
from bittern.gateway.sender import BROKE, Sender
from bittern.gateway.uplink import Link, Uplink, link_from
from bittern.gateway.watchdog import Watchdog
from bittern.link.messages import ClipRequest
from bittern.link.publisher import Publisher
from bittern.pipeline import Plan
from bittern.process import notify, only_instance, return_spare_memory, stop_event
from bittern.records import LOCAL_GATEWAY
from bittern.settings import Settings

log = logging.getLogger(__name__)

TICK_SECONDS, TICKS_PER_TRIM = 1.0, 60
DRAIN_SECONDS = 3.0


def run_gateway(settings: Settings, make_plan: Callable[[], Plan]) -> bool:
    """False if a signal stopped it; true once `once` has had everything acknowledged."""
    link = link_from(settings)
    sources = live_sources(settings)
    if not sources and not settings.watch:
        raise BitternError("nothing to listen to: give --watch, --mic, --stream or --stdin")
    if settings.once and (settings.mic or settings.stream):
        raise BitternError("--once needs audio that ends, so not --mic or --stream")
    if settings.once and (absent := [folder for folder in settings.watch if not folder.is_dir()]):
        raise BitternError(f"{absent[0]} is not a folder")
    path = outbox_path(settings.data)
    with (
        only_instance(gateway_folder(settings.data), "gateway"),
        Publisher(settings.publish, settings.data) as publisher,
    ):
        plan = make_plan()
        while True:
            try:
                with stop_event() as stop, Outbox(path) as outbox, ExitStack() as stack:
                    _Gateway(settings, link, plan, outbox, publisher, stack).run(stop)
                    return not stop.is_set()
            except sqlite3.DatabaseError as error:
                if failed_with(error, CORRUPT):
                    set_aside(path)
                elif failed_with(error, FULL):
                    log.error("cannot open the outbox (%s); is the disk full?", error)
                    time.sleep(TICK_SECONDS)
                else:
                    raise


class _Gateway:
    def __init__(
        self,
        settings: Settings,
        link: Link,
        plan: Plan,
        outbox: Outbox,
        publisher: Publisher,
        stack: ExitStack,
    ) -> None:
        self._settings, self._outbox = settings, outbox
        self._alarm = stack.enter_context(Alarm())
        pool, halt = stack.enter_context(plan.pool()), threading.Event()
        archive = Archive(gateway_folder(settings.data) / "archive", settings.archive_mb * 1e6)
        self._room = Room(outbox, archive, settings, halt, ring=not link.has_base)
        self._services = Services(
            settings, link.name, plan, pool, outbox, self._room, publisher, halt, self._alarm.ring
        )
        self._watchdog = Watchdog(pool)
        self._live = LiveSources(self._services, archive)
        self._files = FileFeed(self._services) if settings.watch else None
        daily = settings.daily_mb and settings.daily_mb * 1e6
        self._budget = Budget(outbox, daily, paced=not settings.once)
        watcher = self._files.watcher if self._files else None
        self._reporter = Reporter(self._services, self._live, watcher, archive, self._budget)
        self._requests: queue.Queue[ClipRequest | None] = queue.Queue()
        self._uplink = None
        if link.endpoint:
            sender = Sender(outbox, link.name, self._budget, self._reporter.health)
            uplink = Uplink(
                link.endpoint, link.credentials, sender, settings.link_timeout, self._requests.put
            )
            self._uplink = stack.enter_context(uplink)
        self._failures: deque[BaseException] = deque()
        self._feeding: set[Callable[[], None]] = set()
        self._signed_off, self._ticks = False, itertools.count()

    def run(self, stop: threading.Event) -> None:
        encoder = self._services.plan.encoder
        self._room.tidy()
        self._begin()
        live = [self._spawn_feed(job) for job in self._live.jobs()]
        others = [self._spawn_feed(self._files.run)] if self._files else []
        others.append(self._spawn(self._answer_requests))
        log.info(
            "ready: %s (%s) on %d workers", encoder.manifest.title, encoder.variant, encoder.workers
        )
        notify("READY=1")
        try:
            self._loop(stop)
        finally:
            self._live.stop()
            deadline = time.monotonic() + DRAIN_SECONDS
            for thread in live:  # a feed that has kept up can finish its recording
                thread.join(max(0, deadline - time.monotonic()))
            self._services.stop.set()
            self._requests.put(None)
            for thread in live + others:
                thread.join(timeout=30)
        with suppress(sqlite3.OperationalError):
            self._reporter.save(self._link_problem(), force=True)

    def _begin(self) -> None:
        space, name, settings = (
            self._services.plan.encoder.space,
            self._services.name,
            self._settings,
        )
        with self._outbox.transaction():
            if (known := self._outbox.get("name")) not in (None, LOCAL_GATEWAY, name):
                raise BitternError(
                    f"{settings.data} holds the work of the gateway {known}, not {name}: use "
                    f"{known}'s --key or --name, or give this one its own --data"
                )
            # For `bittern usb export`, which must not hand out what the daemon withholds.
            self._outbox.set("name", name)
            self._outbox.set("key", settings.key and os.fsencode(settings.key))
            self._outbox.set("withhold", settings.withhold_audio)
            self._outbox.forget_loss(self._outbox.lost(live=True))  # the last run reported it
            self._outbox.retry_rejected()
            if self._outbox.description(space.id) is None:
                self._outbox.describe(space)

    def _loop(self, stop: threading.Event) -> None:
        next_tick = 0.0
        while not stop.is_set():
            if self._failures:
                raise self._failures[0]
            now = time.monotonic()
            try:
                if now >= next_tick:
                    next_tick = now + TICK_SECONDS
                    self._tick()
                fed = not self._feeding and not self._failures
                if self._uplink:
                    self._uplink.step(now)
                if fed and not self._settings.once:
                    raise BitternError("standard input has ended, and there is no other source")
                if fed and self._is_delivered():
                    return
            except sqlite3.Error as error:
                if not failed_with(error, FULL):
                    raise
                log.error("cannot write to the outbox: %s", error)
            pause = min(next_tick - now, self._uplink.pause(now) if self._uplink else TICK_SECONDS)
            self._alarm.wait(pause, self._uplink.sockets if self._uplink else [])

    def _tick(self) -> None:
        self._watchdog.feed(time.monotonic())
        if next(self._ticks) % TICKS_PER_TRIM == 0:
            return_spare_memory()
        self._room.tidy()
        self._live.tick()
        if self._live.wall.synchronised:
            self._budget.trust_clock(time.time())
        if (
            self._reporter.save(self._link_problem())
            and self._uplink
            and not self._settings.daily_mb
        ):
            self._uplink.sender.beat_soon()

    def _is_delivered(self) -> bool:
        if self._uplink is None:
            return True
        if self._uplink.sender.is_broke:
            raise BitternError(f"{BROKE}, so the outbox waits")
        if self._files and self._outbox.lost(live=False):
            self._spawn_feed(self._files.run)
            return False
        if not self._uplink.sender.is_idle or self._requests.unfinished_tasks:
            return False
        if not self._signed_off:  # so that the base's last word from us is not a stale one
            self._signed_off = True
            self._uplink.sender.beat_soon()
            self._alarm.ring()
            return False
        if (backlog := self._outbox.backlog()).parcels:
            cause = "the base rejected them" if backlog.rejected else BROKE
            raise BitternError(f"{backlog.windows} windows are still in the outbox: {cause}")
        return True

    def _link_problem(self) -> str:
        return self._uplink.problem if self._uplink else ""

    def _answer_requests(self) -> None:
        while request := self._requests.get():
            if not self._outbox.is_answered(request.id) and not self._services.stop.is_set():
                withhold = self._settings.withhold_audio
                clip = clips.answer(self._outbox, request, self._live.read, withhold=withhold)
                self._room.insist(partial(self._outbox.add_clip, clip))
            self._requests.task_done()
            self._alarm.ring()

    def _spawn_feed(self, job: Callable[[], None]) -> threading.Thread:
        def watched() -> None:
            with self._watchdog.watching_this_thread():
                job()

        self._feeding.add(watched)
        return self._spawn(watched)

    def _spawn(self, job: Callable[[], None]) -> threading.Thread:
        """A thread that fails takes the daemon with it, rather than leave it collecting nothing."""

        def guarded() -> None:
            try:
                job()
            except StoppedError:
                pass
            except BaseException as error:
                self._failures.append(error)
            self._feeding.discard(job)
            self._alarm.ring()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread
