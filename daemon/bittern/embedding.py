"""Files and arrays through the pipeline, with no daemon and no network."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from bittern.arrays import Floats
from bittern.audio.activity import FLOOR_SECONDS
from bittern.audio.files import AudioFile
from bittern.audio.origins import Origins
from bittern.audio.pcm import BLOCK_FRAMES
from bittern.audio.recorders import Origin
from bittern.errors import BadAudioError
from bittern.pipeline import Batch, Plan, Track, embed_batches
from bittern.records import aru_name
from bittern.rows import Rows
from bittern.settings import Settings
from bittern.text import printable

log = logging.getLogger(__name__)

Tag = TypeVar("Tag")
OnBad = Callable[[Path, str], object]


@dataclass(frozen=True)
class Heading:
    aru: str
    path: str
    start: float

    @classmethod
    def of(cls, path: Path, _: AudioFile, origin: Origin, channel: int) -> "Heading":
        start = origin.start.timestamp() if origin.start else np.nan
        return cls(aru_name(origin.aru, channel), printable(path), start)

    def rows(self, plan: Plan, batch: Batch) -> Rows:
        offsets = np.array(batch.starts) / plan.encoder.space.rate
        columns = np.array(batch.vectors), self.start + offsets, offsets
        activity = np.array(batch.activity, np.float32)
        return Rows(self.aru, self.path, *columns, activity, species=batch.species)


def log_skipped(path: Path, problem: str) -> None:
    log.warning("skipped %s: %s", path, problem)


def rows_of_files(
    plan: Plan, settings: Settings, files: Iterable[Path], on_bad: OnBad = log_skipped
) -> Iterator[Rows]:
    embedded = embedded_files(plan, Origins(settings, plan.noise_floor), files, Heading.of, on_bad)
    return (heading.rows(plan, batch) for heading, batch in embedded if batch.starts)


def rows_of_array(plan: Plan, samples: Floats, rate: int) -> Iterator[Rows]:
    """`samples` has the shape (frames, channels)."""
    (channel,) = plan.channels_of(samples.shape[1])
    blocks = (
        samples[first : first + BLOCK_FRAMES] for first in range(0, len(samples), BLOCK_FRAMES)
    )
    batches = Track(plan, rate, channel, plan.noise_floor()).whole(blocks)
    with plan.pool() as pool:
        for _, batch in embed_batches(plan, pool, ((None, b) for b in batches if b.starts)):
            yield Heading("", "", np.nan).rows(plan, batch)


def embedded_files(
    plan: Plan,
    origins: Origins,
    files: Iterable[Path],
    tag: Callable[[Path, AudioFile, Origin, int], Tag],
    on_bad: OnBad,
) -> Iterator[tuple[Tag, Batch]]:
    """`tag` is asked once for each channel of each file."""

    def batches() -> Iterator[tuple[Tag, Batch]]:
        for path in files:
            try:
                with AudioFile(path) as audio:
                    origin = origins.describe(path)
                    for channel in plan.channels_of(audio.channels):
                        tagged = tag(path, audio, origin, channel)
                        for batch in _batches(plan, origins, audio, origin, channel):
                            yield tagged, batch
            except BadAudioError as error:
                on_bad(path, str(error))
            except OSError as error:
                on_bad(path, error.strerror or str(error))

    with plan.pool() as pool:
        yield from embed_batches(plan, pool, batches())


def listen_back(plan: Plan, origins: Origins, before: Sequence[Path]) -> None:
    """Leaves in the noise floors what embedding these files would have."""
    space = plan.encoder.space
    wanted, tails = round(2 * FLOOR_SECONDS * space.rate) + 3 * plan.hop + space.window, []
    for path in reversed(before):
        with suppress(BadAudioError, OSError), AudioFile(path) as audio:
            length = audio.frames * space.rate // audio.rate
            tails.append((path, max(0, length - wanted)))
            if (wanted := wanted - length) <= 0:
                break
    for path, resume in reversed(tails):
        with suppress(BadAudioError, OSError), AudioFile(path) as audio:
            for channel in plan.channels_of(audio.channels):
                deque(_batches(plan, origins, audio, origins.describe(path), channel, resume), 0)


def _batches(
    plan: Plan, origins: Origins, audio: AudioFile, origin: Origin, channel: int, resume: int = 0
) -> Iterator[Batch]:
    floor = origins.floor(origin, channel, audio.frames / audio.rate)
    track = Track(plan, audio.rate, channel, floor, resume, audio.silences)
    return track.whole(audio.blocks(track.first_frame))
