"""A file's first audio, as a digest."""

import hashlib
from collections.abc import Iterable

import numpy as np

from bittern.arrays import Floats
from bittern.audio.files import AudioFile

HEAD_FRAMES = 2**14
SILENT = "silent"


def first_frames(blocks: Iterable[Floats], count: int) -> Floats:
    """The mean of the channels, or less of it than asked for if the audio ends."""
    parts = [np.empty(0, np.float32)]
    for block in blocks:
        parts.append(block[:count].mean(axis=1))
        count -= len(parts[-1])
        if count <= 0:
            break
    return np.concatenate(parts)


def head_digest(audio: AudioFile) -> str:
    """Part of every file's recording id, so it must never change."""
    head = first_frames(audio.blocks(), HEAD_FRAMES)
    if head.min() == head.max():
        return SILENT
    return hashlib.sha256(f"{audio.rate} ".encode() + head.tobytes()).hexdigest()[:16]
