"""Recorder files as they really come: which to open, and all the audio that each holds."""

import stat
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from bittern.arrays import Floats
from bittern.audio.decoded import Decoded
from bittern.audio.pcm import Pcm, open_pcm
from bittern.audio.riff import read_wave
from bittern.audio.triggered import Triggered, is_triggered
from bittern.errors import BadAudioError
from bittern.records import MAX_CHANNELS, MAX_RATE

MIN_RATE = 1000
MIN_FRAMES = 128  # more than the junk in a recorder's stub

_REFUSED = {
    ".wac": "WAC is Wildlife Acoustics' own compression; convert it to WAV with Kaleidoscope",
    ".w4v": "W4V is Wildlife Acoustics' own compression; convert it to WAV with Kaleidoscope",
    ".sud": "SUD is a SoundTrap's raw download; extract the WAV with SoundTrap Host",
}
_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc"),
    *(".ogg", ".oga", ".opus", ".mp3", *_REFUSED),
)
_INTERRUPTED_BAR_LT = "data"
_SYSTEM_FOLDERS = frozenset(
    {
        *("$recycle.bin", "recycler", "system volume information", "lost+found", "lost.dir"),
        *("__macosx", "network trash folder", "temporary items"),
        *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot"),
    }
)
_SNIFFED_BYTES = 512


def is_candidate(name: str) -> bool:
    """Whether a file of this name may be a recording, and not a sidecar or a copy under way."""
    name = name.lower()
    return (name.endswith(_SUFFIXES) and name[0] not in ".~") or name == _INTERRUPTED_BAR_LT


def is_skipped_folder(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


class AudioFile:
    """Raises BadAudioError if the content is of no use, and OSError if it cannot be read now."""

    def __init__(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise BadAudioError("this is not a regular file; save the audio to one")
        with ExitStack() as on_failure:
            self._file = on_failure.enter_context(path.open("rb"))
            _refuse_by_kind(self._file, path.suffix.lower())
            self._audio = _open_audio(self._file, path.name)
            _refuse_beyond_limits(self._audio)
            on_failure.pop_all()
        self.rate: int = self._audio.rate
        self.channels: int = self._audio.channels
        self.frames: int = self._audio.frames  # an estimate, for compressed files
        self.silences = self._audio.silences if isinstance(self._audio, Triggered) else ()

    def blocks(self, start: int = 0) -> Iterator[Floats]:
        """Finite samples of shape (frames, channels), from frame `start` to the true end."""
        if start < 0:
            raise ValueError(f"cannot start at frame {start}")
        return self._audio.blocks(start)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _refuse_by_kind(file: BinaryIO, suffix: str) -> None:
    head = file.read(_SNIFFED_BYTES)
    if not head:
        raise BadAudioError(
            "the file is empty, as when a battery dies or a copy fails; "
            "copy it again if it is not empty on the card"
        )
    if not head.strip(b"\0"):
        raise BadAudioError(
            "the file has only zero bytes (NULs) for a header, as when a card fails or a copy "
            "is unfinished; copy it again, and test the card before reusing it"
        )
    if refusal := _REFUSED.get(".wac" if head.startswith(b"WAac") else suffix):
        raise BadAudioError(refusal)


def _open_audio(file: BinaryIO, name: str) -> Pcm | Triggered | Decoded:
    wave = read_wave(file)
    if wave and (pcm := open_pcm(file, wave)):
        return Triggered(pcm) if is_triggered(name, wave, pcm) else pcm
    return Decoded(file)


def _refuse_beyond_limits(audio: Pcm | Triggered | Decoded) -> None:
    if not MIN_RATE <= audio.rate <= MAX_RATE:
        raise BadAudioError(
            f"the sample rate of {audio.rate:,} Hz is outside {MIN_RATE:,} to {MAX_RATE:,} Hz; "
            "resample the file, or repair its header if that rate is wrong"
        )
    if audio.channels > MAX_CHANNELS:
        raise BadAudioError(
            f"the file has {audio.channels} channels and the limit is {MAX_CHANNELS}; "
            "split it into files with fewer"
        )
    if not (audio.holds(MIN_FRAMES) if isinstance(audio, Decoded) else audio.frames >= MIN_FRAMES):
        raise BadAudioError(
            f"the file is a stub with fewer than {MIN_FRAMES} samples, as when a recorder loses "
            "power on starting; copy it again if it is larger on the card"
        )
