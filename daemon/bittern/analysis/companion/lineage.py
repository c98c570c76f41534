"""Which of a run's clusters carry on which of the last run's, going by the events they share."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bittern.arrays import Ints


@dataclass(frozen=True)
class Step:
    kind: str  # born, split, merged or ended
    parent: int | None  # an old cluster's id
    child: int | None  # a new cluster's number
    events: int


def inherit(old: Ints, new: Ints) -> tuple[dict[int, int], list[Step]]:
    """The id that each new cluster takes over, if any, and all else that happened.

    `old` and `new` have a value for each event, negative where it is in no cluster.
    """
    old_sizes, new_sizes = _sizes(old), _sizes(new)
    both = (old >= 0) & (new >= 0)
    shared = Counter(zip(old[both].tolist(), new[both].tolist(), strict=True))
    formerly_clustered = _sizes(new[both])
    heirs: dict[int, int] = {}
    continued, related, steps = set(), set(), []
    for (parent, child), count in sorted(shared.items(), key=lambda pair: (-pair[1], pair[0])):
        most_of_parent = 2 * count >= old_sizes[parent]
        most_of_child = 2 * count >= formerly_clustered[child] and 10 * count >= new_sizes[child]
        if not (most_of_parent or most_of_child):
            continue
        if child not in heirs and parent not in continued:
            heirs[child] = parent
            continued.add(parent)
        else:
            steps.append(Step("merged" if child in heirs else "split", parent, child, count))
        related |= {("old", parent), ("new", child)}
    steps += [Step("born", None, c, n) for c, n in new_sizes.items() if ("new", c) not in related]
    steps += [Step("ended", p, None, n) for p, n in old_sizes.items() if ("old", p) not in related]
    return heirs, steps


def _sizes(clusters: Ints) -> dict[int, int]:
    names, sizes = np.unique(clusters[clusters >= 0], return_counts=True)
    return dict(zip(names.tolist(), sizes.tolist(), strict=True))
