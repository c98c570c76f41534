"""Sliding windows over one channel of one recording, however its audio is cut into blocks."""

from collections.abc import Iterator

import numpy as np

from bittern.arrays import Floats
from bittern.audio.conditioning import Window, context_samples
from bittern.audio.resample import Resampler
from bittern.records import Space


class Cutter:
    """Cuts the windows that start at or after `resume`, when fed audio from `first_frame` on."""

    def __init__(self, space: Space, hop: int, source_rate: int, resume: int = 0) -> None:
        self._length, self._hop, self._resume = space.window, hop, resume
        self._before, self._after = context_samples(space.preprocessing, space.rate)
        self._next = -(-resume // hop) * hop
        self._origin = max(0, resume - self._before)
        self._held = np.empty(0, np.float32)
        self._resampler = Resampler(source_rate, space.rate, self._origin)
        self.first_frame = self._resampler.first_frame

    @property
    def frames_needed(self) -> int:
        """The frame up to which it must be fed to cut the next window."""
        return self._resampler.frames_for(self._next + self._length + self._after)

    def push(self, samples: Floats) -> Iterator[Window]:
        end = self._hold(self._resampler.push(samples))
        yield from self._on_grid(end - self._after)

    def finish(self) -> Iterator[Window]:
        end = self._hold(self._resampler.finish())
        yield from self._on_grid(end)
        last = max(0, end - self._length)
        if last >= self._resume and (last % self._hop or 0 < end < self._length):
            yield self._window(last)

    def _hold(self, samples: Floats) -> int:
        end = self._origin + len(self._held)
        # Should the recording end here, its last window reaches back this far.
        keep = max(self._origin, min(self._next, end - self._length) - self._before)
        self._held = np.concatenate([self._held[keep - self._origin :], samples])
        self._origin = keep
        return end + len(samples)

    def _on_grid(self, end: int) -> Iterator[Window]:
        while self._next + self._length <= end:
            self._next += self._hop
            yield self._window(self._next - self._hop)

    def _window(self, start: int) -> Window:
        first = start - self._origin
        context = self._held[max(0, first - self._before) : first + self._length + self._after]
        return Window(start, self._held[first : first + self._length], context)
