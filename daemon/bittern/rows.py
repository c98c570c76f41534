"""Windows as users get them: from files, from a socket or from the store."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bittern.arrays import Doubles, Floats


@dataclass(frozen=True)
class Rows:
    """Consecutive windows of one recording."""

    aru: str
    path: str
    vectors: Floats
    time: Doubles  # UTC seconds, or NaN
    offset: Doubles  # seconds into the recording
    activity: Floats
    site: str = ""
    species: list[list[tuple[str, float]]] = field(default_factory=list)


def joined(parts: Sequence[Rows]) -> Rows:
    return replace(
        parts[0],
        vectors=np.concatenate([part.vectors for part in parts]),
        time=np.concatenate([part.time for part in parts]),
        offset=np.concatenate([part.offset for part in parts]),
        activity=np.concatenate([part.activity for part in parts]),
        species=[scores for part in parts for scores in part.species],
    )
