"""What a FLAC file says of itself, and how long it really is."""

import io
import os
import re
from dataclasses import dataclass
from typing import BinaryIO

LENGTH_OFFSET = 21  # the declared length is the low 36 bits of the five bytes here
_HEAD_BYTES = 42
_COMMENTS = 4
_MAX_BLOCKS = 256
_MAX_COMMENTS = 1024
_TAIL_BYTES = 2**16
_FRAME_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_LONGEST_FRAME_HEADER = 16
_BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, *(256 << power for power in range(8)))
_BLOCK_SIZE_BYTES = {6: 1, 7: 2}
_RATE_BYTES = {12: 1, 13: 2, 14: 2}


@dataclass(frozen=True)
class StreamInfo:
    block_size: int  # 0 unless the header gives one size for all blocks
    declared_frames: int
    without_length: bytes  # the five bytes at LENGTH_OFFSET, changed to say "length unknown"


def read_stream_info(file: BinaryIO) -> StreamInfo | None:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES or not head.startswith(b"fLaC"):
        return None
    packed = int.from_bytes(head[LENGTH_OFFSET : LENGTH_OFFSET + 5])
    declared = packed % 2**36
    block_size = int.from_bytes(head[10:12]) if head[8:10] == head[10:12] else 0
    return StreamInfo(block_size, declared, (packed - declared).to_bytes(5))


def read_comments(file: BinaryIO) -> list[bytes]:
    """The `KEY=value` comments of a FLAC file; none for any other file."""
    file.seek(0)
    if file.read(4) != b"fLaC":
        return []
    for _ in range(_MAX_BLOCKS):
        header = file.read(4)
        if len(header) < 4:
            break
        last, kind = divmod(header[0], 128)
        size = int.from_bytes(header[1:])
        if kind == _COMMENTS:
            return _split_comments(io.BytesIO(file.read(size)))
        if last:
            break
        file.seek(size, os.SEEK_CUR)
    return []


def _split_comments(block: BinaryIO) -> list[bytes]:
    def number() -> int:
        return int.from_bytes(block.read(4), "little")

    block.read(number())  # the encoder's name
    return [block.read(number()) for _ in range(min(number(), _MAX_COMMENTS))]


def measure_frames(file: BinaryIO, info: StreamInfo) -> int:
    """The length according to the last frames in the file, or 0 if they cannot be found."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    tail = file.read(_TAIL_BYTES)
    later: dict[int, int] = {}
    for sync in reversed(list(_FRAME_SYNC.finditer(tail))):
        header = tail[sync.start() : sync.start() + _LONGEST_FRAME_HEADER]
        if span := _frame_span(header.ljust(_LONGEST_FRAME_HEADER, b"\0"), info.block_size):
            first, stop = span
            # Audio can look like one header by chance, but hardly like one that fits another.
            if stop == info.declared_frames or stop in later:
                return later.get(stop, stop)
            later[first] = stop
    return 0


def _frame_span(header: bytes, block_size: int) -> tuple[int, int] | None:
    """The frames that a header announces (RFC 9639, section 9.1), if its checksum holds."""
    size_code, rate_code = divmod(header[2], 16)
    leading_ones = 8 - (header[4] ^ 0xFF).bit_length()
    if leading_ones in (1, 8):
        return None
    number, at = header[4] & (0x7F >> leading_ones), 4 + max(1, leading_ones)
    for byte in header[5:at]:
        number = number << 6 | byte & 0x3F
    extra = _BLOCK_SIZE_BYTES.get(size_code, 0)
    size = int.from_bytes(header[at : at + extra]) + 1 if extra else _BLOCK_SIZES[size_code]
    if not size or _crc8(header[: at + extra + _RATE_BYTES.get(rate_code, 0) + 1]):
        return None
    first = number if header[1] & 1 else number * block_size
    return first, first + size


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ (0x107 if crc & 0x80 else 0)
    return crc
