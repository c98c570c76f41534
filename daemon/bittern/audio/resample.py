"""Streaming resampling equal to `scipy.signal.resample_poly` on the whole recording.

The filter is part of the model: a log-mel sees what it leaks into an empty band. This applies
the same taps as matrix products, which is several times faster.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bittern.arrays import Floats

OUTPUTS_PER_PRODUCT = 32


@dataclass(frozen=True)
class _Filter:
    """The taps for one period: `inputs` samples in, `outputs` out."""

    inputs: int
    outputs: int
    before: int  # input samples needed before the period's first
    reach: int  # and in all
    pieces: list[tuple[slice, slice, Floats]]  # which inputs give which outputs, and how


@lru_cache(maxsize=8)
def _design(up: int, down: int) -> _Filter:
    widest = max(up, down)
    half = 10 * widest
    taps = np.sinc(np.arange(-half, half + 1) / widest) * np.kaiser(2 * half + 1, 5.0)
    padded = np.pad((taps * up / taps.sum()).astype(np.float32), 1)
    # A period longer than one product's inputs lets BLAS read the rows in place.
    repeats = math.ceil((2 * half + OUTPUTS_PER_PRODUCT * down + 2 * up) / (up * down))
    outputs, before = up * repeats, half // up
    pieces = []
    for first in range(0, outputs, OUTPUTS_PER_PRODUCT):
        out = np.arange(first, min(first + OUTPUTS_PER_PRODUCT, outputs))
        low, high = -((half - first * down) // up), (int(out[-1]) * down + half) // up + 1
        positions = out * down + half - np.arange(low, high)[:, None] * up
        matrix = padded.take(positions + 1, mode="clip")
        pieces.append((slice(low + before, high + before), slice(first, first + len(out)), matrix))
    return _Filter(down * repeats, outputs, before, pieces[-1][0].stop, pieces)


class Resampler:
    """Gives the output from sample `start` on, when fed the input from `first_frame` on."""

    def __init__(self, source_rate: int, target_rate: int, start: int = 0) -> None:
        common = math.gcd(source_rate, target_rate)
        self._up, self._down = target_rate // common, source_rate // common
        self._filter = None if source_rate == target_rate else _design(self._up, self._down)
        self._next, self._unwanted, needed = start, 0, start
        if self._filter:
            period, self._unwanted = divmod(start, self._filter.outputs)
            needed = period * self._filter.inputs - self._filter.before
        self.first_frame = self._frames = max(0, needed)
        self._held = np.zeros(max(0, -needed), np.float32)

    def frames_for(self, end: int) -> int:
        """How much input it takes to give the output up to `end`."""
        if design := self._filter:
            return (end - 1) // design.outputs * design.inputs + design.reach - design.before
        return end

    def push(self, samples: Floats) -> Floats:
        self._frames += len(samples)
        return self._convert(samples)

    def finish(self) -> Floats:
        remaining = max(0, -(-self._frames * self._up // self._down) - self._next)
        padding = self._filter.reach + self._filter.inputs if self._filter else 0
        return self._convert(np.zeros(padding, np.float32))[:remaining]

    def _convert(self, samples: Floats) -> Floats:
        if self._filter:
            samples = self._periods(self._filter, np.concatenate([self._held, samples]))
        wanted = samples[self._unwanted :]
        self._unwanted -= len(samples) - len(wanted)
        self._next += len(wanted)
        return wanted

    def _periods(self, design: _Filter, held: Floats) -> Floats:
        count = max(0, (len(held) - design.reach) // design.inputs + 1)
        out = np.empty((count, design.outputs), np.float32)
        if count:
            rows = sliding_window_view(held, design.reach)[:: design.inputs]
            for inputs, outputs, matrix in design.pieces:
                np.matmul(rows[:, inputs], matrix, out=out[:, outputs])
        self._held = held[count * design.inputs :]
        return out.ravel()


def resample(samples: Floats, source_rate: int, target_rate: int) -> Floats:
    resampler = Resampler(source_rate, target_rate)
    return np.concatenate([resampler.push(samples), resampler.finish()])
