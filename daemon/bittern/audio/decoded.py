"""Every format but plain WAV, read through libsndfile to the true end of the audio."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO, TypeVar

import numpy as np
import soundfile

from bittern.arrays import Floats
from bittern.audio import flac
from bittern.audio.pcm import BLOCK_FRAMES, tamed
from bittern.errors import BadAudioError

_T = TypeVar("_T")

_SEEKS_EXACTLY = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")  # FLAC's subtypes are PCM too
_MOST_FRAMES_PER_BYTE = 1024  # about what digital silence compresses to


class _View:
    """The file as libsndfile sees it. That takes a failed read for the end, so keep the error."""

    def __init__(self, file: BinaryIO, info: flac.StreamInfo | None) -> None:
        self.size = file.seek(0, os.SEEK_END)
        self._file = file
        self._info = info
        self._position = 0
        self._error: OSError | None = None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int) -> None:
        self._position = max(0, offset + (0, self._position, self.size)[whence])

    def read(self, size: int) -> bytes:
        at = self._position
        if self._error or at >= self.size:
            return b""
        try:
            self._file.seek(at)
            data = self._file.read(size)
            self._position += len(data)
            if self._info and at < flac.LENGTH_OFFSET + 5:
                # Hide a FLAC's declared length, at which decoding would stop even if it is wrong.
                self._file.seek(0)
                head = self._file.read(flac.LENGTH_OFFSET) + self._info.without_length
                data = head[at : at + len(data)] + data[len(head) - at :]
        except OSError as error:
            self._error = error
            return b""
        return data

    def run(self, work: Callable[[], _T]) -> _T:
        # On the main thread Ctrl-C would be raised inside a C callback, which swallows it.
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(work)
        if self._error:
            raise self._error
        return outcome.result()


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    position = 0

    def seekable(self) -> bool:
        """Stop soundfile seeking after every read, which garbles MP3 and fails on a cut FLAC."""
        return False

    def next_block(self, frames: int = BLOCK_FRAMES) -> Floats:
        """What can be decoded of the next block; nothing at the end."""
        block = np.empty((frames, self.channels), np.float32)
        try:
            count = len(self.read(out=block))
        except soundfile.LibsndfileError:
            count = 0
            with suppress(soundfile.LibsndfileError):
                count = max(0, self.tell() - self.position)
        self.position += count
        return block[:count] if self.subtype.startswith("PCM_") else tamed(block[:count])


class Decoded:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._info = flac.read_stream_info(file)
        view, decoder = self._open()
        with decoder:
            self.rate: int = decoder.samplerate
            self.channels: int = decoder.channels
            self._seeks = decoder.subtype.startswith(_SEEKS_EXACTLY)
            frames: int = decoder.frames
        if self._info:
            frames = flac.measure_frames(file, self._info) or self._info.declared_frames
        # With no believable length, guess at 16 bits halved by compression.
        believable = 0 < frames <= view.size * _MOST_FRAMES_PER_BYTE
        self.frames = frames if believable else view.size // self.channels

    def holds(self, frames: int) -> bool:
        """Whether that many frames really decode."""
        view, decoder = self._open()
        with decoder:
            return len(view.run(lambda: decoder.next_block(frames))) == frames

    def blocks(self, start: int) -> Iterator[Floats]:
        view, decoder = self._open_at(start)
        with decoder:
            while len(block := view.run(decoder.next_block)):
                if decoder.position > start:
                    yield block[-(decoder.position - start) :]

    def _open_at(self, start: int) -> tuple[_View, _Decoder]:
        """A decoder at `start` if it can get there exactly, or else at the beginning."""
        if start and self._seeks:
            view, decoder = self._open()
            try:
                decoder.position = view.run(lambda: decoder.seek(start))
            except soundfile.LibsndfileError:
                decoder.close()
            else:
                return view, decoder
        return self._open()

    def _open(self) -> tuple[_View, _Decoder]:
        view = _View(self._file, self._info)
        try:
            return view, view.run(lambda: _Decoder(view))
        except soundfile.LibsndfileError as error:
            raise BadAudioError(
                "the contents are damaged or not in a known audio format; "
                "copy the file from the card again, or convert it to WAV or FLAC"
            ) from error
