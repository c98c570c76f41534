"""The thread that keeps one live source open for ever, and accounts for every second of it."""

import logging
import math
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable

from bittern.gateway.live.archive import Archive, Samples
from bittern.gateway.live.clock import SampleClock, uptime
from bittern.gateway.live.meter import Meter
from bittern.gateway.live.pipes import Pipe, SourceError, opened
from bittern.gateway.live.schedule import Schedule
from bittern.gateway.live.sources import Source
from bittern.gateway.live.tape import Tape
from bittern.link.messages import SourceHealth
from bittern.records import GapReason, Recording
from bittern.settings import Settings

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
REOPEN_FLAT_SECONDS = 600  # a wedged card may come back when it is opened again
GAP_RATE = 1000
AHEAD_SECONDS = 30


class Capture:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        archive: Archive,
        has_room: Callable[[], bool],
        stagger: float,
    ) -> None:
        self._stagger = stagger
        self.source, self._settings, self._archive, self._has_room = (
            source,
            settings,
            archive,
            has_room,
        )
        self._schedule = Schedule(
            settings.schedule, settings.zone, settings.latitude, settings.longitude
        )
        self.tapes: deque[Tape] = deque()  # the feed takes each off once it has finished it
        self.stop, self._ended = threading.Event(), False
        self._tape: Tape | None = None
        self._accounted = uptime()  # audio or gaps cover all time up to here
        self._audio_until = -math.inf
        self._meter, self._problem = Meter(), "starting"

    def has_ended(self) -> bool:
        return self._ended

    def health(self) -> SourceHealth:
        behind = round(sum(tape.behind for tape in list(self.tapes)))
        name, tape = self.source.aru, self._tape
        if self._ended:
            expected = self._settings.once or self.stop.is_set()
            problem = "" if expected else "nothing is writing to the pipe"
            return SourceHealth(name, "ended", problem, behind_seconds=behind)
        if tape and tape.reason == GapReason.SCHEDULE:
            return SourceHealth(name, "scheduled off", behind_seconds=behind)
        if self._problem:
            return SourceHealth(name, "down", self._problem, behind_seconds=behind)
        return self._meter.health(name, behind)

    def run(self) -> None:
        pause = FIRST_PAUSE
        try:
            while not self.stop.is_set():
                began = uptime()
                try:
                    self._attempt()
                except (SourceError, OSError) as error:
                    if self.stop.is_set():
                        break
                    reason = getattr(error, "reason", GapReason.SOURCE_DOWN)
                    self._begin_gap(reason)
                    if reason != GapReason.SCHEDULE:
                        self._problem = str(error)
                        log.warning("%s is down: %s", self.source.aru, error)
                    pause = FIRST_PAUSE if uptime() - began > LONGEST_PAUSE else pause
                    quick = reason == GapReason.SCHEDULE or self.source.kind == "stdin"
                    self.stop.wait(FIRST_PAUSE if quick else pause)
                    pause = FIRST_PAUSE if quick else min(2 * pause, LONGEST_PAUSE)
                    self._extend_gap(uptime())
        except EOFError:
            log.info("standard input has ended")
        finally:
            self._extend_gap(uptime())
            self._replace_tape(None)
            self._ended = True

    def _attempt(self) -> None:
        if self.source.kind != "stdin":
            self._keep_to_schedule()
        with opened(self.source, self.stop) as pipe:
            while True:
                samples = pipe.read()
                if self._schedule.is_on(time.time()) or self.source.kind != "stdin":
                    self._record(pipe, samples)
                else:  # a pipe cannot be closed for the night, so its audio is thrown away
                    self._begin_gap(GapReason.SCHEDULE)
                    self._extend_gap(uptime())

    def _keep_to_schedule(self) -> None:
        if not self._schedule.is_on(time.time()):
            raise SourceError("it is scheduled off", GapReason.SCHEDULE)

    def _record(self, pipe: Pipe, samples: Samples) -> None:
        """One unbroken recording. It returns if samples prove to have been lost on the way."""
        # A stream may open with a burst of audio from before we connected.
        paced = self.source.kind != "stdin"
        earliest = self._audio_until if paced else self._accounted
        clock = SampleClock(pipe.rate, earliest, len(samples), uptime(), paced=paced)
        self._extend_gap(clock.at(0))
        tape = self._new_tape(pipe.rate, pipe.channels, clock.at(0))
        self._meter, self._problem = Meter(), ""
        log.info("%s is recording %d channels at %d Hz", self.source.aru, pipe.channels, pipe.rate)
        while True:
            tape.append(samples)
            unbroken = clock.observe(tape.end, uptime())
            tape.marks = clock.marks
            self._accounted = self._audio_until = clock.at(tape.end)
            self._meter.add(samples, pipe.rate)
            if not unbroken:
                return self._begin_gap(GapReason.SOURCE_DOWN)
            if self.source.kind == "mic" and self._meter.flat_seconds >= REOPEN_FLAT_SECONDS:
                raise SourceError("the signal was flat for ten minutes")
            if self.source.kind == "stdin" and not self._schedule.is_on(time.time()):
                return self._begin_gap(GapReason.SCHEDULE)
            self._keep_to_schedule()
            # Audio that runs ahead of the clock is coming from a file, and that can wait.
            while not paced and self._accounted > uptime() + 1 and tape.behind > AHEAD_SECONDS:
                if self.stop.wait(0.01):
                    break
            samples = pipe.read()

    def _begin_gap(self, reason: GapReason) -> None:
        if self._tape is None or self._tape.reason != reason:
            self._extend_gap(uptime())
            self._new_tape(GAP_RATE, 0, self._accounted, reason)

    def _extend_gap(self, until: float) -> None:
        if self._tape and self._tape.reason:
            self._tape.end = max(1, round((until - self._tape.marks[0][1]) * GAP_RATE))

    def _new_tape(
        self, rate: int, channels: int, start: float, reason: GapReason | None = None
    ) -> Tape:
        if self._tape and self._tape.reason and reason:
            start = self._accounted = self._tape.marks[0][1] + self._tape.end / GAP_RATE
        recording = Recording(
            secrets.token_hex(16),
            self.source.aru,
            rate,
            channels,
            frames=0,
            live=True,
            latitude=self._settings.latitude,
            longitude=self._settings.longitude,
        )
        tape = Tape(recording, self._archive, self._has_room, reason, self._stagger)
        tape.marks = ((0, start),)
        self._replace_tape(tape)
        return tape

    def _replace_tape(self, tape: Tape | None) -> None:
        if self._tape:
            self._tape.close()
        self._tape = tape
        if tape:
            self.tapes.append(tape)
