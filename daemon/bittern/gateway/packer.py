"""Embedded windows on their way out: published at once, and committed with their progress."""

import itertools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from msgspec.structs import replace

from bittern.audio.activity import ACTIVE_DB
from bittern.encoders.pool import Pool
from bittern.gateway.outbox import Outbox
from bittern.gateway.room import Room
from bittern.link.codecs import encode_activity, encode_levels, encode_vectors
from bittern.link.messages import Windows
from bittern.link.publisher import Publisher
from bittern.pipeline import Batch, Plan
from bittern.records import GapReason, Recording
from bittern.settings import Settings

# Few large commits spare the SD card. What a crash undoes is embedded again.
COMMIT_SECONDS, COMMIT_WINDOWS = 10.0, 256
PARCEL_WINDOWS, RATIONED_PARCEL_WINDOWS = 32, 8


@dataclass(frozen=True)
class Services:
    """What every feed of audio works with."""

    settings: Settings
    name: str
    plan: Plan
    pool: Pool
    outbox: Outbox
    room: Room
    publisher: Publisher
    stop: threading.Event
    wake: Callable[[], None]  # tells the link that there is something to send


@dataclass
class Progress:
    """How far one channel of a recording has been embedded, in samples at the space's rate."""

    revision: int = 0
    since: int = 0
    resume: int = 0
    heard: int = 0
    done: bool = False


class Packer:
    def __init__(
        self, services: Services, recording: Recording, channel: int, revision: int = 0
    ) -> None:
        self._services, self.recording, self._channel = services, recording, channel
        self._key = recording.id, services.plan.encoder.space.id, services.plan.hop, channel
        saved = services.outbox.row(
            """SELECT revision, since, resume, heard, done FROM progress
            WHERE (recording, space, hop, channel) = (?, ?, ?, ?)""",
            *self._key,
        )
        self.progress = Progress(*saved) if saved else Progress(revision)
        self._held, self._committed = Batch(), time.monotonic()

    def add(self, batch: Batch) -> None:
        if batch.starts and self._services.publisher.active:
            windows = self._message(batch, range(len(batch.starts)))
            self._services.publisher.windows(
                self._services.plan.encoder.space, self.recording, windows
            )
        for column in ("starts", "levels", "activity", "vectors", "species", "gaps"):
            getattr(self._held, column).extend(getattr(batch, column))
        self.progress.resume = batch.starts[-1] + 1 if batch.starts else self.progress.resume
        self.progress.heard = max(self.progress.heard, batch.heard)
        self.progress.done = batch.frames is not None

    def add_gap(self, start: int, stop: int, reason: GapReason) -> None:
        """A span that will never be embedded."""
        gaps = self._held.gaps
        if gaps and gaps[-1][1] >= start and gaps[-1][2] == reason:
            start = gaps.pop()[0]
        if stop > start:
            gaps.append((start, stop, reason))
        self.progress.resume = max(self.progress.resume, stop)

    def is_due(self, seconds: float = COMMIT_SECONDS) -> bool:
        waited = time.monotonic() - self._committed >= seconds
        held = len(self._held.starts) + len(self._held.gaps)
        return self.progress.done or held >= COMMIT_WINDOWS or (waited and held > 0)

    def commit(self, also: Callable[[], object] = tuple) -> None:
        """`also` runs in the same transaction."""
        outbox, parcels = self._services.outbox, self._parcels()

        def write() -> None:
            with outbox.transaction() as db:
                for windows in parcels:
                    outbox.add_windows(windows, live=self.recording.live)
                row = *self._key, *astuple(self.progress)
                db.execute(
                    "INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row
                )
                also()

        self._services.room.insist(write)
        self._held, self._committed = Batch(), time.monotonic()
        self._services.wake()

    def _parcels(self) -> list[Windows]:
        held = self._held
        groups, size = [list(range(len(held.starts)))], PARCEL_WINDOWS
        if self._services.settings.daily_mb:
            # Like goes with like, so that the active windows can be sent and the rest wait.
            ranked = sorted(groups[0], key=held.activity.__getitem__)
            tiers = itertools.groupby(ranked, lambda row: held.activity[row] // ACTIVE_DB)
            groups, size = [list(rows) for _, rows in tiers], RATIONED_PARCEL_WINDOWS
        chunks = (rows[n : n + size] for rows in groups for n in range(0, len(rows), size))
        parcels = [self._message(held, sorted(rows)) for rows in chunks]
        if held.gaps:
            parcels.append(replace(self._message(held, []), gaps=tuple(held.gaps)))
        return parcels

    def _message(self, batch: Batch, rows: Sequence[int]) -> Windows:
        encoder, codec = self._services.plan.encoder, self._services.settings.codec
        vectors = np.array([batch.vectors[row] for row in rows], np.float32)
        return Windows(
            encoder.space.id,
            self.recording.id,
            self._services.plan.hop,
            encoder.variant,
            self._channel,
            self.progress.revision,
            self.progress.since,
            tuple(batch.starts[row] for row in rows),
            codec,
            encode_vectors(vectors.reshape(len(rows), encoder.space.dimensions), codec),
            encode_activity(np.array([batch.activity[row] for row in rows])),
            encode_levels(np.array([batch.levels[row] for row in rows])),
            tuple(batch.species[row] for row in rows if batch.species),
        )
