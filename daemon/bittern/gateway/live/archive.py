"""Recent live audio as FLAC, in pieces large enough to spare the SD card."""

import io
import logging
import re
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

log = logging.getLogger(__name__)

Samples = NDArray[np.int16]  # (frames, channels)
PIECE_NAME = re.compile(r"([0-9a-f]{32})-(\d+)-(\d+)\.flac")


@dataclass(frozen=True)
class Piece:
    recording: str
    start: int
    stop: int
    path: Path
    bytes: int
    written: float


class Archive:
    """Keeps `limit` bytes, and beyond that whatever has yet to be embedded."""

    def __init__(self, folder: Path, limit: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self.limit, self._turn = folder, limit, threading.Lock()
        found = filter(None, map(_piece, folder.iterdir()))
        self._pieces = sorted(found, key=lambda piece: (piece.written, piece.start))
        self.bytes = sum(piece.bytes for piece in self._pieces)
        self.needed: dict[str, int] = {}  # for each unfinished recording, from which frame

    def write(self, recording: str, start: int, samples: Samples, rate: int) -> None:
        path = self._folder / f"{recording}-{start}-{start + len(samples)}.flac"
        try:
            # Not synced, as capture cannot wait for a slow card. `read` survives a torn piece.
            soundfile.write(
                encoded := io.BytesIO(), samples, rate, format="FLAC", compression_level=0
            )
            path.write_bytes(encoded.getbuffer())
        except OSError as error:
            log.error("cannot archive live audio: %s", error.strerror)
            path.unlink(missing_ok=True)
        if path.exists() and (piece := _piece(path)):
            with self._turn:
                self._pieces.append(piece)
                self.bytes += piece.bytes

    def read(self, recording: str, position: int, most: int) -> tuple[int, Samples] | None:
        """The first audio that is held from `position` on, and where it starts."""
        for piece in self._of(recording):
            if piece.stop > position:
                start = max(position, piece.start)
                try:
                    samples = soundfile.read(
                        piece.path, most, start - piece.start, dtype="int16", always_2d=True
                    )[0]
                except soundfile.LibsndfileError:
                    continue
                if len(samples):
                    return start, samples
        return None

    def end(self, recording: str) -> int:
        return max((piece.stop for piece in self._of(recording)), default=0)

    def oldest(self) -> float | None:
        with self._turn:
            return self._pieces[0].written if self._pieces else None

    def trim(self) -> None:
        while self.bytes > self.limit and self.drop_oldest(spare_needed=True):
            pass

    def drop_oldest(self, *, spare_needed: bool = False) -> bool:
        with self._turn:
            for index, piece in enumerate(self._pieces):
                if not spare_needed or piece.stop <= self.needed.get(piece.recording, piece.stop):
                    piece.path.unlink(missing_ok=True)
                    self.bytes -= self._pieces.pop(index).bytes
                    return True
        return False

    def _of(self, recording: str) -> list[Piece]:
        with self._turn:
            return sorted(
                (p for p in self._pieces if p.recording == recording), key=lambda p: p.start
            )


def _piece(path: Path) -> Piece | None:
    if match := PIECE_NAME.fullmatch(path.name):
        stat = path.stat()
        return Piece(match[1], int(match[2]), int(match[3]), path, stat.st_size, stat.st_mtime)
    return None
