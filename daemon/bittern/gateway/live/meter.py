"""Whether a live signal looks like a working microphone's."""

import math

import numpy as np

from bittern.gateway.live.archive import Samples
from bittern.link.messages import SourceHealth

METER_SECONDS, METER_STEP = 5, 7  # a level needs only some of the samples
CLIPPED_SHARE = 0.005


class Meter:
    """The level of the last few seconds, and whether they were flat or clipped."""

    def __init__(self) -> None:
        self.level_db: float | None = None
        self.clipping, self.flat_seconds = False, 0
        self._blocks: list[Samples] = []
        self._frames = 0

    def add(self, samples: Samples, rate: int) -> None:
        self._blocks.append(samples)
        self._frames += len(samples)
        if self._frames >= METER_SECONDS * rate:
            channels = (
                np.concatenate(self._blocks)[::METER_STEP].T.astype(np.float32, order="C") / 32768
            )
            self._blocks, self._frames = [], 0
            self.level_db = round(20 * math.log10(max(channels.std(axis=1).max(), 1e-6)), 1)
            self.clipping = bool((np.abs(channels) > 0.999).mean(axis=1).max() > CLIPPED_SHARE)
            is_flat = np.ptp(channels, axis=1).max() <= 2 / 32768
            self.flat_seconds = self.flat_seconds + METER_SECONDS if is_flat else 0

    def health(self, name: str, behind: float = 0) -> SourceHealth:
        if self.flat_seconds:
            return SourceHealth(name, "flat", "the signal never changes", self.level_db, behind)
        if self.clipping:
            return SourceHealth(name, "clipping", "the gain is too high", self.level_db, behind)
        return SourceHealth(name, "up", "", self.level_db, behind)
