"""Which recording a file is: by its ARU, its start as written and its first audio."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.recorders import Origin
from bittern.errors import BadAudioError
from bittern.records import Recording
from bittern.text import printable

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


def head_of(path: Path) -> str | None:
    try:
        with AudioFile(path) as audio:
            return head_digest(audio)
    except (BadAudioError, OSError):
        return None


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def recording_of(path: Path, audio: AudioFile, origin: Origin, gateway: str) -> Recording:
    head = head_digest(audio)
    aru = origin.aru if origin.serial else f"{gateway}/{origin.aru}"
    # With neither a time nor a sound, only the name tells one hour from the next.
    start = origin.written or (printable(Path(path.name)) if head == SILENT else "")
    return Recording(
        digest(aru, start, head),
        origin.aru,
        audio.rate,
        audio.channels,
        audio.frames,
        serial=origin.serial,
        path=printable(path),
        head=head,
        anchors=((0, origin.start.timestamp()),) if origin.start else (),
        time_source=origin.time_source,
        wall_clock=origin.wall_clock,
        latitude=origin.latitude,
        longitude=origin.longitude,
    )
