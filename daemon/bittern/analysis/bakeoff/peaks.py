"""Where the sound is in a long file that has one label: appendix B of the Perch 2.0 paper."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from bittern.analysis.bakeoff.spans import Span
from bittern.arrays import Doubles, Floats
from bittern.encoders.mel import mel_filters

RATE, WINDOW, HOP = 32_000, 2560, 320  # 80 ms every 10 ms
FRAMES_PER_SECOND = RATE // HOP
MELS, FLOOR = 128, 0.01
SPAN_SECONDS, MOST_PEAKS = 6.0, 5
WIDTHS = np.linspace(0.5, 2, 10) * FRAMES_PER_SECOND
AROUND_PEAK = 30  # frames on each side
BLOCK_SECONDS = 10
NOISE_FRAMES = 600  # SciPy's default grows with the file, which makes its time quadratic


def peak_spans(read: Callable[[float, float], Floats], seconds: float) -> list[Span]:
    """Up to five spans of 6 s, strongest first. `read` gives audio at RATE between two times."""
    strength = _denoised(_log_mel(read, max(seconds, SPAN_SECONDS))).sum(axis=1, dtype=np.float64)
    latest = max(0.0, seconds - SPAN_SECONDS)
    times = (frame / FRAMES_PER_SECOND + WINDOW / RATE / 2 for frame in _peaks(strength))
    starts = [min(max(0.0, time - SPAN_SECONDS / 2), latest) for time in times] or [0.0]
    return [(start, min(start + SPAN_SECONDS, seconds)) for start in starts]


def _log_mel(read: Callable[[float, float], Floats], seconds: float) -> Floats:
    window = signal.get_window("hann", WINDOW).astype(np.float32)
    filters = mel_filters(RATE, WINDOW // 2 + 1, MELS, 60, RATE / 2) / window.sum()
    blocks, loudest = [], 0.0
    for start in range(0, math.ceil(seconds), BLOCK_SECONDS):
        length = math.ceil(min(BLOCK_SECONDS, seconds - start) * FRAMES_PER_SECOND) * HOP + WINDOW
        audio = read(start, start + BLOCK_SECONDS + WINDOW / RATE)[:length]
        loudest = max(loudest, float(np.abs(audio).max(initial=0)))
        frames = sliding_window_view(np.pad(audio, (0, length - len(audio))), WINDOW)[:-1:HOP]
        blocks.append(np.abs(fft.rfft(frames * window)) @ filters)
    # Scaled to full level, or a quiet field recording would lie wholly under the floor.
    mel: Floats = np.concatenate(blocks) / np.float32(loudest or 1)
    np.log(np.maximum(mel, FLOOR, out=mel), out=mel)
    mel *= 0.1
    return mel


def _denoised(mel: Floats) -> Floats:
    for band in mel.T:
        values = band.astype(np.float64)
        quiet = values[values <= max(values.mean() + 1.5 * values.std(), values.min())]
        band[:] = np.where(values > quiet.mean() + 0.75 * quiet.std(), values - quiet.mean(), 0)
    return mel


def _peaks(strength: Doubles) -> list[int]:
    if not strength.any():
        return []
    noise = min(math.ceil(len(strength) / 20), NOISE_FRAMES)
    with np.errstate(divide="ignore", invalid="ignore"):
        frames = signal.find_peaks_cwt(strength, WIDTHS, window_size=noise).tolist()
    totals = {at: strength[max(0, at - AROUND_PEAK) : at + AROUND_PEAK].sum() for at in frames}
    least = 1.5 * strength.mean()
    strong = [frame for frame, total in totals.items() if total >= least]
    return sorted(strong, key=lambda frame: -totals[frame])[:MOST_PEAKS]
