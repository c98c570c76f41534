"""An encoder's scores by the Perch paper's protocols, and their geometric means."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from bittern.analysis import pooling
from bittern.analysis.bakeoff.embedding import Embedded, Embedder
from bittern.analysis.bakeoff.prototypes import prototype_auc
from bittern.analysis.bakeoff.results import DatasetTasks, Tasks
from bittern.analysis.bakeoff.species import SpeciesTask
from bittern.analysis.bakeoff.transfer import SHOTS, linear_auc, retrieval_auc


def geometric_mean(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return math.prod(known) ** (1 / len(known)) if known else None


def run_tasks(embedded: list[Embedded], embedder: Embedder, species: SpeciesTask | None) -> Tasks:
    by_dataset = defaultdict(list)
    for one in embedded:
        by_dataset[one.clip.annotation.dataset].append(one)
    rows = [_dataset(*named, embedder, species) for named in sorted(by_dataset.items())]
    retrieval = geometric_mean(row.retrieval for row in rows)
    linear = geometric_mean(row.linear_probe for row in rows)
    classified = geometric_mean(row.species.roc_auc for row in rows if row.species)
    sizes = Counter((one.clip.annotation.dataset, one.clip.label) for one in embedded)
    few = sorted({label for (_, label), size in sizes.items() if size <= SHOTS})
    return Tasks(
        datasets=rows,
        retrieval=retrieval,
        linear_probe=linear,
        prototype_probe=geometric_mean(row.prototype_probe for row in rows),
        species=classified,
        without_species=geometric_mean([retrieval, linear]),
        overall=geometric_mean([retrieval, linear, classified]),
        too_rare=few,
    )


def _dataset(
    name: str, members: list[Embedded], embedder: Embedder, species: SpeciesTask | None
) -> DatasetTasks:
    vectors = np.stack([pooling.mean(one.vectors[one.tiling]) for one in members])
    classes = np.unique([one.clip.label for one in members], return_inverse=True)[1]
    prototype = None
    if embedder.has_spatial:
        prototype = prototype_auc(lambda row: embedder.spatial(members[row]), classes)
    scores = retrieval_auc(vectors, classes), linear_auc(vectors, classes), prototype
    return DatasetTasks(name, *scores, species.score(members) if species else None)
