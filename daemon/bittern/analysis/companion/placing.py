"""Giving events their cluster and position from a run's sample."""

import sqlite3
from dataclasses import dataclass

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from bittern.analysis.companion.atlas import Atlas
from bittern.analysis.companion.features import Features, Options
from bittern.analysis.companion.results import CHUNK, Points, Results
from bittern.arrays import Floats, Ints
from bittern.base.store import Store
from bittern.records import Space

FEWEST_EVENTS = 10  # two of the smallest clusters
DRAWN, ADDED = 1, 2  # how an event came to be in the sample


def positions_of(points: Points) -> Floats:
    return np.asarray(structured_to_unstructured(points[["x", "y", "z"]], copy=True), np.float32)


@dataclass(frozen=True)
class Map:
    features: Features
    atlas: Atlas

    def place(self, points: Points) -> None:
        """Fills in their clusters, positions and strangeness."""
        for first in range(0, len(points), CHUNK):
            part = points[first : first + CHUNK]
            places = self.atlas.place(part["id"], self.features.of(part))
            part["cluster"], part["strangeness"] = places.clusters, places.strangeness
            part["x"], part["y"], part["z"] = places.positions.T


def map_of(features: Features, sample: Points, vectors: Floats, drawn: Ints) -> Map:
    return Map(
        features, Atlas(sample["id"], vectors, sample["cluster"], positions_of(sample), drawn)
    )


def stored_map(store: Store, results: Results, space: Space) -> Map | None:
    """The last run's, if it left one."""
    runs = results.runs(space, limit=1)
    drawn, added = (
        results.points_where("+space = ? AND sampled = ?", space.id, how) for how in (DRAWN, ADDED)
    )
    if not runs or len(drawn) < FEWEST_EVENTS:
        return None
    features = Features(store, results, space, Options(**runs[0]["options"]), drawn)
    sample = np.concatenate([drawn, added])
    return map_of(features, sample, features.of(sample), np.arange(len(drawn)))


def unplaced(results: Results, space: Space, limit: int = CHUNK) -> Points:
    return results.points_where("space = ? AND cluster IS NULL AND usable", space.id, limit=limit)


def write_places(db: sqlite3.Connection, points: Points) -> None:
    for first in range(0, len(points), CHUNK):
        db.executemany(
            "UPDATE events SET cluster = ?, x = ?, y = ?, z = ?, strangeness = ? WHERE id = ?",
            points[first : first + CHUNK][["cluster", "x", "y", "z", "strangeness", "id"]].tolist(),
        )
