"""Kaldi's log-mel filterbank, as BEATs and EAT were trained on. Their graphs normalise it."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from bittern.arrays import Doubles, Floats
from bittern.encoders.mel import mel_filters

RATE, FRAME, HOP, FFT, MELS = 16_000, 400, 160, 512, 128
PRE_EMPHASIS = 0.97
HANN = np.hanning(FRAME)
POVEY = HANN**0.85
FILTERS = mel_filters(RATE, FFT // 2 + 1, MELS, 20, RATE / 2)


def frame_count(samples: int) -> int:
    return max(0, (samples - FRAME) // HOP + 1)


def fbank(audio: Floats, taper: Doubles) -> Floats:
    """(..., samples) to (..., frames, MELS)."""
    frames = sliding_window_view(audio.astype(np.float64), FRAME, axis=-1)[..., ::HOP, :]
    frames = frames - frames.mean(axis=-1, keepdims=True)
    frames -= PRE_EMPHASIS * np.concatenate([frames[..., :1], frames[..., :-1]], axis=-1)
    power = np.square(np.abs(scipy.fft.rfft(frames * taper, FFT))).astype(np.float32)
    mel: Floats = np.log(np.maximum(power @ FILTERS, np.finfo(np.float32).eps))
    return mel


def beats_fbank(windows: Floats) -> Floats:
    return fbank(windows * 32768, POVEY)


def eat_fbank(windows: Floats) -> Floats:
    """EAT pads a short clip's filterbank, not its audio, so a window's padding is taken off."""
    padded = np.zeros((len(windows), frame_count(windows.shape[1]), MELS), np.float32)
    for window, out in zip(windows, padded, strict=True):
        sounding = np.flatnonzero(window)
        audio = window[sounding[0] : sounding[-1] + 1] if len(sounding) else window
        frames = fbank(np.pad(audio, (0, max(0, FRAME - len(audio)))), HANN)
        out[: len(frames)] = frames
    return padded


FRONTENDS = {"beats": beats_fbank, "eat": eat_fbank}
