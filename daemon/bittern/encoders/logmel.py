"""The baseline: statistics of a log-mel spectrogram. No download, and nothing learnt."""

import numpy as np

from bittern.arrays import Floats
from bittern.encoders.perch.frontend import MELS, Frontend, mel_matrix
from bittern.encoders.runtimes import Runner

DIMENSIONS = 3 * MELS
VERSION = "logmel-1"  # stands for the weights: change it with any change to the vectors


def logmel_runner() -> Runner:
    frontend = Frontend(mel_matrix())

    def run(windows: Floats) -> list[Floats]:
        spectrograms = frontend(windows)
        mean = spectrograms.mean(axis=2)
        shape = mean - mean.mean(axis=1, keepdims=True)
        # The offset gives silence a direction, without which its cosine to anything is undefined.
        spread = spectrograms.std(axis=2) + np.float32(1e-3)
        return [np.hstack([shape, spread, spectrograms.max(axis=2) - mean])]

    return run
