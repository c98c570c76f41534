"""The one path from blocks of audio to vectors, shared by `embed` and the daemon."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from bittern.arrays import Floats
from bittern.audio.activity import ACTIVE_DB, NoiseFloor
from bittern.audio.conditioning import Window, condition
from bittern.audio.windows import Cutter
from bittern.encoders.encoder import Encoder
from bittern.encoders.perch.species import Species
from bittern.encoders.pool import Pool
from bittern.errors import BadAudioError
from bittern.records import GapReason

BACKGROUND_SECONDS = 60  # one window this often is kept however quiet
Tag = TypeVar("Tag")


@dataclass(frozen=True)
class Plan:
    """How audio is to be embedded."""

    encoder: Encoder
    hop: int
    channels: str | int = "mean"
    skip_quiet: bool = False
    species: Species | None = None
    top: int = 5

    def channels_of(self, count: int) -> list[int]:
        """The channels to embed, counted from one. Zero is the mean of all."""
        if isinstance(self.channels, int) and self.channels > count:
            raise BadAudioError(f"it has no channel {self.channels}; see the channels setting")
        if count == 1 or self.channels == "mean":
            return [0]
        return [self.channels] if isinstance(self.channels, int) else list(range(1, count + 1))

    def noise_floor(self) -> NoiseFloor:
        return NoiseFloor(self.encoder.space.rate, self.hop / self.encoder.space.rate)

    def pool(self) -> Pool:
        def scored(outputs: list[Floats]) -> list[Floats]:
            vectors, *spatial = outputs
            return (
                [vectors, self.species.logits(*spatial)] if self.species and spatial else [vectors]
            )

        return Pool(self.encoder, scored)


@dataclass
class Batch:
    """Consecutive windows of one channel. Samples are at the encoder's rate."""

    starts: list[int] = field(default_factory=list)
    audio: list[Floats] = field(default_factory=list)  # emptied once embedded
    levels: list[Floats] = field(default_factory=list)
    activity: list[float] = field(default_factory=list)
    gaps: list[tuple[int, int, GapReason]] = field(default_factory=list)
    vectors: list[Floats] = field(default_factory=list)
    species: list[list[tuple[str, float]]] = field(default_factory=list)
    heard: int = 0  # the start of the last window that was not digital silence
    frames: int | None = None  # on a recording's last batch: its true length at its own rate


def covered(resume: int, hop: int, window: int) -> int:
    """How far audio is accounted for. After a gap, `resume` is on the grid; after a window, not."""
    return resume // hop * hop + window if resume % hop else resume


class Track:
    """Turns one channel's blocks, fed from `first_frame` on, into batches."""

    def __init__(
        self,
        plan: Plan,
        rate: int,
        channel: int,
        floor: NoiseFloor,
        resume: int = 0,
        silences: Sequence[tuple[int, int]] = (),
    ) -> None:
        self._plan, self._space, self._channel, self._floor = (
            plan,
            plan.encoder.space,
            channel,
            floor,
        )
        self._cutter = Cutter(self._space, plan.hop, rate, resume)
        self.first_frame = self.position = self._cutter.first_frame
        self._silences = np.array(silences).reshape(-1, 2) * (self._space.rate / rate)
        self._batch = Batch()
        self._covered = covered(resume, plan.hop, self._space.window)
        self._skipped_until = 0

    @property
    def frames_needed(self) -> int:
        return self._cutter.frames_needed

    def push(self, block: Floats) -> Iterator[Batch]:
        self.position += len(block)
        if self._channel or block.shape[1] == 1:
            samples = block[:, max(0, self._channel - 1)]
        else:  # many times faster than mean() over so short an axis
            samples = block @ np.full(block.shape[1], 1 / block.shape[1], np.float32)
        yield from self._batches(self._cutter.push(samples))

    def flush(self) -> Iterator[Batch]:
        """What has been cut so far, for a live source that cannot wait for a full batch."""
        if self._batch.starts:
            batch, self._batch = self._batch, Batch()
            yield batch

    def finish(self) -> Iterator[Batch]:
        yield from self._batches(self._cutter.finish())
        self._close_gap(self._skipped_until)
        self._batch.frames = self.position
        yield self._batch

    def whole(self, blocks: Iterable[Floats]) -> Iterator[Batch]:
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def _batches(self, windows: Iterable[Window]) -> Iterator[Batch]:
        space = self._space
        for window in windows:
            levels, activity = self._floor.measure(window.samples)
            if self._is_skipped(window, activity):
                self._skipped_until = window.start + len(window.samples)
                continue
            self._close_gap(window.start)
            self._covered = window.start + space.window
            batch = self._batch
            batch.starts.append(window.start)
            batch.audio.append(condition(window, space.preprocessing, space.rate, space.window))
            batch.levels.append(levels)
            batch.activity.append(activity)
            batch.heard = window.start if window.samples.any() else batch.heard
            if len(batch.starts) >= self._plan.encoder.batch:
                yield from self.flush()

    def _is_skipped(self, window: Window, activity: float) -> bool:
        before = np.searchsorted(self._silences[:, 0], window.start, "right")
        if before and window.start + len(window.samples) <= self._silences[before - 1, 1]:
            return True  # a triggered recorder was not recording
        background = window.start % (BACKGROUND_SECONDS * self._space.rate) < self._plan.hop
        return self._plan.skip_quiet and activity < ACTIVE_DB and not background

    def _close_gap(self, end: int) -> None:
        if self._skipped_until and end > self._covered:
            self._batch.gaps.append((self._covered, end, GapReason.QUIET))
        self._skipped_until = 0


def embed_batches(
    plan: Plan, pool: Pool, batches: Iterable[tuple[Tag, Batch]], *, urgent: bool = False
) -> Iterator[tuple[Tag, Batch]]:
    """Fills in each batch's vectors, keeping the order."""
    jobs = (((tag, batch), np.array(batch.audio, np.float32)) for tag, batch in batches)
    for (tag, batch), (vectors, *logits) in pool.map(jobs, urgent=urgent):
        batch.audio, batch.vectors = [], list(vectors)
        if plan.species and logits:
            batch.species = [_top(row, plan.species.names, plan.top) for row in logits[0]]
        yield tag, batch


def _top(logits: Floats, names: list[str], count: int) -> list[tuple[str, float]]:
    best = np.argpartition(-logits, min(count, len(logits)) - 1)[:count]
    return [(names[index], float(logits[index])) for index in best[np.argsort(-logits[best])]]
