"""Checksums of a file's bytes, which tell a copy that has grown from one that differs."""

import os
import zlib
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from bittern.audio.pcm import length_without_zeros

HEADER_BYTES = 4096  # kept apart, since a writer mends the lengths there when it closes the file
CHUNK = 1 << 20


class Change(Enum):
    NONE = auto()
    GROWN = auto()
    PARTIAL = auto()  # the beginning of what is known
    DIFFERENT = auto()


class Content(Struct, frozen=True, array_like=True):
    size: int
    length: int  # without trailing zeros, which is all that a preallocated copy has yet
    header: int
    checksums: dict[int, int]  # of the bytes from the header to each power of two, and to `length`


def read_content(path: Path, known: Content | None = None) -> tuple[Content, Change]:
    """The file's content, and how it stands to what is known."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        length = length_without_zeros(file, 0, size)
        header = zlib.crc32(_read(file, 0, min(length, HEADER_BYTES)))
        stops = {2**n for n in range(13, length.bit_length())} | {length}
        running, position, checksums = 0, HEADER_BYTES, {}
        for stop in sorted(stops | ({min(known.length, length)} if known else set())):
            for start in range(position, stop, CHUNK):
                running = zlib.crc32(_read(file, start, min(stop, start + CHUNK)), running)
            position, checksums[stop] = max(position, stop), running
    content = Content(size, length, header, {stop: checksums[stop] for stop in stops})
    if known is None or any(checksums.get(at, crc) != crc for at, crc in known.checksums.items()):
        return content, Change.DIFFERENT
    if (length, size) == (known.length, known.size):
        return content, Change.NONE
    return content, Change.GROWN if (length, size) > (known.length, known.size) else Change.PARTIAL


def has_header(path: Path, known: Content) -> bool:
    """Whether the file begins as the known one did, which a copy does and a re-saved file not."""
    with path.open("rb") as file:
        return zlib.crc32(file.read(min(known.length, HEADER_BYTES))) == known.header


def _read(file: BinaryIO, start: int, stop: int) -> bytes:
    file.seek(start)
    return file.read(stop - start)
