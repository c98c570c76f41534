"""Short excerpts for listening, as Ogg Opus."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.resample import resample

OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
COMPRESSION = 0.87  # libsndfile's scale; about 38 kbit/s
LOUDEST_GAIN = 100


def first_frames(blocks: Iterable[Floats], count: int) -> Floats:
    """The mean of the channels, or less of it than asked for if the audio ends."""
    parts = [np.empty(0, np.float32)]
    for block in blocks:
        parts.append(block[:count].mean(axis=1))
        count -= len(parts[-1])
        if count <= 0:
            break
    return np.concatenate(parts)


def excerpt(path: Path, start: int, stop: int) -> Floats:
    with AudioFile(path) as audio:
        return first_frames(audio.blocks(start), stop - start)


def encode_clip(samples: Floats, rate: int) -> bytes:
    """Raised to a level at which it can be heard, since field audio is mostly faint."""
    target = next((allowed for allowed in OPUS_RATES if allowed >= rate), OPUS_RATES[-1])
    samples = resample(samples - samples.mean(), rate, target)
    samples *= 0.7 / max(float(np.abs(samples).max()), 0.7 / LOUDEST_GAIN)
    soundfile.write(
        encoded := io.BytesIO(),
        samples,
        target,
        "OPUS",
        format="OGG",
        compression_level=COMPRESSION,
    )
    return encoded.getvalue()
