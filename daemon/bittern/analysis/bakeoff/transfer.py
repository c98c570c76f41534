"""The Perch paper's retrieval and few-shot tasks (section 2.5.1), scored by ROC-AUC."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from bittern.analysis.clustering import SEED
from bittern.arrays import Floats, Ints

QUERIES_PER_CLASS = 50
SHOTS, DRAWS, STEPS = 16, 5, 10_000


def retrieval_auc(vectors: Floats, classes: Ints) -> float | None:
    """How well one example ranks the rest of its class first, by cosine. Classes weigh equally."""
    units, random, by_class = normalize(vectors), np.random.default_rng(SEED), []
    for number in np.unique(classes):
        same = classes == number
        if 1 < same.sum() < len(classes):
            queries = random.permutation(np.flatnonzero(same))[:QUERIES_PER_CLASS]
            pairs = ((np.delete(same, q), np.delete(units @ units[q], q)) for q in queries)
            by_class.append(np.mean([roc_auc_score(*pair) for pair in pairs]))
    return float(np.mean(by_class)) if by_class else None


def few_shot_draws(classes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Rows to train on, 16 of each class that has more, and the rest of those classes."""
    members = [np.flatnonzero(classes == number) for number in np.unique(classes)]
    members, random = [rows for rows in members if len(rows) > SHOTS], np.random.default_rng(SEED)
    for _ in range(DRAWS if len(members) > 1 else 0):
        halves = (np.split(random.permutation(rows), [SHOTS]) for rows in members)
        train, test = map(np.concatenate, zip(*halves, strict=True))
        yield train, test


def linear_auc(vectors: Floats, classes: Ints) -> float | None:
    scores = []
    for train, test in few_shot_draws(classes):
        model = LogisticRegression(max_iter=STEPS).fit(vectors[train], classes[train])
        scores.append(macro_auc(classes[test], model.predict_proba(vectors[test])))
    return float(np.mean(scores)) if scores else None


def macro_auc(classes: Ints, scores: NDArray[np.floating]) -> float:
    """`scores` has a column for each class that occurs, in order."""
    return float(roc_auc_score(classes[:, None] == np.unique(classes), scores))
