"""The chunks of a WAV or RF64 file, whether or not its recorder lived to finish the header."""

import os
import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

_HEADER = struct.Struct("<4sI")
_CHUNK_ID = re.compile(rb"[A-Za-z_][\w ]{3}")
_KEPT = frozenset({b"fmt ", b"ds64", b"LIST", b"guan", b"wamd"})
_MAX_CHUNKS = 256
_MAX_KEPT_BYTES = 2**18
_SLACK_BYTES = 4096  # this little after the audio is padding or a stray tag
_SIZE_IN_DS64 = 0xFFFFFFFF
_PREALLOCATED_SIZE = 44  # what a BAR-LT declares until it closes the file


@dataclass
class Wave:
    leading: dict[bytes, bytes] = field(default_factory=dict)  # chunks before the audio
    trailing: dict[bytes, bytes] = field(default_factory=dict)
    offset: int = 0  # of the audio; 0 if there is none
    size: int = 0  # bytes of audio, never more than the file holds
    spare: int = 0  # bytes after those that the header does not account for


def read_wave(file: BinaryIO) -> Wave | None:
    """The file's layout and metadata, or None if it is not a WAV."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    magic = file.read(12)
    if magic[:4] not in (b"RIFF", b"RF64", b"BW64") or magic[8:] != b"WAVE":
        return None
    wave = Wave()
    data = _read_to_data(file, len(magic), wave.leading)
    if data is None:
        return wave
    wave.offset, declared = data
    if declared == _SIZE_IN_DS64 and b"ds64" in wave.leading:
        declared = int.from_bytes(wave.leading[b"ds64"][8:16], "little")
    wave.size = min(declared, end - wave.offset)
    after = _skip_padding(file, wave.offset + wave.size, wave.size)
    unclosed = declared in (0, _PREALLOCATED_SIZE)
    if _is_metadata(file, after, end):
        _read_to_data(file, after, wave.trailing)
    elif declared == 0:
        wave.size = end - wave.offset
    elif unclosed or end - after > _SLACK_BYTES:
        wave.spare = end - wave.offset - wave.size
    return wave


def _read_to_data(file: BinaryIO, at: int, chunks: dict[bytes, bytes]) -> tuple[int, int] | None:
    """Collect chunks up to the next `data`, and return its offset and declared size."""
    for _ in range(_MAX_CHUNKS):
        file.seek(at)
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            break
        name, size = _HEADER.unpack(header)
        at += _HEADER.size
        if name == b"data":
            return at, size
        if name in _KEPT and size <= _MAX_KEPT_BYTES:
            body = file.read(size)
            # Half a chunk could hold half a serial number. Of the lists, only INFO has text.
            if len(body) == size and (name != b"LIST" or body.startswith(b"INFO")):
                chunks.setdefault(name, body)
        at = _skip_padding(file, at + size, size)
    return None


def _skip_padding(file: BinaryIO, at: int, size: int) -> int:
    """An odd chunk should be padded by a byte, which some recorders leave out."""
    if size % 2 == 0:
        return at
    file.seek(at)
    return at if file.read(1).isalpha() else at + 1


def _is_metadata(file: BinaryIO, at: int, end: int) -> bool:
    file.seek(at)
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return False
    name, size = _HEADER.unpack(header)
    if name in _KEPT or name.lower().startswith(b"id3"):
        return True
    return bool(_CHUNK_ID.fullmatch(name)) and at + _HEADER.size + size <= end
