"""Dynamic background subtraction (DBS): which 1.5 s stands for each clip's background."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

import numpy as np

from bittern.analysis.bakeoff.dataset import Clip, Source
from bittern.analysis.bakeoff.spans import TOUCHING, overlaps
from bittern.analysis.bakeoff.tape import Tapes

SECONDS = 1.5
CLIPPED_PEAK = 0.989
SILENT_RMS = 10 ** (-75 / 20)
MOST_TRIES = 200  # in one recording, for one clip


class Gate(StrEnum):
    PASSED = "passed"
    NO_CONTEXT = "insufficient context"
    OVERLAP = "overlap"
    CLIPPED = "clipped"
    SILENT = "silent"


@dataclass(frozen=True)
class Stretch:
    source: Source
    start: float


@dataclass(frozen=True)
class Context:
    gate: Gate  # of the 1.5 s just before the clip
    background: Stretch | None


def find_contexts(clips: list[Clip], tapes: Tapes, *, borrow: bool) -> dict[Clip, Context]:
    """With `borrow`, a clip that fails a gate takes the nearest clean background there is."""
    search, contexts = _Search(clips, tapes), {}
    for clip in clips:
        own = Stretch(clip.source, clip.start - SECONDS)
        gate = search.gate(own)
        background = own if gate == Gate.PASSED else search.nearest(clip) if borrow else None
        contexts[clip] = Context(gate, background)
    return contexts


class _Search:
    def __init__(self, clips: list[Clip], tapes: Tapes) -> None:
        self._tapes = tapes
        self._gates: dict[Stretch, Gate] = {}
        self._unmarked = {source: _unmarked(source) for source in {c.source: 0 for c in clips}}
        self._lenders: dict[str | None, dict[Source, None]] = defaultdict(dict)
        for clip in clips:
            if clip.aru and self._unmarked[clip.source]:
                self._lenders[clip.aru][clip.source] = None

    def gate(self, stretch: Stretch) -> Gate:
        source, start = stretch.source, stretch.start
        if start < -TOUCHING:
            return Gate.NO_CONTEXT
        if overlaps(source.marked, start, start + SECONDS):
            return Gate.OVERLAP
        if stretch not in self._gates:
            audio = self._tapes.read(source.path, start, start + SECONDS, source.rate)
            clipped, silent = np.abs(audio).max() >= CLIPPED_PEAK, audio.std() < SILENT_RMS
            self._gates[stretch] = (
                Gate.CLIPPED if clipped else Gate.SILENT if silent else Gate.PASSED
            )
        return self._gates[stretch]

    def nearest(self, clip: Clip) -> Stretch | None:
        middle = (clip.start + clip.end - SECONDS) / 2
        if own := self._clean(clip.source, middle):
            return own
        lenders = self._lenders[clip.aru]
        times = {source: _time_in(source, clip.source, middle) for source in lenders}
        for source in sorted(times, key=lambda s: max(-times[s], times[s] - s.seconds)):
            if lent := self._clean(source, times[source]):
                return lent
            del lenders[source]
        return None

    def _clean(self, source: Source, near: float) -> Stretch | None:
        stretches = (Stretch(source, start) for start in _outwards(self._unmarked[source], near))
        return next((s for s in islice(stretches, MOST_TRIES) if self.gate(s) == Gate.PASSED), None)


def _unmarked(source: Source) -> list[float]:
    """The starts of stretches that tile the gaps between annotations, back from each gap's end."""
    starts: list[float] = []
    free = 0.0
    for start, end in [*source.marked, (source.seconds, source.seconds)]:
        stop = min(start, source.seconds)
        starts += [stop - SECONDS * n for n in range(int((stop - free) / SECONDS), 0, -1)]
        free = end
    return starts


def _outwards(starts: list[float], near: float) -> Iterator[float]:
    split = bisect_right(starts, near)
    sides = (map(starts.__getitem__, r) for r in (range(split)[::-1], range(split, len(starts))))
    return iter(heapq.merge(*sides, key=lambda start: abs(start - near)))


def _time_in(other: Source, source: Source, seconds: float) -> float:
    """A moment of one recording, in seconds from the start of another."""
    if source.start and other.start:
        return (source.start - other.start).total_seconds() + seconds
    return math.inf if other.path < source.path else -math.inf
