import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from bittern.analysis import metrics, pooling
from bittern.analysis.probe import linear_probe


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@given(st.lists(st.integers(-1, 3), min_size=1, max_size=30))
def test_intra_cluster_cosine_is_the_mean_over_pairs(assignments):
    clusters, vectors = np.array(assignments), noise(len(assignments), 6)
    sets = [vectors[clusters == n] for n in range(4) if (clusters == n).sum() > 1]
    means = [cosine_similarity(one)[np.triu_indices(len(one), 1)].mean() for one in sets]
    expected = pytest.approx(np.mean(means), abs=1e-5) if means else None
    assert metrics.intra_cluster_cosine(vectors, clusters) == expected


def test_undefined_figures_are_none_and_unknown_values_are_left_out():
    controls = {"one": ["x"] * 6, "unknown": [None] * 6}
    scores = metrics.score_clusters(noise(6, 4), np.full(6, -1), [None] * 6, controls)
    assert (scores.silhouette, scores.intra_cosine, scores.v_measure) == (None, None, None)
    assert scores.ami == {"one": None, "unknown": None}
    assert metrics.v_measure(["a", "a", None, "b", "b"], np.array([0, 0, 0, 1, 1])) == 1


def test_vectors_that_are_nearly_one_point_are_called_collapsed():
    clusters = np.arange(20) % 2
    assert metrics.score_clusters(1 + noise(20, 8) / 100, clusters, [], {}).collapsed
    assert not metrics.score_clusters(1 + noise(20, 8), clusters, [], {}).collapsed


def test_band_energy_follows_the_box_and_not_the_loudest_window():
    time = np.arange(16_000) / 16_000
    windows = np.float32([0.1 * np.sin(2 * np.pi * 500 * time), np.sin(2 * np.pi * 5000 * time)])
    energies = pooling.band_energies(windows, 16_000, 300, 800)
    assert energies == pytest.approx([0.1 / 2**0.5, 0], abs=0.005)
    assert pooling.mean(np.eye(2, dtype=np.float32), energies)[0] > 0.95
    assert pooling.band_energies(windows, 16_000, 0, 20_000)[1] == pytest.approx(0.707, abs=0.01)
    assert pooling.band_energies(windows, 16_000, 9000, 12_000) is None


def test_centring_removes_what_a_group_shares():
    vectors, groups = noise(10, 4), ["north", "south"] * 5
    shifted = vectors + np.float32([[5], [-3]] * 5)
    assert np.allclose(*(pooling.centred_by(x, groups) for x in (vectors, shifted)), atol=1e-5)


def test_holding_groups_out_exposes_a_probe_that_only_recognises_recordings():
    groups = np.repeat(np.arange(20), 5)
    vectors, labels = (
        noise(20, 64)[groups] + noise(100, 64, seed=1) / 10,
        [f"{g % 2}" for g in groups],
    )
    assert linear_probe(vectors, labels).accuracy == 1
    held_out = linear_probe(vectors, labels, list(map(str, groups)))
    assert held_out.accuracy_interval[0] < 0.5 < held_out.accuracy_interval[1]


def test_the_probe_leaves_out_rare_classes_and_states_the_baseline():
    probe = linear_probe(noise(44, 4), ["howl"] * 30 + ["bark"] * 10 + ["yip"] * 4)
    assert (probe.n, probe.majority_baseline, probe.too_rare) == (40, 0.75, {"yip": 4})
    assert linear_probe(noise(34, 4), ["howl"] * 30 + ["yip"] * 4) is None
    assert linear_probe(noise(0, 4), []) is None
