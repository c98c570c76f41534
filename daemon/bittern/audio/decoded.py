"""Every format but plain WAV, read through libsndfile to the true end of the audio."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO, TypeVar

import numpy as np
import soundfile

from bittern.arrays import Floats
from bittern.audio import flac
from bittern.audio.pcm import BLOCK_FRAMES, read_exactly, silence, tamed
from bittern.errors import BadAudioError

_T = TypeVar("_T")

_SEEKS_EXACTLY = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")  # FLAC's subtypes are PCM too
_MOST_FRAMES_PER_BYTE = 1024  # about what digital silence compresses to
_MOST_LOST_FLAC_FRAMES = 256  # each is tried in turn
_MP3_BIT_RATE_RANGE = 20
_ID3V1 = 128  # bytes of tag that may end an MP3


class _View:
    """The file as libsndfile sees it. That takes a failed read for the end, so keep the error."""

    def __init__(
        self, file: BinaryIO, size: int, padding: int, info: flac.StreamInfo | None
    ) -> None:
        self.padding = padding  # bytes that seem to follow the file
        self._size = size
        self._file = file
        self._info = info
        self._position = 0
        self._error: OSError | None = None
        self.busy = threading.Lock()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int) -> None:
        self._position = max(0, offset + (0, self._position, self._size + self.padding)[whence])

    def read(self, size: int) -> bytes:
        at = self._position
        if self._error:
            return b""
        if at >= self._size:
            # The MP3 decoder looks for a tag at the very end; before that it should find no more.
            return bytes(size) if at == self._size + self.padding - _ID3V1 else b""
        try:
            data = read_exactly(self._file, at, min(size, self._size - at))
            self._position += len(data)
            if self._info and at < flac.LENGTH_OFFSET + 5:
                # Hide a FLAC's declared length, at which decoding would stop even if it is wrong.
                head = read_exactly(self._file, 0, flac.LENGTH_OFFSET) + self._info.without_length
                data = head[at : at + len(data)] + data[len(head) - at :]
        except OSError as error:
            self._error = error
            return b""
        return data

    def run(self, work: Callable[[], _T]) -> _T:
        """Call into libsndfile, and raise whatever went wrong in reading for it."""
        if threading.current_thread() is threading.main_thread():
            # Here Ctrl-C would be raised inside a C callback, and be taken for the end too.
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self.run, work).result()
        try:
            with self.busy:
                return work()
        finally:
            if self._error:
                raise self._error


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    def __init__(self, view: _View) -> None:
        self.view = view
        self.position = 0
        super().__init__(view)

    def __exit__(self, *_: object) -> None:
        with self.view.busy:  # Ctrl-C can leave a read running
            self.close()

    def seekable(self) -> bool:
        """Stop soundfile seeking after every read, which garbles MP3 and fails on a cut FLAC."""
        return False

    def next_block(self, frames: int = BLOCK_FRAMES) -> Floats:
        """What can be decoded of the next block; nothing at the end."""
        block = np.empty((frames, self.channels), np.float32)
        try:
            count = len(self.view.run(lambda: self.read(out=block)))
        except soundfile.LibsndfileError:
            count = 0
            with suppress(soundfile.LibsndfileError):
                count = max(0, self.tell() - self.position)
        self.position += count
        return block[:count] if self.subtype.startswith("PCM_") else tamed(block[:count])


class Decoded:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._info = flac.read_stream_info(file)
        decoder = self._open()
        with decoder:
            self.rate: int = decoder.samplerate
            self.channels: int = decoder.channels
            self._seeks = decoder.subtype.startswith(_SEEKS_EXACTLY)
            frames: int = decoder.frames
        self._measured = flac.measure_frames(file, self._info) if self._info else 0
        if self._info:
            frames = self._measured or self._info.declared_frames
            # libFLAC seeks by the header's block size, and lands elsewhere if that is damaged.
            self._seeks = bool(self._measured and self._info.block_size)
        # With no believable length, guess at 16 bits halved by compression.
        believable = 0 < frames <= self._size * _MOST_FRAMES_PER_BYTE
        self.frames = frames if believable else self._size // self.channels

    def holds(self, frames: int) -> bool:
        """Whether that many frames really decode."""
        decoder = self._open()
        with decoder:
            return len(decoder.next_block(frames)) == frames

    def blocks(self, start: int) -> Iterator[Floats]:
        decoder: _Decoder | None = self._open_at(start) or self._open()
        while decoder:
            with decoder:
                while len(block := decoder.next_block()):
                    if decoder.position > start:
                        yield block[-(decoder.position - start) :]
            start = max(start, decoder.position)
            decoder = self._open_after_damage(decoder.position) or self._open_longer(decoder)
            if decoder:
                yield from silence(decoder.position - start, self.channels)

    def _open_longer(self, ended: _Decoder) -> _Decoder | None:
        """An MP3 with no stated length is cut at a guess from its first bit rate and its size."""
        stopped_early = ended.position == ended.frames and ended.view.tell() < self._size - _ID3V1
        if ended.format == "MP3" and stopped_early and not ended.view.padding:
            return self._open(padding=self._size * _MP3_BIT_RATE_RANGE)
        return None

    def _open_after_damage(self, position: int) -> _Decoder | None:
        """A decoder at the next sound FLAC frame, since one bad sector ends decoding."""
        if not self._info or not (step := self._info.block_size):
            return None
        later = range(position - position % step + step, self._measured, step)
        return next(filter(None, map(self._open_at, later[:_MOST_LOST_FLAC_FRAMES])), None)

    def _open_at(self, start: int) -> _Decoder | None:
        """A decoder at `start`, if seeking gets there exactly."""
        if not start or not self._seeks:
            return None
        decoder = self._open()
        try:
            decoder.position = decoder.view.run(lambda: decoder.seek(start))
        except soundfile.LibsndfileError:
            decoder.close()
            return None
        return decoder

    def _open(self, padding: int = 0) -> _Decoder:
        view = _View(self._file, self._size, padding, self._info)
        try:
            return view.run(lambda: _Decoder(view))
        except soundfile.LibsndfileError as error:
            raise BadAudioError(
                "the contents are damaged or not in a known audio format; "
                "copy the file from the card again, or convert it to WAV or FLAC"
            ) from error
