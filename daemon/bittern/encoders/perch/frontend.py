"""Perch's log-mel spectrogram, by FFT. The published graph frames audio with a convolution."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from bittern.arrays import Floats
from bittern.encoders.mel import mel_filters

RATE, SAMPLES = 32_000, 160_000
FRAME, STEP, FFT = 640, 320, 1024
FRAMES, BINS, MELS = 500, 513, 128
MELS_PER_PRODUCT = 16


def mel_matrix() -> Floats:
    return mel_filters(RATE, BINS, MELS, 60, 16_000)


class Frontend:
    """Maps (n, 160000) audio to (n, 128, 500): mels first, so that time is the inner axis."""

    def __init__(self, mel: Floats) -> None:
        taper = np.hanning(FRAME)
        self._taper = (taper / taper.sum()).astype(np.float32)
        # The matrix is banded, so a few narrow products do an eighth of the work of one.
        self._bands = []
        for first in range(0, MELS, MELS_PER_PRODUCT):
            mels = slice(first, first + MELS_PER_PRODUCT)
            used = np.flatnonzero(mel[:, mels].any(axis=1))
            bins = slice(used[0], used[-1] + 1)
            self._bands.append((mels, bins, mel[bins, mels].T.copy()))

    def __call__(self, windows: Floats) -> Floats:
        spectrograms = np.empty((len(windows), MELS, FRAMES), np.float32)
        padded = np.zeros(SAMPLES + STEP, np.float32)
        frames = sliding_window_view(padded, FRAME)[::STEP]
        tapered = np.zeros((FRAMES, FFT), np.float32)
        for window, spectrogram in zip(windows, spectrograms, strict=True):
            padded[STEP // 2 : -STEP // 2] = window
            np.multiply(frames, self._taper, out=tapered[:, :FRAME])
            magnitude = np.abs(scipy.fft.rfft(tapered))
            for mels, bins, filters in self._bands:
                np.matmul(filters, magnitude[:, bins].T, out=spectrogram[mels])
        np.log(np.maximum(spectrograms, 1e-5, out=spectrograms), out=spectrograms)
        spectrograms *= 0.1
        return spectrograms
