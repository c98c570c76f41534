"""What is done to a window's level before an encoder sees it."""

from dataclasses import dataclass

import numpy as np

from bittern.arrays import Floats

PEAK = 0.25
TARGET_LUFS, MAX_GAIN_DB = -23.0, 40.0
LUFS_BEFORE, LUFS_AFTER = 2.0, 1.0  # seconds of context
LUFS_BLOCK = 0.4  # the least audio that has a loudness


@dataclass(frozen=True)
class Window:
    """One encoder input, at the encoder's rate."""

    start: int
    samples: Floats  # shorter than the encoder's window only if the whole recording is
    context: Floats  # the same, with what surrounds it


def context_samples(preprocessing: str, rate: int) -> tuple[int, int]:
    """How much audio conditioning needs before and after a window."""
    if preprocessing == "lufs":
        return round(LUFS_BEFORE * rate), round(LUFS_AFTER * rate)
    return 0, 0


def condition(window: Window, preprocessing: str, rate: int, length: int) -> Floats:
    samples = centred_in(window.samples, length)
    if preprocessing == "peak":
        samples = samples - samples.mean()
        peak = max(samples.max(), -samples.min())
        samples *= PEAK / peak if peak > np.finfo(np.float32).smallest_normal else 0
    elif preprocessing == "lufs":
        gain = np.clip(TARGET_LUFS - loudness(window.context, rate), -MAX_GAIN_DB, MAX_GAIN_DB)
        samples = samples * np.float32(10 ** (gain / 20))
    return samples


def centred_in(samples: Floats, length: int) -> Floats:
    missing = length - len(samples)
    return np.pad(samples, (missing // 2, missing - missing // 2)) if missing > 0 else samples


def loudness(samples: Floats, rate: int) -> float:
    """Integrated loudness in LUFS; minus infinity below the standard's gate of -70."""
    import pyloudnorm  # brings scipy.signal, 50 MB that other encoders do without

    padded = centred_in(samples, int(LUFS_BLOCK * rate) + 1)
    return float(pyloudnorm.Meter(rate).integrated_loudness(padded))
