"""Events follow the store, in whatever order its windows come and go."""

import shutil
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bittern.analysis.companion import events as following
from bittern.analysis.companion.lineage import inherit
from bittern.analysis.companion.results import Results
from bittern.analysis.companion.segments import LONGEST_SECONDS, segment
from bittern.audio.activity import ACTIVE_DB
from bittern.base.backup import back_up
from bittern.base.store import Store, store_path
from bittern.records import Recording, Space
from tools.filling import send, send_windows

SPACE, HOP = Space("test", "none", 1000, 5000, "raw", 8), 2500
RECORDING = Recording("a" * 16, "ARU", 2000, 1, 10**8)
VECTORS = np.random.default_rng(0).random((2000, 8), np.float32)
levels = st.lists(st.sampled_from([0.0, 2.9, 3.0, 8.0, 20.0]), min_size=1, max_size=60)


def deliver(store, rows, activity, **more):
    rows = np.array(rows, np.int64)
    send(store, [SPACE, RECORDING])
    send_windows(
        store, SPACE, RECORDING, HOP, rows * HOP, VECTORS[rows], np.array(activity), **more
    )


def spans(store, results):
    following.read_new_windows(store, results)
    following.drop_deleted(store, results)
    return sorted((e.offset, e.seconds, e.id) for e in results.events(SPACE))


@pytest.fixture
def opened(tmp_path):
    with Store(tmp_path, create=True) as store, Results(tmp_path) as results:
        yield store, results


@given(levels, st.sets(st.integers(0, 59), max_size=5))
def test_each_active_window_is_in_one_short_unbroken_event(activity, missing):
    rows = np.array([n for n in range(len(activity)) if n not in missing], np.int64)
    heard = np.array(activity, np.float32)[rows]
    parts = [rows[part] for part in segment(rows * HOP, heard, SPACE, HOP)]
    assert [n for part in parts for n in part] == rows[heard >= ACTIVE_DB].tolist()
    for part in parts:
        assert (np.diff(part) == 1).all()
        assert (part[-1] - part[0]) * HOP <= LONGEST_SECONDS * SPACE.rate


def test_a_long_run_is_cut_where_it_is_softest():
    activity = np.array([9, 9, 9, 4, 9, 9], np.float32)
    assert segment(np.arange(6) * HOP, activity, SPACE, HOP) == [slice(0, 3), slice(3, 6)]


@settings(max_examples=20)
@given(levels, st.randoms(use_true_random=False))
def test_the_order_of_arrival_makes_no_difference(activity, random):
    rows = list(range(1420, 1420 + len(activity)))  # across the end of the first hour
    pieces = [rows[n : n + 7] for n in range(0, len(rows), 7)]
    random.shuffle(pieces)
    outcomes = []
    for deliveries in ([rows], pieces):
        with (
            tempfile.TemporaryDirectory() as data,
            Store(data, create=True) as store,
            Results(data) as results,
        ):
            for piece in deliveries:
                deliver(store, piece, [activity[n - 1420] for n in piece])
                found = spans(store, results)
            vectors = results.vectors(SPACE, [event for *_, event in found]).tolist()
            counts = results.row("SELECT windows, events FROM spaces")
            assert counts == (len(rows), len(found))
            outcomes.append(([span[:2] for span in found], vectors))
    assert outcomes[0] == outcomes[1]


def test_an_event_keeps_its_id_as_it_grows_and_is_the_mean_of_its_windows(opened):
    store, results = opened
    deliver(store, [3, 4], [9, 0])
    assert spans(*opened) == [(7.5, 5, 1)]
    deliver(store, [1, 2], [0, 9])
    assert spans(*opened) == [(5, 7.5, 1)]
    assert results.vectors(SPACE, [1])[0] == pytest.approx(VECTORS[2:4].mean(axis=0), abs=0.01)


def test_superseded_windows_take_their_events_with_them(opened):
    store, results = opened
    deliver(store, [0, 1, 2, 1500], [9, 0, 9, 9])
    assert len(spans(*opened)) == 3
    deliver(store, [1], [0], revision=1, since=HOP)  # the file turned out to be shorter
    assert spans(*opened) == [(0, 5, 1)]
    assert np.isnan(results.vectors(SPACE, [2, 3])).all()


@pytest.mark.parametrize("since_restored", [[], [10, 20, 30]])
def test_a_store_restored_from_a_backup_is_read_afresh(tmp_path, since_restored):
    with Results(tmp_path) as results:
        with Store(tmp_path, create=True) as store:
            deliver(store, [0], [9])
            back_up(tmp_path, tmp_path / "backup")
            deliver(store, [4, 6], [9, 9])
            assert len(spans(store, results)) == 3
        shutil.copy(store_path(tmp_path / "backup"), store_path(tmp_path))
        with Store(tmp_path) as store:
            deliver(store, since_restored, [9] * len(since_restored))
            assert [s[0] for s in spans(store, results)] == [2.5 * n for n in [0, *since_restored]]


def test_splits_merges_births_and_ends_are_told_apart():
    old = np.repeat([10, 10, 20, 30, -1, 40], [12, 8, 15, 6, 7, 5])
    new = np.repeat([0, 1, 2, 2, 3, -1], [12, 8, 15, 6, 7, 5])
    heirs, steps = inherit(old, new)
    assert heirs == {0: 10, 2: 20}
    assert {(s.kind, s.parent, s.child, s.events) for s in steps} == {
        ("split", 10, 1, 8),
        ("merged", 30, 2, 6),
        ("born", None, 3, 7),
        ("ended", 40, None, 5),
    }


@given(st.lists(st.tuples(st.integers(-2, 4), st.integers(-1, 4)), min_size=1))
def test_every_cluster_is_accounted_for_and_no_id_is_given_twice(pairs):
    old, new = np.array(pairs).T
    heirs, steps = inherit(old, new)
    assert len(set(heirs.values())) == len(heirs)
    assert {*heirs, *(s.child for s in steps)} - {None} == set(new[new >= 0])
    assert {*heirs.values(), *(s.parent for s in steps)} - {None} == set(old[old >= 0])
    assert inherit(old, np.where(old >= 0, 4 - old, -1)) == ({4 - n: n for n in old if n >= 0}, [])
