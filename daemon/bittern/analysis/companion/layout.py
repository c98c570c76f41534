"""One reclustering, in memory: a bounded sample gets the recipe, and the rest follow it."""

from dataclasses import asdict, dataclass

import numpy as np

from bittern.analysis.clustering import NOISE, cluster_points, project
from bittern.analysis.companion.atlas import first_of_each
from bittern.analysis.companion.features import Features, Options
from bittern.analysis.companion.placing import Map, map_of, positions_of
from bittern.analysis.companion.results import Points, Results, shuffled
from bittern.arrays import Floats, Ints
from bittern.base.store import Store
from bittern.records import Space

SAMPLE = 12_000
KEPT_PER_CLUSTER = 20  # more than UMAP's neighbours, so that a rare cluster stays an island
IDENTICAL_DISTANCE = 1e-5


@dataclass(frozen=True)
class Layout:
    points: Points  # every usable event, its cluster numbered from zero
    drawn: Ints  # rows of the points that were sampled at random
    added: Ints  # and those that were added for being rare
    vectors: Floats  # of the drawn and then the added
    map: Map


def lay_out(
    store: Store, results: Results, space: Space, options: Options, before: Points, size: int
) -> Layout | None:
    """None if the events are all the same."""
    points = before.copy()
    drawn = np.sort(np.argsort(shuffled(points["id"]))[:size])
    features = Features(store, results, space, options, points[drawn])
    added = np.empty(0, np.int64)
    if len(drawn) < len(points):
        _survey(features, points, drawn)
        added = np.setdiff1d(_rare(points, before["cluster"], size // 4), drawn)
    rows = np.concatenate([drawn, added])
    sample = points[rows]
    vectors = features.of(sample)
    if np.square(np.ptp(vectors, axis=0)).sum() < IDENTICAL_DISTANCE:
        return None
    former = positions_of(before[rows])
    # Starting from the last map keeps more events in their clusters.
    alike = [run["options"] for run in results.runs(space, limit=1)] == [asdict(features.options)]
    positions = project(vectors, start=former if alike and np.isfinite(former).all() else None)
    sample["cluster"] = cluster_points(positions)
    sample["x"], sample["y"], sample["z"] = _aligned(positions, former).T
    known = map_of(features, sample, vectors, np.arange(len(drawn)))
    known.place(points)
    sample["strangeness"] = points["strangeness"][rows]
    points[rows] = sample
    return Layout(points, drawn, added, vectors, known)


def _survey(features: Features, points: Points, drawn: Ints) -> None:
    """Finds the strangeness of events that no earlier map has placed."""
    if (unknown := np.isnan(points["strangeness"])).any():
        sample, rest = points[drawn], points[unknown]
        sample["cluster"] = NOISE
        map_of(features, sample, features.of(sample), np.arange(len(drawn))).place(rest)
        points["strangeness"][unknown] = rest["strangeness"]


def _rare(points: Points, clusters: Ints, limit: int) -> Ints:
    """What a random sample would miss: the strangest events, and some of every cluster."""
    strangest = np.argsort(-points["strangeness"], kind="stable")[:limit]
    kept = first_of_each(clusters, points["id"], KEPT_PER_CLUSTER)[:limit]
    return np.union1d(strangest[points["strangeness"][strangest] > 1], kept)


def _aligned(positions: Floats, former: Floats) -> Floats:
    """Turned to lie as the last map did, or else to show the most along x and y."""
    positions = np.nan_to_num(positions - np.nanmean(positions, axis=0))
    common = np.isfinite(former).all(axis=1)
    if common.sum() > positions.shape[1]:
        left, _, right = np.linalg.svd(positions[common].T @ former[common])
        return np.asarray(positions @ left @ right, np.float32)
    return np.asarray(positions @ np.linalg.svd(positions.T @ positions)[0], np.float32)
