"""Short excerpts for listening, as Ogg Opus."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import first_frames, head_digest
from bittern.audio.resample import resample
from bittern.errors import BadAudioError

OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
COMPRESSION = 0.87  # libsndfile's scale; about 38 kbit/s
LOUDEST_GAIN = 100


def excerpt(copies: Iterable[Path], head: str, start: int, stop: int) -> Floats:
    """From whichever of these files begins with the audio that `head` is the digest of.

    A name is not enough: recorders on one schedule give their files the same ones.
    """
    found = [np.empty(0, np.float32)]
    for path in copies:
        with suppress(OSError, BadAudioError), AudioFile(path) as audio:
            if head_digest(audio) == head:
                found.append(first_frames(audio.blocks(start), stop - start))
    return max(found, key=len)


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
