"""The report's recipe: UMAP to a few dimensions, then HDBSCAN."""

import importlib
import inspect
import warnings

import numpy as np

from bittern.arrays import Floats, Ints

SEED = 42
NEIGHBOURS = 15
NOISE = -1


def project(vectors: Floats, dimensions: int = 3, start: Floats | None = None) -> Floats:
    """Identical vectors get one point. Too few to have a shape all get the origin."""
    distinct, first, copies = np.unique(vectors, axis=0, return_index=True, return_inverse=True)
    if len(distinct) <= dimensions + 1:
        return np.zeros((len(vectors), dimensions), np.float32)
    umap = importlib.import_module("umap")  # compiles for many seconds, and is not typed

    order = np.argsort(first)  # UMAP depends on the order of rows, so keep the caller's
    # From 0.6 on, the layout that the report used must be asked for by name.
    named = "compatibility_layout" in inspect.signature(umap.UMAP).parameters
    reducer = umap.UMAP(
        n_components=dimensions,
        n_neighbors=min(NEIGHBOURS, len(distinct) - 1),
        min_dist=0.1,
        metric="cosine",
        random_state=SEED,
        n_jobs=1,
        init="spectral" if start is None else start[first[order]],
        **({"compatibility_layout": True} if named else {}),
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        points = reducer.fit_transform(distinct[order])
    return np.asarray(points, np.float32)[np.argsort(order)][copies]


def cluster_points(points: Floats, min_cluster_size: int = 5) -> Ints:
    """A cluster number for each point, or NOISE."""
    clusters = np.full(len(points), NOISE, np.int64)
    placed = np.isfinite(points).all(axis=1)  # UMAP gives NaN to a point with no neighbours
    if placed.sum() > min_cluster_size and np.ptp(points[placed], axis=0).any():
        import hdbscan

        model = hdbscan.HDBSCAN(min_cluster_size=min_cluster_size, core_dist_n_jobs=1)
        clusters[placed] = model.fit_predict(points[placed])
    return clusters
