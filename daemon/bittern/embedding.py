"""Files and arrays through the pipeline, with no daemon and no network."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.origins import Origins
from bittern.errors import BadAudioError
from bittern.pipeline import Batch, Plan, Track, embed_batches
from bittern.records import aru_name
from bittern.rows import Rows
from bittern.settings import Settings
from bittern.text import printable

BLOCK_FRAMES = 2**17


@dataclass(frozen=True)
class _Heading:
    aru: str
    path: str
    start: float


def rows_of_files(
    plan: Plan, settings: Settings, files: Iterable[Path], on_bad: Callable[[Path, str], object]
) -> Iterator[Rows]:
    origins = Origins(settings, plan.noise_floor)

    def batches() -> Iterator[tuple[_Heading, Batch]]:
        for path in files:
            try:
                yield from _file_batches(plan, origins, path)
            except BadAudioError as error:
                on_bad(path, str(error))
            except OSError as error:
                on_bad(path, error.strerror or str(error))

    return _rows(plan, batches())


def rows_of_array(plan: Plan, samples: Floats, rate: int) -> Iterator[Rows]:
    """`samples` has the shape (frames, channels)."""
    (channel,) = plan.channels_of(samples.shape[1])
    blocks = (
        samples[first : first + BLOCK_FRAMES] for first in range(0, len(samples), BLOCK_FRAMES)
    )
    batches = Track(plan, rate, channel, plan.noise_floor()).whole(blocks)
    return _rows(plan, ((_Heading("", "", np.nan), batch) for batch in batches))


def _file_batches(plan: Plan, origins: Origins, path: Path) -> Iterator[tuple[_Heading, Batch]]:
    with AudioFile(path) as audio:
        origin = origins.describe(path)
        start = origin.start.timestamp() if origin.start else np.nan
        for channel in plan.channels_of(audio.channels):
            heading = _Heading(aru_name(origin.aru, channel), printable(path), start)
            floor = origins.floor(origin, channel, audio.frames / audio.rate)
            track = Track(plan, audio.rate, channel, floor, silences=audio.silences)
            yield from ((heading, batch) for batch in track.whole(audio.blocks()))


def _rows(plan: Plan, batches: Iterator[tuple[_Heading, Batch]]) -> Iterator[Rows]:
    with plan.pool() as pool:
        for heading, batch in embed_batches(plan, pool, (b for b in batches if b[1].starts)):
            offsets = np.array(batch.starts) / plan.encoder.space.rate
            columns = np.array(batch.vectors), heading.start + offsets, offsets
            activity = np.array(batch.activity, np.float32)
            yield Rows(heading.aru, heading.path, *columns, activity, species=batch.species)
