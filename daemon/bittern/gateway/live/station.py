"""All of a gateway's live sources, with what the last run left unfinished."""

from collections import deque
from collections.abc import Callable

from bittern.gateway.live.archive import Archive, Samples
from bittern.gateway.live.capture import Capture
from bittern.gateway.live.clock import WallClock
from bittern.gateway.live.feed import LiveFeed
from bittern.gateway.live.sources import live_sources
from bittern.gateway.live.stamps import Stamps
from bittern.gateway.live.tape import Tape
from bittern.gateway.packer import Services
from bittern.link.messages import SourceHealth, unpack
from bittern.pipeline import covered
from bittern.records import Recording, Space


class LiveSources:
    def __init__(self, services: Services, archive: Archive) -> None:
        self._services, self._archive = services, archive
        self._stamps = Stamps(services.outbox, WallClock.read())
        sources = live_sources(services.settings)
        self._captures = [
            Capture(
                source, services.settings, archive, lambda: services.room.enough, n / len(sources)
            )
            for n, source in enumerate(sources)
        ]
        self._left_over = deque(map(self._reopen, self._stamps.unfinished()))

    @property
    def wall(self) -> WallClock:
        return self._stamps.wall

    def jobs(self) -> list[Callable[[], None]]:
        feeds = [LiveFeed(self._services, self._stamps, self._left_over, lambda: True)]
        feeds += [
            LiveFeed(self._services, self._stamps, c.tapes, c.has_ended) for c in self._captures
        ]
        return [*(capture.run for capture in self._captures), *(feed.run for feed in feeds)]

    def tick(self) -> None:
        self._stamps.correct(WallClock.read(self.wall))
        # A feed that is behind has yet to reach these, and a crash must not orphan their audio.
        for capture in self._captures:
            for tape in list(capture.tapes)[1:]:
                self._stamps.stamp(tape)

    def stop(self) -> None:
        for capture in self._captures:
            capture.stop.set()

    def health(self) -> tuple[SourceHealth, ...]:
        return tuple(capture.health() for capture in self._captures)

    def read(self, recording: str, position: int, most: int) -> tuple[int, Samples] | None:
        for tape in (tape for capture in self._captures for tape in list(capture.tapes)):
            if tape.recording.id == recording:
                return tape.read(position, most)
        return self._archive.read(recording, position, most)

    def _reopen(self, recording: Recording) -> Tape:
        """It ends with its archived audio, or with the last of it that was accounted for."""
        tape = Tape(recording, self._archive, lambda: False)
        ends = [self._archive.end(recording.id), 1]
        outbox = self._services.outbox
        for space_id, hop, resume in outbox.rows(
            "SELECT space, hop, resume FROM progress WHERE recording = ?", recording.id
        ):
            space = unpack(outbox.description(space_id) or b"", Space)
            reached = covered(resume, hop, space.window) if recording.channels else resume
            ends.append(reached * recording.rate // space.rate)
        tape.end, tape.closed = recording.frames or max(ends), True
        return tape
