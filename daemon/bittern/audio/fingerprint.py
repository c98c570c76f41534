"""A file's first audio, as a digest."""

import hashlib

from bittern.audio.clips import first_frames
from bittern.audio.files import AudioFile

HEAD_FRAMES = 2**14
SILENT = "silent"


def head_digest(audio: AudioFile) -> str:
    """Part of every file's recording id, so it must never change."""
    head = first_frames(audio.blocks(), HEAD_FRAMES)
    if head.min() == head.max():
        return SILENT
    return hashlib.sha256(f"{audio.rate} ".encode() + head.tobytes()).hexdigest()[:16]
