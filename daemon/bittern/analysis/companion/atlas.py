"""Placing events on a run's map by their nearest landmarks, far faster than UMAP's transform."""

from dataclasses import dataclass

import numpy as np

from bittern.analysis.clustering import NOISE, SEED
from bittern.analysis.companion.results import shuffled
from bittern.arrays import Floats, Ints

LANDMARKS = 4096
VOTERS = 5  # as many as make a cluster
SEARCH_DIMENSIONS = 96
ROWS_AT_ONCE, CACHED_ROWS = 512, 32
USUAL_SHARE = 0.997
DOUBTFUL = 0.9  # the strangeness from which a rough search is checked by an exact one
LEAST_STRANGE = 1.1  # times as far as is usual
SMALLEST_DISTANCE = 1e-3  # rounding on the wire must not make a sound new


@dataclass(frozen=True)
class Places:
    clusters: Ints
    positions: Floats
    strangeness: Floats
    distances: Floats  # the mean cosine distance to the nearest landmarks


def first_of_each(clusters: Ints, ids: Ints, count: int) -> Ints:
    """Rows of up to `count` steadily chosen members of each cluster, a round of them at a time."""
    order = np.lexsort((shuffled(ids), clusters))
    ranks = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    kept = (ranks < count) & (clusters[order] >= 0)
    return order[kept][np.argsort(ranks[kept], kind="stable")]


class Atlas:
    """Built from unit vectors with their places. `drawn` marks those that were drawn at random."""

    def __init__(
        self, ids: Ints, vectors: Floats, clusters: Ints, positions: Floats, drawn: Ints
    ) -> None:
        random = np.random.default_rng(SEED).permutation(drawn)
        ranked = np.concatenate(
            [
                first_of_each(clusters, ids, 2 * VOTERS)[: LANDMARKS // 2],
                random,
                np.arange(len(ids)),
            ]
        )
        rows = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:LANDMARKS]
        self._ids, self._vectors = ids[rows], vectors[rows]
        self._clusters, self._positions = clusters[rows], positions[rows]
        self._voters = max(1, min(VOTERS, len(rows) - 1))
        nearest = self._search(self._ids, self._vectors)
        distances = self._distances(self._vectors, nearest)
        self._spacing = distances.mean(axis=1)
        usual = self._remoteness(distances, nearest)[np.isin(rows, drawn)]
        low, middle, high, most = np.quantile(usual, [0.25, 0.5, 0.75, USUAL_SHARE], axis=0)
        self._limits = np.max([most, high + 1.5 * (high - low), LEAST_STRANGE * middle], axis=0)
        self._mean = self._vectors.mean(axis=0)
        self._axes: Floats | None = None

    def place(self, ids: Ints, vectors: Floats) -> Places:
        many = len(ids) > ROWS_AT_ONCE and len(self._ids) > 4 * SEARCH_DIMENSIONS
        nearest = self._search(ids, vectors, roughly=many)
        distances = self._distances(vectors, nearest)
        if many and (doubted := self._strangeness(distances, nearest) > DOUBTFUL).any():
            nearest[doubted] = self._search(ids[doubted], vectors[doubted])
            distances[doubted] = self._distances(vectors[doubted], nearest[doubted])
        strangeness = self._strangeness(distances, nearest)
        votes = self._clusters[nearest]
        support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
        winners = votes[np.arange(len(votes)), support.argmax(axis=1)]
        known = (2 * support.max(axis=1) > self._voters) & (strangeness <= 1)
        # Among the winners only, or an event between two clusters would land in empty space.
        weights = (votes == winners[:, None]) / np.arange(1, self._voters + 1, dtype=np.float32)
        positions = np.einsum("ij,ijk->ik", weights, self._positions[nearest])
        positions /= weights.sum(axis=1, keepdims=True)
        return Places(
            np.where(known, winners, NOISE), positions, strangeness, distances.mean(axis=1)
        )

    def rename(self, ids: Ints) -> None:
        """Clusters get their ids only once every event has been placed."""
        self._clusters = ids[self._clusters]

    def _distances(self, vectors: Floats, nearest: Ints) -> Floats:
        likeness = np.empty(nearest.shape, np.float32)
        for first in range(0, len(vectors), CACHED_ROWS):
            part = slice(first, first + CACHED_ROWS)
            likeness[part] = (self._vectors[nearest[part]] @ vectors[part, :, None])[:, :, 0]
        return np.maximum(1 - likeness, np.float32(SMALLEST_DISTANCE))

    def _remoteness(self, distances: Floats, nearest: Ints) -> Floats:
        """Two measures: the last neighbour's distance, which a few of a kind cannot hide, and the
        mean against the neighbours' own, since some kinds of sound vary more than others."""
        local = distances.mean(axis=1) / self._spacing[nearest].mean(axis=1)
        return np.column_stack([distances.max(axis=1), local])

    def _strangeness(self, distances: Floats, nearest: Ints) -> Floats:
        shares = self._remoteness(distances, nearest) / self._limits
        return np.asarray(shares.max(axis=1), np.float32)

    def _search(self, ids: Ints, vectors: Floats, *, roughly: bool = False) -> Ints:
        """Each event's nearest landmarks, the nearest first, itself aside."""
        landmarks = self._vectors
        if roughly:
            vectors, landmarks = self._reduced(vectors)
        own = {event: column for column, event in enumerate(self._ids.tolist())}
        columns = np.array([own.get(event, -1) for event in ids.tolist()], np.int64)
        nearest = np.empty((len(ids), self._voters), np.int64)
        for first in range(0, len(ids), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            likeness = vectors[part] @ landmarks.T
            rows, itself = np.arange(len(likeness)), columns[part] >= 0
            likeness[rows[itself], columns[part][itself]] = -np.inf
            for rank in range(self._voters):  # several times faster than argpartition
                nearest[part, rank] = best = likeness.argmax(axis=1)
                likeness[rows, best] = -np.inf
        return nearest

    def _reduced(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Events and landmarks in a few dimensions, where a larger product means nearer."""
        if self._axes is None:
            from sklearn.utils.extmath import randomized_svd

            centred = self._vectors - self._mean
            count = min(SEARCH_DIMENSIONS, *centred.shape)
            self._axes = randomized_svd(centred, count, n_iter=2, random_state=SEED)[2].T.copy()
            reduced = centred @ self._axes
            self._landmarks = np.column_stack([reduced, -np.square(reduced).sum(axis=1) / 2])
        events = vectors @ self._axes - self._mean @ self._axes
        return np.column_stack([events, np.ones(len(events), np.float32)]), self._landmarks
