"""Coarse band levels, and how far a window stands above its recorder's noise floor."""

from collections import deque
from functools import cache

import numpy as np
import scipy.fft

from bittern.arrays import Floats
from bittern.records import BANDS

BAND_EDGES = 62.5 * 2 ** (np.arange(BANDS + 1) / 2)  # half octaves up to 16 kHz
SILENT_DB = -127.5
FRAME_SECONDS, SMOOTHED_FRAMES = 0.064, 3
FLOOR_SECONDS = 60.0  # longer than a howl, shorter than a change in the weather
ACTIVE_DB = 3.0


@cache
def _analysis(rate: int) -> tuple[Floats, Floats, Floats]:
    """The taper, the (bins, bands) sums that give power re full scale, and each band's margin."""
    frame = round(FRAME_SECONDS * rate)
    taper = np.hanning(frame).astype(np.float32)
    band_of_bin = np.searchsorted(BAND_EDGES, scipy.fft.rfftfreq(frame, 1 / rate), "right") - 1
    members = band_of_bin[:, None] == np.arange(BANDS)
    sums = members * (2 / (frame * np.square(taper).sum()))
    # Steady noise also has loud and soft moments, the more so the fewer bins a band has.
    margin = 32 / np.sqrt(np.maximum(members.sum(axis=0), 1) * SMOOTHED_FRAMES)
    return taper, sums.astype(np.float32), margin.astype(np.float32)


def _decibels(power: Floats) -> Floats:
    levels: Floats = 10 * np.log10(np.maximum(power, np.float32(10 ** (SILENT_DB / 10))))
    return levels


class NoiseFloor:
    """One recorder's background: in each band, the softest that it has been lately."""

    def __init__(self, rate: int, hop_seconds: float) -> None:
        self._rate = rate
        self._recent: deque[Floats] = deque(maxlen=max(2, round(FLOOR_SECONDS / hop_seconds)))

    def measure(self, samples: Floats) -> tuple[Floats, float]:
        """The next window's band levels in dBFS, and its activity in dB."""
        taper, sums, margin = _analysis(self._rate)
        if len(samples) < len(taper):
            samples = np.resize(samples, len(taper))
        frames = samples[: len(samples) // len(taper) * len(taper)].reshape(-1, len(taper))
        power = np.square(np.abs(scipy.fft.rfft(frames * taper))) @ sums
        levels = _decibels(power.mean(axis=0))
        power = power[power.any(axis=1)]  # digital silence is no recorder's background
        if not len(power):
            return levels, 0.0
        span = min(SMOOTHED_FRAMES, len(power))
        count = len(power) - span + 1
        moments = np.sort(sum(power[n : n + count] for n in range(span)) / span, axis=0)
        self._recent.append(_decibels(moments[count // 4]))
        excess = _decibels(moments[-1]) - np.min(self._recent, axis=0) - margin
        return levels, max(0.0, float(excess.max()))
