"""The thread that embeds one live source's tapes, ahead of any files."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bittern.audio.activity import NoiseFloor
from bittern.audio.conditioning import context_samples
from bittern.errors import BadAudioError
from bittern.gateway.live.stamps import Stamps
from bittern.gateway.live.tape import Tape
from bittern.gateway.packer import Packer, Services
from bittern.pipeline import Batch, Track, covered, embed_batches
from bittern.records import GapReason

log = logging.getLogger(__name__)

READ_SECONDS = 5
GAP_COMMIT_SECONDS = 60


class LiveFeed:
    def __init__(
        self, services: Services, stamps: Stamps, tapes: deque[Tape], has_ended: Callable[[], bool]
    ) -> None:
        self._services, self._stamps, self._tapes, self._has_ended = (
            services,
            stamps,
            tapes,
            has_ended,
        )

    def run(self) -> None:
        stop = self._services.stop
        while not stop.is_set() and (not self._has_ended() or self._tapes):
            if not self._tapes:
                stop.wait(0.2)
                continue
            tape = self._tapes[0]
            if self._account_for(tape) if not tape.recording.channels else self._embed(tape):
                self._services.room.insist(partial(self._stamps.stamp, tape))
                self._services.room.insist(partial(self._stamps.finish, tape.recording))
                self._tapes.popleft().need_from(None)
                self._services.wake()

    def _account_for(self, tape: Tape) -> bool:
        services = self._services
        packer = Packer(services, services.room.insist(partial(self._stamps.stamp, tape)), 0)
        while tape.reason:
            last = tape.closed or services.stop.is_set()
            packer.add_gap(0, _in_space(services, tape, tape.end), tape.reason)
            if last or packer.is_due(GAP_COMMIT_SECONDS):
                packer.commit()
            if last:
                break
            tape.wait_for(sys.maxsize, READ_SECONDS)
        return tape.closed

    def _embed(self, tape: Tape) -> bool:
        """False if the daemon stopped first."""
        services = self._services
        recording = services.room.insist(partial(self._stamps.stamp, tape))
        try:
            channels = services.plan.channels_of(recording.channels)
        except BadAudioError as error:
            log.error("%s: %s; using the mean of its channels", recording.aru, error)
            channels = [0]
        lanes = [_Lane(services, tape, channel) for channel in channels]
        while lanes and not services.stop.is_set():
            recording = services.room.insist(partial(self._stamps.stamp, tape))
            overloaded = (
                sum(t.behind for t in list(self._tapes))
                > services.settings.spill_minutes * 60 + READ_SECONDS
            )
            for lane in lanes:
                lane.packer.recording = recording
                lane.advance(overloaded)
            lanes = [lane for lane in lanes if not lane.packer.progress.done]
            tape.need_from(min((lane.track.position for lane in lanes), default=tape.end))
            needed = min((lane.track.frames_needed for lane in lanes), default=0)
            if tape.behind < READ_SECONDS:
                tape.wait_for(needed, READ_SECONDS)
        for lane in lanes:
            lane.packer.commit()
        return not lanes


def _in_space(services: Services, tape: Tape, frame: int) -> int:
    return frame * services.plan.encoder.space.rate // tape.recording.rate


class _Lane:
    """One channel's way along a tape."""

    def __init__(self, services: Services, tape: Tape, channel: int) -> None:
        self._services, self._tape, self._channel = services, tape, channel
        self.packer = Packer(services, tape.recording, channel)
        self._floor: NoiseFloor = services.plan.noise_floor()
        resume = self.packer.progress.resume
        self._covered = covered(resume, services.plan.hop, services.plan.encoder.space.window)
        self._skipped: GapReason | None = None  # until the next window
        self._restart(resume)

    def advance(self, overloaded: bool) -> None:
        tape, position = self._tape, self.track.position
        closed, end = tape.closed, tape.end  # read first, so that nothing can come after them
        if position < end and not self._services.room.enough:
            self._skip_to(end, GapReason.DISK)
        elif position < end and overloaded:
            log.warning("%s is too far behind, so audio is being skipped", tape.recording.aru)
            self._skip_to(end, GapReason.OVERLOAD)
        elif position < end:
            start, samples = tape.read(position, READ_SECONDS * tape.recording.rate) or (end, None)
            if start > position or samples is None:
                self._skip_to(start, GapReason.DISK)
            else:
                self._embed(self.track.push(samples * np.float32(1 / 32768)))
                self._embed(self.track.flush())
        elif closed:
            self._embed(self.track.finish())
            if self._skipped:  # too little was left after it for a window
                self._skip_to(end, self._skipped)
        if self.packer.is_due():
            self.packer.commit()

    def _embed(self, batches: Iterator[Batch]) -> None:
        plan, pool = self._services.plan, self._services.pool
        for _, batch in embed_batches(plan, pool, ((None, each) for each in batches), urgent=True):
            self.packer.add(batch)
            if batch.starts or batch.gaps:
                self._skipped = None
            if batch.starts:
                self._covered = batch.starts[-1] + plan.encoder.space.window

    def _skip_to(self, frame: int, reason: GapReason) -> None:
        """The next window is the first whose context lies wholly in audio from `frame` on."""
        space, hop = self._services.plan.encoder.space, self._services.plan.hop
        here = _in_space(self._services, self._tape, frame)
        resume = here + context_samples(space.preprocessing, space.rate)[0] + space.rate // 10
        resume = -(-resume // hop) * hop
        self.packer.add_gap(self._covered, resume, reason)
        self._covered, self._skipped = max(self._covered, resume), reason
        self._restart(resume)

    def _restart(self, resume: int) -> None:
        rate = self._tape.recording.rate
        self.track = Track(self._services.plan, rate, self._channel, self._floor, resume)
