import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bittern.base.search import index
from bittern.base.search.index import Index
from bittern.base.search.queries import Query, search, window_query
from bittern.base.search.vectors import unit
from bittern.base.store import Store, store_path
from bittern.base.tracks import Selection
from bittern.rows import joined
from tests.rigs import shared
from tools.filling import add_files, send_windows
from tools.planted import FIRST_UTC, HOP, Field


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    field = Field(dimensions=192, arus=3, windows_per_file=500)
    with Store(tmp_path_factory.mktemp("data"), create=True) as store:
        field.record(store, 12_000)
        yield store, field.space


def exact(store, selection, vector):
    found = [unit(rows.vectors) @ unit(vector) for rows in store.read(selection)]
    return np.sort(np.concatenate([[], *found]))[::-1][:10]


def test_the_bits_find_the_true_neighbours_among_few_candidates(filled, monkeypatch):
    store, space = filled
    monkeypatch.setattr(index, "CANDIDATES", 120)
    monkeypatch.setattr(index, "SCANNED_AT_ONCE", 500)
    rows, recalls = joined(list(store.read())), []
    for vector in rows.vectors[rows.activity > 3][::80]:
        _, cosines = Index(store, space).nearest(vector, Selection(space), 10)
        tenth = np.sort(unit(rows.vectors) @ unit(vector))[-10]
        recalls.append(np.mean(cosines >= tenth - 1e-6))
    assert np.mean(recalls) >= 0.95


@settings(max_examples=20)
@given(
    st.integers(1, 12_000),
    st.sampled_from(["ARU0", "aru2"]),
    st.integers(0, 30_000),
    st.integers(1, 9000),
)
def test_a_filtered_search_equals_a_scan_of_the_selection(filled, window, aru, start, seconds):
    store, space = filled
    selection = Selection(space, [aru], FIRST_UTC + start, FIRST_UTC + start + seconds)
    query = window_query(store, space, window)
    hits = search(store, query, selection, 10, overlapping=True)
    assert [hit.score for hit in hits] == pytest.approx(
        exact(store, selection, query.vector), abs=1e-5
    )


def test_results_overlap_neither_the_query_nor_each_other(filled):
    store, space = filled
    query = window_query(
        store, space, int(np.argmax(joined(list(store.read())).activity[:500])) + 1
    )
    sounds = [query.sound, *search(store, query, Selection(space), 40)]
    assert len(sounds) == 41
    assert not any(a.overlaps(b) for n, a in enumerate(sounds) for b in sounds[:n])


def test_the_index_follows_a_torn_file_a_superseded_window_and_another_store(tmp_path):
    field = Field(dimensions=32, arus=1, windows_per_file=100)
    space, wanted = field.space, np.linspace(-1, 1, 32, dtype=np.float32)

    def best(store):
        return search(store, Query(wanted), Selection(space), 1, overlapping=True)[0]

    with Store(tmp_path, create=True) as store:
        field.record(store, 300)
        assert best(store).score < 0.9
        (codes,) = tmp_path.rglob("codes")
        codes.write_bytes(codes.read_bytes()[:-200])
        recording, start = store.recording(next(iter(field.truth))), np.array([500 * HOP])
        send_windows(store, space, recording, HOP, start, wanted[None], np.ones(1))
        assert best(store).score > 0.999
        assert len(Index(store, space).update()[1]) == 301
        send_windows(
            store,
            space,
            recording,
            HOP,
            start,
            -wanted[None],
            np.ones(1),
            revision=1,
            since=500 * HOP,
        )
        assert best(store).score < 0.9
    with Store(tmp_path / "other", create=True) as other:
        Field(dimensions=32, seed=1).record(other, 100)
    shutil.copy(store_path(tmp_path / "other"), store_path(tmp_path))
    with Store(tmp_path) as store:
        assert best(store).score == pytest.approx(
            exact(store, Selection(space), wanted)[0], abs=1e-5
        )


def test_the_command_finds_the_file_that_a_clip_is(tmp_path):
    files = sorted(shared("corpus/clips/esc10/audio").iterdir())[:12]
    with Store(tmp_path, create=True) as store:
        add_files(store, files, "logmel")
    command = [sys.executable, "-m", "bittern", "search", files[5], "--data", tmp_path, "--json"]
    hits = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert hits[0]["path"] == str(files[5])
    assert hits[0]["score"] > 0.999 > hits[-1]["score"]
