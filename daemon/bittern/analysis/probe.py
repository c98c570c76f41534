"""The linear probe: how well labels can be read off vectors that the classifier has not seen."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from bittern.analysis.clustering import SEED
from bittern.arrays import Floats, Ints

FOLDS = 5
MIN_PER_CLASS = 5
RESAMPLES = 1000

Interval = tuple[float, float]
Folds = list[tuple[Ints, Ints]]


class ClassScore(Struct, frozen=True):
    label: str
    n: int
    precision: float
    recall: float
    f1: float


class Probe(Struct, frozen=True):
    n: int
    accuracy: float
    accuracy_interval: Interval  # 95%
    balanced_accuracy: float
    balanced_interval: Interval
    majority_baseline: float
    classes: list[ClassScore]  # means over the folds
    too_rare: dict[str, int]  # classes left out, and their sizes


def linear_probe(
    vectors: Floats, labels: Sequence[str], groups: Sequence[str] | None = None
) -> Probe | None:
    """With groups, each stays on one side of every split. None if there is nothing to learn."""
    sizes = Counter(labels)
    rows = common_rows(labels)
    names, truth = np.unique([labels[row] for row in rows], return_inverse=True)
    units = np.arange(len(rows))
    if groups is not None:
        units = np.unique([groups[row] for row in rows], return_inverse=True)[1]
    if len(names) < 2 or not units.any():
        return None
    vectors, guesses = vectors[rows], np.empty_like(truth)
    splits = folds(truth, None if groups is None else units)
    for train, test in splits:
        guesses[test] = _predict(vectors[train], truth[train], vectors[test])
    right = guesses == truth
    counts = np.bincount(truth)
    balanced_accuracy = float((np.bincount(truth, right) / counts).mean())
    plain = _binomial_interval(float(right.mean()), len(rows))
    # A mean over classes is as uncertain as a plain accuracy on this many clips.
    balanced = _binomial_interval(balanced_accuracy, len(counts) ** 2 / (1 / counts).sum())
    if groups is not None:
        # Clips of a group are not independent, but a few groups can also agree by luck.
        by_group = _intervals(truth, right, units)
        plain, balanced = _widest(plain, by_group[0]), _widest(balanced, by_group[1])
    return Probe(
        n=len(rows),
        accuracy=float(right.mean()),
        accuracy_interval=plain,
        balanced_accuracy=balanced_accuracy,
        balanced_interval=balanced,
        majority_baseline=float(counts.max() / len(truth)),
        classes=_class_scores(names.tolist(), truth, guesses, splits),
        too_rare={label: n for label, n in sorted(sizes.items()) if n < MIN_PER_CLASS},
    )


def common_rows(labels: Sequence[str]) -> list[int]:
    sizes = Counter(labels)
    return [row for row, label in enumerate(labels) if sizes[label] >= MIN_PER_CLASS]


def folds(truth: Ints, groups: Ints | None = None) -> Folds:
    if groups is None:
        splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=SEED)
    else:
        count = min(FOLDS, len(np.unique(groups)))
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=SEED)
    return [(train, test) for train, test in splitter.split(truth, truth, groups) if len(test)]


def middle_95(samples: Sequence[float] | NDArray[np.floating[Any]]) -> Interval:
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def _predict(train: Floats, truth: Ints, test: Floats) -> Ints:
    if len(np.unique(truth)) == 1:  # the other classes are all in the groups held out
        return np.full(len(test), truth[0])
    model = LogisticRegression(max_iter=2000, C=1.0, class_weight="balanced", random_state=SEED)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return np.asarray(model.fit(train, truth).predict(test))


def _intervals(truth: Ints, right: NDArray[np.bool_], units: Ints) -> tuple[Interval, Interval]:
    """Of plain and of balanced accuracy, resampling whole units."""
    random, count = np.random.default_rng(SEED), units.max() + 1
    plain, balanced = [], []
    for _ in range(RESAMPLES):
        weights = np.bincount(random.integers(count, size=count), minlength=count)[units]
        hits, totals = np.bincount(truth, weights * right), np.bincount(truth, weights)
        plain.append(hits.sum() / totals.sum())
        balanced.append((hits[totals > 0] / totals[totals > 0]).mean())
    return middle_95(plain), middle_95(balanced)


def _binomial_interval(share: float, trials: float) -> Interval:
    """Jeffreys's, which unlike the bootstrap still has a width at a perfect score."""
    low, high = beta.interval(0.95, share * trials + 0.5, (1 - share) * trials + 0.5)
    return _widest((float(low), float(high)), (share, share))


def _widest(one: Interval, other: Interval) -> Interval:
    return min(one[0], other[0]), max(one[1], other[1])


def _class_scores(names: list[str], truth: Ints, guesses: Ints, splits: Folds) -> list[ClassScore]:
    by_fold = [
        precision_recall_fscore_support(
            truth[test], guesses[test], labels=range(len(names)), zero_division=0
        )
        for _, test in splits
    ]
    *figures, support = np.array(by_fold, float).transpose(1, 2, 0)
    # A fold that holds none of a class says nothing about it.
    means = np.array([np.average(figure, axis=1, weights=support > 0) for figure in figures])
    return [
        ClassScore(name, int(support[number].sum()), *means[:, number].tolist())
        for number, name in enumerate(names)
    ]
