"""AudioMoth's triggered files, in which a 512-byte marker stands for each silence."""

import re
from collections.abc import Iterator

import numpy as np

from bittern.arrays import Floats
from bittern.audio.pcm import Pcm, read_exactly, silence
from bittern.audio.riff import Wave
from bittern.errors import BadAudioError

_MARKER_FRAMES = 256
_MARKER_BYTES = 2 * _MARKER_FRAMES
_COUNT_BITS = 32
_SCAN_MARKERS = 2048
_MAX_FRAMES = 2**32  # twice what the largest WAV holds
_NAME = re.compile(r"\d{6}T(?![a-z0-9])", re.IGNORECASE)
_COMMENT = re.compile(rb"threshold|trigger", re.IGNORECASE)


def is_triggered(name: str, wave: Wave, pcm: Pcm) -> bool:
    if (pcm.channels, pcm.width) != (1, 2) or pcm.offset % 2:
        return False
    return bool(_NAME.search(name) or _COMMENT.search(wave.leading.get(b"LIST", b"")))


class Triggered:
    """The recording at its true length, with zeros for what was left out."""

    def __init__(self, pcm: Pcm) -> None:
        self.rate = pcm.rate
        self.channels = pcm.channels
        self._pcm = pcm
        # (first true frame, the frame after the last, where the audio is stored or None)
        self._runs: list[tuple[int, int, int | None]] = []
        self.frames = stored = 0
        for marker, silent in _markers(pcm):
            self._append(marker - stored, stored)
            self._append(silent, None)
            stored = marker + _MARKER_FRAMES
        self._append(pcm.frames - stored, stored)
        if self.frames > _MAX_FRAMES:
            raise BadAudioError(
                "the silences in this triggered AudioMoth file are longer than any recording, "
                "so it is damaged; copy it from the card again"
            )
        self.silences = tuple((first, stop) for first, stop, at in self._runs if at is None)

    def _append(self, frames: int, stored: int | None) -> None:
        if not frames:
            return
        first = self.frames
        if stored is None and self._runs and self._runs[-1][2] is None:
            first = self._runs.pop()[0]
        self.frames += frames
        self._runs.append((first, self.frames, stored))

    def blocks(self, start: int) -> Iterator[Floats]:
        for first, stop, stored in self._runs:
            begin = max(first, start)
            if stored is None:
                yield from silence(stop - begin, self.channels)
            else:
                yield from self._pcm.blocks(stored + begin - first, stored + stop - first)


def _markers(pcm: Pcm) -> Iterator[tuple[int, int]]:
    """Each marker's stored frame, and the frames it stands for."""
    aligned = -pcm.offset % _MARKER_BYTES // 2  # to the start of the file, not of the audio
    for at in range(aligned, pcm.frames, _SCAN_MARKERS * _MARKER_FRAMES):
        count = min(_SCAN_MARKERS, (pcm.frames - at) // _MARKER_FRAMES)
        data = read_exactly(pcm.file, pcm.offset + 2 * at, count * _MARKER_BYTES)
        rows = np.frombuffer(data, "<i2").reshape(count, _MARKER_FRAMES)
        bits, rest = rows[:, :_COUNT_BITS], rows[:, _COUNT_BITS:]
        for row in np.flatnonzero((np.abs(bits) == 1).all(axis=1)):
            if not rest[row].any():
                units = int.from_bytes(np.packbits(bits[row] > 0, bitorder="little"), "little")
                yield at + int(row) * _MARKER_FRAMES, units * _MARKER_FRAMES
