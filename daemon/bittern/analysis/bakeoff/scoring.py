"""The probes, the clustering and the negative controls of one cell."""

from collections import Counter
from importlib.metadata import version
from inspect import getsource

import numpy as np
from sklearn.metrics import v_measure_score

from bittern.analysis import clustering
from bittern.analysis.bakeoff.background import Gate
from bittern.analysis.bakeoff.cache import Cache, content_key
from bittern.analysis.bakeoff.cells import Pooled
from bittern.analysis.bakeoff.dataset import Clip
from bittern.analysis.bakeoff.embedding import Embedded
from bittern.analysis.bakeoff.results import Cell
from bittern.analysis.clustering import SEED, cluster_points, project
from bittern.analysis.metrics import score_clusters
from bittern.analysis.probe import Interval, linear_probe, middle_95
from bittern.arrays import Floats, Ints

RERUNS, RESAMPLES = 4, 40


def held_out_groups(clips: list[Clip]) -> tuple[str | None, dict[Clip, str]]:
    """The widest thing that can be held out whole, and each clip's. Its file stands in for none."""
    kinds = {
        "group": [clip.annotation.group for clip in clips],
        "ARU": [clip.aru or "" for clip in clips],
        "recording": [""] * len(clips),
    }
    for kind, values in kinds.items():
        groups = {c: value or str(c.source.path) for c, value in zip(clips, values, strict=True)}
        if (any(values) or kind == "recording") and 1 < len(set(groups.values())) < len(clips):
            return kind, groups
    return None, {}


def score_cell(
    cell: Cell, pooled: Pooled, groups: dict[Clip, str], cache: Cache, *, as_report: bool
) -> None:
    vectors, labels = pooled.vectors, [one.clip.label for one in pooled.members]
    cell.applicable, cell.n, cell.notes = True, len(labels), pooled.notes
    if probe := linear_probe(vectors, labels):
        cell.probe, cell.probe_accuracy = probe, probe.accuracy
        cell.majority_baseline = probe.majority_baseline
        cell.balanced_accuracy = probe.balanced_accuracy
    if groups:
        _hold_out(cell, vectors, labels, [groups[one.clip] for one in pooled.members])

    clusters = cluster_points(_projected(vectors, 3, cache))
    controls = _controls(pooled.members, mixed=as_report and cell.dbs)
    scores = score_clusters(vectors, clusters, labels, controls)
    cell.clusters, cell.noise_share, cell.ami = scores.clusters, scores.noise_share, scores.ami
    cell.silhouette, cell.intra_cosine = scores.silhouette, scores.intra_cosine
    cell.v_measure, cell.collapsed = scores.v_measure, scores.collapsed
    if cell.v_measure is not None:
        cell.v_interval = _v_interval(pooled, labels, clusters, cache)
    cell.assignments = clusters.tolist()
    points = np.nan_to_num(_projected(vectors, 2, cache)).tolist()
    cell.points = [(round(x, 3), round(y, 3)) for x, y in points]


def _hold_out(cell: Cell, vectors: Floats, labels: list[str], groups: list[str]) -> None:
    """A class that is all in one group would have nothing to be learnt from."""
    spread = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    rows = [row for row, label in enumerate(labels) if spread[label] > 1]
    if rows:
        kept = [labels[row] for row in rows], [groups[row] for row in rows]
        cell.held_out = linear_probe(vectors[rows], *kept)
    if cell.probe and (lone := [c.label for c in cell.probe.classes if spread[c.label] == 1]):
        cell.notes.append(f"Found in one place only, and so not held out: {', '.join(lone)}.")


def _projected(vectors: Floats, dimensions: int, cache: Cache) -> Floats:
    key = content_key(f"{version('umap-learn')} {getsource(clustering)} {dimensions}", vectors)
    if not (found := cache.load(key)):
        cache.save(key, found := [project(vectors, dimensions)])
    return found[0]


def _controls(members: list[Embedded], mixed: bool) -> dict[str, list[object]]:
    times = [one.clip.time for one in members]
    controls: dict[str, list[object]] = {
        "aru": [one.clip.aru for one in members],
        "hour": [time and time.hour for time in times],
        "month": [time and time.month for time in times],
        "year": [time and time.year for time in times],
        "windows": [len(one.vectors) > 1 for one in members],
        "gate": [one.context.gate == Gate.PASSED for one in members],
    }
    if mixed:
        controls["subtracted"] = [one.background is not None for one in members]
    return controls


def _v_interval(pooled: Pooled, labels: list[str], clusters: Ints, cache: Cache) -> Interval:
    """Over reruns as well as clips: UMAP's luck often moves a V-measure more than the sample's."""
    truth, random = np.unique(labels, return_inverse=True)[1], np.random.default_rng(SEED)
    runs, samples = [(truth, clusters)], []
    for order in (random.permutation(len(truth)) for _ in range(RERUNS)):
        runs.append((truth[order], cluster_points(_projected(pooled.vectors[order], 3, cache))))
    for known, found in runs:
        draws = (random.integers(len(known), size=len(known)) for _ in range(RESAMPLES))
        scores = np.array([v_measure_score(known[rows], found[rows]) for rows in draws])
        # Repeated clips inflate the score, so resamples give the width but not the centre.
        samples.append(scores - np.median(scores) + v_measure_score(known, found))
    return middle_95(np.concatenate(samples).clip(0, 1))
