"""The thread that takes settled files through the pipeline."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.origins import Origins
from bittern.errors import BadAudioError
from bittern.gateway.files.content import Change
from bittern.gateway.files.ledger import Ledger
from bittern.gateway.files.watcher import Sighting, Watcher, signature
from bittern.gateway.packer import Packer, Services
from bittern.gateway.room import StoppedError
from bittern.pipeline import Batch, Track, embed_batches
from bittern.text import printable

log = logging.getLogger(__name__)

TIDY_SECONDS = 60


class _UnsettledError(Exception):
    """The file changed while it was being read."""


@dataclass
class _Work:
    sighting: Sighting
    packers: list[Packer] = field(default_factory=list)  # one for each unfinished channel


class FileFeed:
    def __init__(self, services: Services) -> None:
        self._services = services
        plan, settings = services.plan, services.settings
        # A file is looked at again when any of these changes.
        how = (
            plan.encoder.space.id,
            plan.hop,
            plan.channels,
            settings.timezone,
            settings.name_pattern,
        )
        self._ledger = Ledger(services.outbox, services.name, repr(how))
        self._origins = Origins(settings, plan.noise_floor)
        settle = 0 if settings.once else settings.settle
        self.watcher = Watcher(settings.watch, settle, besides=services.outbox.path.parent)
        self.watcher.remember(self._ledger.finished())
        self._under_way: dict[str, _Work] = {}
        self._next_tidy = 0.0

    def run(self) -> None:
        stop, once = self._services.stop, self._services.settings.once
        while not stop.is_set():
            self._services.room.insist(self._tidy)
            if settled := self.watcher.settled(time.monotonic(), scan=once):
                self._embed(settled)
            elif once:
                return
            else:
                stop.wait(min(TIDY_SECONDS, self.watcher.next_look() - time.monotonic()))

    def _tidy(self) -> None:
        if not self._services.room.ring and self._ledger.reopen_lost():
            log.warning(
                "the base lacks vectors that were evicted here; embedding their files again"
            )
            self.watcher.remember(self._ledger.finished())
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + TIDY_SECONDS
            self._ledger.forget_deleted()

    def _embed(self, settled: list[Sighting]) -> None:
        services = self._services
        # One stream across files keeps every worker busy when the files are short.
        batches = (batch for sighting in settled for batch in self._guarded(sighting))
        for (work, packer), batch in embed_batches(services.plan, services.pool, batches):
            packer.add(batch)
            if batch.frames is not None:
                packer.commit(partial(self._record_end, work, packer, batch.frames))
                if packer is work.packers[-1]:
                    del self._under_way[packer.recording.id]
                    self.watcher.finish(work.sighting)
                    log.info("embedded %s", packer.recording.path)
            elif packer.is_due():
                packer.commit()
        while self._under_way:  # those that were interrupted
            for packer in self._under_way.popitem()[1].packers:
                packer.commit()

    def _record_end(self, work: _Work, packer: Packer, frames: int) -> None:
        self._services.outbox.revise(replace(packer.recording, frames=frames))
        if packer is work.packers[-1]:
            self._ledger.finish(work.sighting)

    def _guarded(self, sighting: Sighting) -> Iterator[tuple[tuple[_Work, Packer], Batch]]:
        """No file, however bad, stops the others."""
        try:
            if not self._services.stop.is_set():
                yield from self._batches(sighting)
        except (StoppedError, _UnsettledError):
            return
        except sqlite3.Error:
            raise
        except FileNotFoundError:  # the next scan will find it, if it was renamed or comes back
            self.watcher.postpone(sighting, time.monotonic())
        except OSError as error:  # a card that was pulled out may come back
            self._refuse(sighting, f"cannot read it now: {error.strerror or error}", for_good=False)
        except BadAudioError as error:
            self._refuse(sighting, str(error), for_good=True)
        except Exception as error:
            self._refuse(sighting, f"reading it failed unexpectedly: {error!r}", for_good=True)

    def _refuse(self, sighting: Sighting, problem: str, *, for_good: bool) -> None:
        log.warning("set aside %s: %s", printable(Path(sighting.path)), problem)
        self._services.room.insist(
            partial(self._ledger.refuse, sighting, problem, for_good=for_good)
        )
        if for_good:
            self.watcher.finish(sighting)
        else:
            self.watcher.postpone(sighting, time.monotonic())

    def _batches(self, sighting: Sighting) -> Iterator[tuple[tuple[_Work, Packer], Batch]]:
        services, path = self._services, Path(sighting.path)
        services.room.wait()
        with AudioFile(path) as audio:
            channels = services.plan.channels_of(audio.channels)
            origin = self._origins.describe(path)
            claim = self._ledger.identify(path, audio, origin)
            if claim.recording.id in self._under_way:
                return  # a second copy waits for the next round
            self._check(sighting)
            recording, revision = services.room.insist(
                partial(self._ledger.accept, sighting, claim)
            )
            packers = {
                channel: Packer(services, recording, channel, revision) for channel in channels
            }
            packers = {channel: p for channel, p in packers.items() if not p.progress.done}
            if claim.change == Change.PARTIAL or not packers:
                services.room.insist(partial(self._ledger.finish, sighting))
                self.watcher.finish(sighting)
                services.wake()
                return
            work = self._under_way[recording.id] = _Work(sighting, list(packers.values()))
            for channel, packer in packers.items():
                floor = self._origins.floor(origin, channel, audio.frames / audio.rate)
                resume = packer.progress.resume
                track = Track(services.plan, audio.rate, channel, floor, resume, audio.silences)
                for batch in track.whole(self._blocks(audio, track.first_frame, sighting)):
                    yield (work, packer), batch
                    if services.stop.is_set():
                        return

    def _blocks(self, audio: AudioFile, start: int, sighting: Sighting) -> Iterator[Floats]:
        for block in audio.blocks(start):
            self._check(sighting)
            yield block

    def _check(self, sighting: Sighting) -> None:
        self._services.room.wait()
        self.watcher.scan_if_due(time.monotonic())  # or `status` would call a refilled card safe
        if self._services.stop.is_set():
            raise StoppedError
        if signature(Path(sighting.path).stat()) != sighting.signature:
            raise _UnsettledError
