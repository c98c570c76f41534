"""From the companion's three dimensions to a page's two."""

import numpy as np
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from bittern.analysis.companion.results import Points
from bittern.arrays import Doubles

VIEWS = Rotation.from_quat(np.random.RandomState(0).normal(size=(200, 4))).as_matrix()[:, :, :2]
MOST_CLUSTERS = 100


def flattened(points: Points, exemplars: Points) -> Doubles:
    """Seen from where the clusters hide each other least. That moves only when exemplars do."""
    exemplars = exemplars[np.isfinite(exemplars["x"])]
    clusters = np.unique(exemplars["cluster"])[:MOST_CLUSTERS]
    centres = [_places(exemplars[exemplars["cluster"] == n]).mean(axis=0) for n in clusters]
    seen = np.reshape(centres, (-1, 3)) @ VIEWS
    crowding = [np.sum(1 / (pdist(view, "sqeuclidean") + 0.1)) for view in seen]
    flat: Doubles = _places(points) @ VIEWS[np.argmin(crowding)]
    return flat


def _places(points: Points) -> Doubles:
    return np.column_stack([points[axis] for axis in "xyz"]).astype(float)
