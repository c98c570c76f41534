"""Mel filters."""

import numpy as np

from bittern.arrays import Doubles, Floats


def mel_filters(rate: int, bins: int, mels: int, low: float, high: float) -> Floats:
    """A (bins, mels) matrix of unnormalised triangles, linear in HTK mel."""

    def mel(hz: Doubles) -> Doubles:
        return 1127 * np.log1p(hz / 700)

    lowest, highest = mel(np.array([low, high]))
    edges = np.linspace(lowest, highest, mels + 2)
    centres = mel(np.linspace(0, rate / 2, bins, dtype=np.float64))[:, None]
    rising = (centres - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - centres) / (edges[2:] - edges[1:-1])
    filters: Floats = np.maximum(0, np.minimum(rising, falling)).astype(np.float32)
    return filters
