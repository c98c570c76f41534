"""Uncompressed WAV samples, read without a decoder."""

import errno
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from bittern.arrays import Doubles, Floats
from bittern.audio.riff import Wave

BLOCK_FRAMES = 2**17
# Some editors write floats on the scale of integers. Squares of this still sum in float32.
LOUDEST = 2.0**31

_FORMAT = struct.Struct("<HHIIHH")
_INTEGER, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_INTEGER: (1, 2, 3, 4), _FLOAT: (4, 8)}
_SCAN_BYTES = 2**20


def tamed(samples: Floats | Doubles) -> Floats:
    """Float samples made safe to compute with."""
    finite = np.where(np.isfinite(samples), samples, 0)
    return finite.clip(-LOUDEST, LOUDEST, out=finite).astype(np.float32, copy=False)


def silence(frames: int, channels: int) -> Iterator[Floats]:
    for at in range(0, frames, BLOCK_FRAMES):
        yield np.zeros((min(BLOCK_FRAMES, frames - at), channels), np.float32)


def read_exactly(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) < size:
        raise OSError(errno.EIO, "the file shrank while it was being read")
    return data


class Pcm:
    def __init__(
        self, file: BinaryIO, wave: Wave, rate: int, channels: int, width: int, floating: bool
    ) -> None:
        self.file = file
        self.offset = wave.offset
        self.rate = rate
        self.channels = channels
        self.width = width
        self._floating = floating
        self._stride = channels * width
        recovered = length_without_zeros(file, wave.offset + wave.size, wave.spare)
        if recovered:
            recovered += self._stride - 1  # the last frame may itself end in zero bytes
        self.frames = (wave.size + min(recovered, wave.spare)) // self._stride

    def blocks(self, start: int, stop: int | None = None) -> Iterator[Floats]:
        stop = self.frames if stop is None else stop
        for at in range(start, stop, BLOCK_FRAMES):
            size = min(BLOCK_FRAMES, stop - at) * self._stride
            data = read_exactly(self.file, self.offset + at * self._stride, size)
            yield self._decode(data).reshape(-1, self.channels)

    def _decode(self, data: bytes) -> Floats:
        if self._floating:
            return tamed(np.frombuffer(data, f"<f{self.width}"))
        if self.width == 1:
            integers = (np.frombuffer(data, np.uint8) ^ 0x80).view(np.int8)
        elif self.width == 3:
            # Read each sample with the byte before it, then shift that byte out.
            integers = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=(3,)) >> 8
        else:
            integers = np.frombuffer(data, f"<i{self.width}")
        samples = integers.astype(np.float32)
        samples *= 2.0 ** (1 - 8 * self.width)
        return samples


def open_pcm(file: BinaryIO, wave: Wave) -> Pcm | None:
    """The WAV's samples, or None if they need a decoder."""
    chunk = wave.leading.get(b"fmt ", b"")
    if len(chunk) < _FORMAT.size:
        return None
    encoding, channels, rate, _, stride, bits = _FORMAT.unpack_from(chunk)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(chunk[24:26], "little")
    width = (bits + 7) // 8
    if width not in _WIDTHS.get(encoding, ()) or not channels or stride != channels * width:
        return None
    return Pcm(file, wave, rate, channels, width, encoding == _FLOAT)


def length_without_zeros(file: BinaryIO, offset: int, size: int) -> int:
    """A recorder that reserves its file beforehand leaves zeros where it never got to."""
    for at in reversed(range(0, size, _SCAN_BYTES)):
        data = read_exactly(file, offset + at, min(_SCAN_BYTES, size - at))
        if np.frombuffer(data, np.uint8).any():
            return at + len(data.rstrip(b"\0"))
    return 0
