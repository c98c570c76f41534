"""How good a clustering is. A figure that is undefined for the data is None."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from sklearn import metrics
from sklearn.preprocessing import normalize

from bittern.analysis.clustering import NOISE, SEED
from bittern.arrays import Floats, Ints

SILHOUETTE_SAMPLE = 4000  # its cost is the square of this
COLLAPSED_COSINE = 0.99


class ClusterScores(Struct, frozen=True):
    clusters: int
    noise_share: float
    silhouette: float | None
    intra_cosine: float | None
    collapsed: bool  # the vectors are all but one point, so the silhouette flatters them
    v_measure: float | None
    ami: dict[str, float | None]


def score_clusters(
    vectors: Floats,
    clusters: Ints,
    labels: Sequence[object],
    controls: Mapping[str, Sequence[object]],
) -> ClusterScores:
    """Labels and controls have a value for each vector, None where it is unknown."""
    cosine = intra_cluster_cosine(vectors, clusters)
    return ClusterScores(
        clusters=len(np.unique(clusters[clusters != NOISE])),
        noise_share=float(np.mean(clusters == NOISE)) if len(clusters) else 0.0,
        silhouette=silhouette(vectors, clusters),
        intra_cosine=cosine,
        collapsed=cosine is not None and cosine >= COLLAPSED_COSINE,
        v_measure=v_measure(labels, clusters),
        ami={name: ami(values, clusters) for name, values in controls.items()},
    )


def silhouette(vectors: Floats, clusters: Ints) -> float | None:
    """By cosine, in the embedding space, without noise."""
    rows = np.flatnonzero(clusters != NOISE)
    if len(rows) > SILHOUETTE_SAMPLE:
        rows = np.random.default_rng(SEED).choice(rows, SILHOUETTE_SAMPLE, replace=False)
    if not 1 < len(np.unique(clusters[rows])) < len(rows):
        return None
    return float(metrics.silhouette_score(vectors[rows], clusters[rows], metric="cosine"))


def intra_cluster_cosine(vectors: Floats, clusters: Ints) -> float | None:
    """The mean over clusters of the mean cosine between two different members."""
    cosines = []
    for cluster in np.unique(clusters[clusters != NOISE]):
        units = normalize(vectors[clusters == cluster])
        if pairs := len(units) * (len(units) - 1):
            total = units.sum(axis=0, dtype=np.float64)
            cosines.append((total @ total - np.count_nonzero(units.any(axis=1))) / pairs)
    return float(np.mean(cosines)) if cosines else None


def v_measure(labels: Sequence[object], clusters: Ints) -> float | None:
    """Noise counts as one more cluster."""
    known = _known(labels, clusters)
    return float(metrics.v_measure_score(*known)) if known else None


def ami(control: Sequence[object], clusters: Ints) -> float | None:
    """Noise counts as one more cluster."""
    known = _known(control, clusters)
    return float(metrics.adjusted_mutual_info_score(*known)) if known else None


def _known(values: Sequence[object], clusters: Ints) -> tuple[list[int], Ints] | None:
    """The rows that have a value, unless the values are all the same or all different."""
    rows = [row for row, value in enumerate(values) if value is not None]
    numbers: dict[object, int] = {}
    coded = [numbers.setdefault(values[row], len(numbers)) for row in rows]
    return (coded, clusters[rows]) if 1 < len(numbers) < len(rows) else None
