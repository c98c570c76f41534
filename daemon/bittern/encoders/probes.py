"""Fixed, varied sounds on which every variant is compared with the untouched model."""

import numpy as np
import scipy.fft

from bittern.arrays import Doubles, Floats

COUNT = 32
GATE_SEED, CALIBRATION_SEED = 1, 2


def probe_audio(rate: int, samples: int, seed: int = GATE_SEED, count: int = COUNT) -> Floats:
    # Bundles carry these sounds' vectors, and only RandomState's stream is frozen for good.
    random = np.random.RandomState(seed)
    time = np.arange(samples, dtype=np.float64) / rate
    voices = (_whistle, _howl, _trill, _knocks)
    probes = np.zeros((count, samples), np.float32)
    for index in range(1, count):  # the first is silence
        sound = _noise(random, samples) * 10 ** random.uniform(-3.3, -1.5)
        for voice in range(index % 3):
            call = voices[(index + voice) % len(voices)](random, time, rate)
            sound += call * 10 ** random.uniform(-2.3, -0.5)
        if index % 5 == 0:  # as from a recorder with a lower rate
            spectrum = scipy.fft.rfft(sound)
            spectrum[len(spectrum) // 2 :] *= 1e-3
            sound = scipy.fft.irfft(spectrum, samples)
        if index % 11 == 0:  # a short clip, padded
            sound[: samples // 3] = sound[-samples // 3 :] = 0
        probes[index] = np.clip(sound * (30 if index % 13 == 0 else 1), -1, 1)
    return probes


def _noise(random: np.random.RandomState, samples: int) -> Doubles:
    return coloured_noise(random, samples, random.uniform(0, 1.2))


def coloured_noise(random: np.random.RandomState, samples: int, redness: float) -> Doubles:
    spectrum = scipy.fft.rfft(random.standard_normal(samples))
    spectrum /= (np.linspace(0, 1, len(spectrum)) + 0.003) ** redness
    noise: Doubles = scipy.fft.irfft(spectrum, samples)
    noise /= noise.std()
    return noise


def tone(pitch: Doubles, rate: int, harmonics: int) -> Doubles:
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    tone: Doubles = np.sum([np.sin(n * phase) / n**2 for n in range(1, harmonics + 1)], axis=0)
    return tone


def _whistle(random: np.random.RandomState, time: Doubles, rate: int) -> Doubles:
    beat = time * random.uniform(1, 5) % 1
    pitch = random.uniform(1500, 5000) * (1 + random.uniform(-0.5, 0.5) * beat)
    return tone(pitch, rate, 1) * np.maximum(0, np.sin(2 * np.pi * beat))


def _howl(random: np.random.RandomState, time: Doubles, rate: int) -> Doubles:
    swell = np.sin(np.pi * time / time[-1])
    pitch = random.uniform(150, 700) * (1 + 0.2 * swell + 0.02 * np.sin(30 * time))
    howl: Doubles = tone(pitch, rate, 6) * swell
    return howl


def _trill(random: np.random.RandomState, time: Doubles, rate: int) -> Doubles:
    pulse = np.sin(np.pi * time * random.uniform(10, 60)) ** 4
    trill: Doubles = tone(random.uniform(800, 3500) * (1 + 0.1 * pulse), rate, 2) * pulse
    return trill


def _knocks(random: np.random.RandomState, time: Doubles, rate: int) -> Doubles:
    decay = np.exp(-(time * random.uniform(2, 12) % 1) * random.uniform(8, 40))
    knocks: Doubles = _noise(random, len(time)) * decay
    return knocks
