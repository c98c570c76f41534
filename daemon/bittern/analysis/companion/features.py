"""The vectors that are clustered: events, less their background or their group's mean if asked."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bittern.analysis.companion.events import BLOCK_SECONDS
from bittern.analysis.companion.origins import tracks_of
from bittern.analysis.companion.results import Points, Results
from bittern.arrays import Floats
from bittern.base.store import Store
from bittern.records import Space

BACKGROUND_WINDOWS = 16
ROUNDING = 1e-4  # of a vector's length
CENTRED_FROM = 50  # events at each of two ARUs; the mean of a few is mostly the sound itself
PRIOR_EVENTS = 2  # a group this small is centred halfway to the mean of all


@dataclass(frozen=True)
class Options:
    subtract_background: bool = False
    centre: Literal["auto", "none", "aru", "site"] = "auto"


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return lengths


class Features:
    """Treats every event of a space alike, with the means of a fixed sample."""

    def __init__(
        self, store: Store, results: Results, space: Space, options: Options, sample: Points
    ) -> None:
        self._store, self._results, self._space, self.options = store, results, space, options
        self._sample = sample
        if options.centre == "auto":
            large = sum(len(rows) >= CENTRED_FROM for rows in self._groups(sample).values())
            self.options = replace(options, centre="aru" if large >= 2 else "none")

    def of(self, points: Points) -> Floats:
        """Of unit length, or zero if no more than rounding is left."""
        vectors = self._foregrounds(points)
        least = ROUNDING * _lengths(vectors)
        if self.options.centre != "none":
            overall, means = self._means
            for group, rows in self._groups(points).items():
                vectors[rows] -= means.get(group, overall)
        lengths = _lengths(vectors)
        vectors /= np.where(lengths > least, lengths, np.float32(np.inf))[:, None]
        return vectors

    def _foregrounds(self, points: Points) -> Floats:
        vectors = self._results.vectors(self._space, points["id"])
        if self.options.subtract_background:
            blocks = defaultdict(list)
            numbers = points["start"] // (BLOCK_SECONDS * self._space.rate)
            for row, block in enumerate(
                zip(points["track"].tolist(), numbers.tolist(), strict=True)
            ):
                blocks[block].append(row)
            if not blocks.keys() <= self._timelines.keys():
                del self._timelines  # these have arrived since it was worked out
            for block, rows in blocks.items():
                vectors[rows] -= self._background(block)
        return vectors

    def _groups(self, points: Points) -> dict[str, list[int]]:
        tracks, groups = tracks_of(self._store, self._space, points), defaultdict(list)
        for row, number in enumerate(points["track"].tolist()):
            track = tracks[number]
            by_site = self.options.centre == "site" and track.site
            groups[f"site {track.site}" if by_site else f"ARU {track.aru}"].append(row)
        return groups

    @cached_property
    def _means(self) -> tuple[Floats, dict[str, Floats]]:
        vectors = self._foregrounds(self._sample)
        overall = vectors.mean(axis=0)
        return overall, {
            group: (vectors[rows].sum(axis=0) + PRIOR_EVENTS * overall) / (len(rows) + PRIOR_EVENTS)
            for group, rows in self._groups(self._sample).items()
        }

    def _background(self, block: tuple[int, int]) -> Floats:
        """The mean of the nearest quiet windows: its ARU's, or failing those, anyone's.

        Subtracting from only some events would cluster them by whether it was done.
        """
        quiet: list[int] = []
        timeline, at = self._timelines.get(block, ([], 0))
        for step in range(2 * len(timeline) + 1):
            neighbour = at + (step // 2 if step % 2 == 0 else -(step // 2) - 1)
            if 0 <= neighbour < len(timeline):
                quiet += timeline[neighbour]
            if len(quiet) >= BACKGROUND_WINDOWS:
                break
        own = self._mean_window(quiet)
        return own if own.any() else self._common_background

    @cached_property
    def _common_background(self) -> Floats:
        timelines = {id(timeline): timeline for timeline, _ in self._timelines.values()}
        quiet = [block[0] for timeline in timelines.values() for block in timeline]
        return self._mean_window(quiet[:: max(1, len(quiet) // 256)])

    def _mean_window(self, ids: list[int]) -> Floats:
        vectors = self._store.vectors(self._space, np.array(ids, np.int64))
        vectors = vectors[np.isfinite(vectors).all(axis=1)]
        mean: Floats = vectors.sum(axis=0) / max(1, len(vectors))
        return mean

    @cached_property
    def _timelines(self) -> dict[tuple[int, int], tuple[list[list[int]], int]]:
        """For each block: its ARU's quiet windows, block by block in time, and its place there."""
        blocks = defaultdict(list)
        for track, number, quiet in self._results.rows("SELECT track, number, quiet FROM blocks"):
            blocks[track].append((number, json.loads(quiet)))
        by_aru: dict[tuple[str, int], list[list[int]]] = defaultdict(list)
        timelines = {}
        for track, aru, channel in self._store.rows(
            """SELECT tracks.id, aru, channel
            FROM tracks JOIN recordings ON recordings.id = recording
            WHERE space = ? ORDER BY start_utc, recordings.rowid""",
            self._space.id,
        ):
            timeline = by_aru[aru, channel]
            for number, quiet in sorted(blocks[track]):
                timelines[track, number] = timeline, len(timeline)
                if quiet:
                    timeline.append(quiet)
        return timelines
