"""Gathering the gateway's health."""

import time

import msgspec

from bittern.gateway.budget import Budget
from bittern.gateway.files.watcher import Watcher
from bittern.gateway.health import DiskTrend, Snapshot, celsius
from bittern.gateway.live.archive import Archive
from bittern.gateway.live.station import LiveSources
from bittern.gateway.packer import Services
from bittern.gateway.salvage import DAMAGED
from bittern.link.messages import Health
from bittern.timeline import DAY

SAVE_SECONDS, LEAST_SECONDS = 60.0, 2.0


class Reporter:
    def __init__(
        self,
        services: Services,
        live: LiveSources,
        watcher: Watcher | None,
        archive: Archive,
        budget: Budget,
    ) -> None:
        self._services, self._live, self._watcher = services, live, watcher
        self._archive, self._budget, self._trend = archive, budget, DiskTrend()
        self._saved = -SAVE_SECONDS
        self._troubles: object = None
        self._work: object = None

    def health(self) -> Health:
        outbox, encoder, utc = self._services.outbox, self._services.plan.encoder, time.time()
        backlog, free = outbox.backlog(), self._services.room.free_bytes()
        spare = free + self._archive.bytes + outbox.path.stat().st_size - backlog.bytes
        left = self._trend.seconds_left(
            spare - self._services.settings.reserve_mb * 1e6, time.monotonic()
        )
        problems = self._problems()
        if backlog.rejected:
            problems.append(
                f"the base rejected {backlog.rejected} parcels; they are tried again at each start"
            )
        return Health(
            round(utc),
            encoder.manifest.name,
            encoder.variant,
            self._live.wall.synchronised,
            free,
            backlog.windows,
            backlog.bytes,
            self._budget.spent(utc),
            sum(self._waiting().values()),
            outbox.value("SELECT count(*) FROM files WHERE problem NOT NULL"),
            round(max(0, utc - (self._archive.oldest() or utc)) / DAY, 3),
            None if left is None else round(utc + left),
            celsius(),
            self._live.health(),
            tuple(problem[:1000] for problem in problems),
        )

    def save(self, link_problem: str, *, force: bool = False) -> bool:
        """Writes a snapshot each minute, and sooner on news. True if the base should hear too."""
        now, waiting = time.monotonic(), self._waiting()
        troubles = self._problems(), [source.state for source in self._live.health()]
        work = link_problem, set(waiting), bool(self._watcher and self._watcher.scanned)
        is_news = troubles != self._troubles
        pause = LEAST_SECONDS if is_news or work != self._work else SAVE_SECONDS
        if now - self._saved < pause and not force:
            return False
        scanned = self._watcher.scanned if self._watcher else None
        snapshot = Snapshot(self._services.name, link_problem, self.health(), waiting, scanned)
        self._services.outbox.set("snapshot", msgspec.json.encode(snapshot))
        self._saved, self._troubles, self._work = now, troubles, work
        return is_news

    def _waiting(self) -> dict[str, int]:
        return self._watcher.waiting_by_card() if self._watcher else {}

    def _problems(self) -> list[str]:
        problems = list(self._watcher.problems) if self._watcher else []
        if note := self._services.plan.encoder.note:
            problems.append(note)
        if not self._services.room.ring and (lost := self._services.outbox.lost(live=True)):
            problems.append(
                f"the base lacks part of {len(lost)} live recordings that the outbox has evicted"
            )
        if not self._services.room.enough:
            problems.append("the disk is full: files wait, and live audio is being lost")
        if damaged := sorted(self._services.outbox.path.parent.glob(DAMAGED)):
            problems.append(
                f"a corrupt outbox was set aside as {damaged[-1].name}; check the SD card"
            )
        return problems
