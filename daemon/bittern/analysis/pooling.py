"""From the vectors of a sound's windows to one vector."""

from collections.abc import Sequence

import numpy as np

from bittern.arrays import Floats

BAND_ORDER = 4
HIGHEST_EDGE = 0.999  # of the Nyquist frequency, which a digital filter's edge must stay below


def mean(vectors: Floats, weights: Floats | None = None) -> Floats:
    """Weights that are all zero count as equal."""
    usable = weights if weights is not None and weights.any() else None
    return np.asarray(np.average(vectors, axis=0, weights=usable), np.float32)


def mean_std(vectors: Floats) -> Floats:
    return np.concatenate([mean(vectors), vectors.std(axis=0)])


def band_energies(windows: Floats, rate: int, low: float, high: float) -> Floats | None:
    """Each window's RMS within a band, or None if audio at this rate has no such band."""
    from scipy import signal

    high = min(high, HIGHEST_EDGE * rate / 2)
    if high <= max(low, 0):
        return None
    edges, kind = ((low, high), "bandpass") if low > 0 else (high, "lowpass")
    sections = signal.butter(BAND_ORDER, edges, kind, fs=rate, output="sos")
    passed = signal.sosfilt(sections, windows, axis=1)
    return np.asarray(np.sqrt(np.square(passed).mean(axis=1)), np.float32)


def centred_by(vectors: Floats, groups: Sequence[object]) -> Floats:
    """Each vector less the mean of its group, such as its ARU."""
    members: dict[object, list[int]] = {}
    for row, group in enumerate(groups):
        members.setdefault(group, []).append(row)
    centred = vectors.copy()
    for rows in members.values():
        centred[rows] -= vectors[rows].mean(axis=0)
    return centred
