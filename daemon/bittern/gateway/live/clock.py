"""Time for live audio: counted in samples, pinned to the time since boot, and only then to UTC.

A step of the system clock therefore moves whole recordings, and can neither repeat nor reorder
a window.
"""

import ctypes
import math
import sys
import time
import uuid
from collections import deque
from dataclasses import dataclass
from pathlib import Path

SETTLING_SECONDS, PERIOD_SECONDS = 3.0, 10.0
TOLERANCE = 0.1
SLIP_SECONDS = 1.0  # more than drift can explain, so samples have been lost
LATE_PERIODS = 30
MOST_MARKS = 100  # all are sent again with each new one
STEP_SECONDS = 0.25
TIME_ERROR = 5  # adjtimex's answer for a clock that nothing disciplines


def uptime() -> float:
    """Unlike `time.monotonic`, it goes on through a suspend."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def boot_id() -> str:
    known = Path("/proc/sys/kernel/random/boot_id")
    return known.read_text().strip() if known.exists() else uuid.uuid4().hex


@dataclass(frozen=True)
class WallClock:
    offset: float  # UTC less uptime
    synchronised: bool

    @classmethod
    def read(cls, last: "WallClock | None" = None) -> "WallClock":
        offset = time.time() - uptime()
        steady = last is not None and abs(offset - last.offset) < STEP_SECONDS
        return cls(last.offset if last and steady else offset, _is_synchronised())


def _is_synchronised() -> bool:
    if sys.platform != "linux":
        return False
    return 0 <= int(ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))) < TIME_ERROR


class SampleClock:
    """Marks of (frame, uptime). Audio only ever arrives late, so the earliest arrival is truest."""

    def __init__(
        self, rate: int, not_before: float, frames: int, now: float, *, paced: bool = True
    ) -> None:
        """A pipe is not `paced`: it may deliver a whole file at once, which keeps to its count."""
        self._rate, self._not_before, self._began, self._paced = rate, not_before, now, paced
        self.marks: tuple[tuple[int, float], ...] = ((0, max(not_before, now - frames / rate)),)
        self._period_ends, self._best = now + PERIOD_SECONDS, (math.inf, 0)
        self._periods: deque[tuple[float, int]] = deque(maxlen=LATE_PERIODS)  # each one's best

    def at(self, frame: int) -> float:
        last_frame, last_time = self.marks[-1]
        return last_time + (frame - last_frame) / self._rate

    def observe(self, frames: int, now: float) -> bool:
        """`frames` had arrived by `now`. False if the recording cannot go on as one."""
        lateness = now - self.at(frames)
        if now - self._began < SETTLING_SECONDS and lateness < -TOLERANCE / 10:
            self.marks = ((0, max(self._not_before, now - frames / self._rate)),)
            return True
        self._best = min(self._best, (lateness, frames))
        if now < self._period_ends:
            return True
        self._periods.append(self._best)
        self._period_ends, self._best = now + PERIOD_SECONDS, (math.inf, 0)
        if len(self._periods) > 1 and min(self._periods[-1], self._periods[-2])[0] > SLIP_SECONDS:
            return False
        # Early audio proves the clock wrong. Late audio may be a slow link, so it must persist.
        lateness, frame = min(self._periods)
        is_early = lateness < -TOLERANCE and (self._paced or lateness > -SLIP_SECONDS)
        is_late = lateness > TOLERANCE and len(self._periods) == LATE_PERIODS
        if is_early or is_late:
            frame = frames if is_early else frame
            stretch = (frame - self.marks[-1][0]) / self._rate
            if stretch > 0:  # never so much at once that time would run backwards
                self._mark(frame, self.at(frame) + max(lateness, -stretch / 2))
            self._periods.clear()
        return len(self.marks) < MOST_MARKS

    def _mark(self, frame: int, when: float) -> None:
        marks = self.marks
        if len(marks) > 1:  # a steady drift needs only its two ends
            (first, began), (middle, passed) = marks[-2:]
            on_line = began + (when - began) * (middle - first) / (frame - first)
            marks = marks[:-1] if abs(on_line - passed) < TOLERANCE / 4 else marks
        self.marks = (*marks, (frame, when))
