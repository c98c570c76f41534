"""Stretches of recordings, read in about one pass and without holding a whole file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.resample import Resampler

KEPT_SECONDS = 30  # behind the latest stretch, for one that overlaps it
SEEK_SECONDS = 120  # a shorter way is read through, as MP3 and Ogg must be decoded from the start
FILTER_REACH = 12  # samples at the lower rate
OPEN_FILES = 2  # a clip's own, and the one that lends it a background


def measure(path: Path) -> tuple[int, int]:
    """The rate and the true number of frames, which a compressed file only guesses at."""
    with AudioFile(path) as audio:
        near_end = max(0, audio.frames - audio.rate)
        if rest := sum(map(len, audio.blocks(near_end))):
            return audio.rate, near_end + rest
        return audio.rate, sum(map(len, audio.blocks()))


class Tape:
    """One file, as the mean of its channels."""

    def __init__(self, path: Path) -> None:
        self.audio = AudioFile(path)
        self._wind_to(0)

    def read(self, first: int, last: int, rate: int) -> Floats:
        """These samples of the whole recording resampled to `rate`; fewer if it ends first."""
        own = self.audio.rate
        resampler = Resampler(own, rate, first)
        beyond = last * own // rate + FILTER_REACH * (own // rate + 1)
        samples = resampler.push(self._frames(resampler.first_frame, beyond))
        return np.concatenate([samples, resampler.finish()])[: last - first]

    def _wind_to(self, frame: int) -> None:
        self._blocks: Iterator[Floats] = self.audio.blocks(frame)
        self._held, self._end = np.empty(0, np.float32), frame

    def _frames(self, first: int, last: int) -> Floats:
        keep = max(0, first - KEPT_SECONDS * self.audio.rate)
        if not self._end - len(self._held) <= first <= self._end + SEEK_SECONDS * self.audio.rate:
            self._wind_to(keep)
        parts = [self._held]
        while self._end < last and (block := next(self._blocks, None)) is not None:
            parts.append(block.mean(axis=1))
            self._end += len(block)
        held = np.concatenate(parts) if len(parts) > 1 else self._held
        origin = self._end - len(held)
        self._held = held[max(0, keep - origin) :]
        return held[first - origin : last - origin]


class Tapes:
    """Keeps the most recently used files open."""

    def __init__(self) -> None:
        self._open: dict[Path, Tape] = {}

    def read(self, path: Path, start: float, end: float, rate: int) -> Floats:
        self._open[path] = tape = self._open.pop(path, None) or Tape(path)
        if len(self._open) > OPEN_FILES:
            self._open.pop(next(iter(self._open))).audio.close()
        return tape.read(max(0, round(start * rate)), round(end * rate), rate)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._open:
            self._open.popitem()[1].audio.close()
