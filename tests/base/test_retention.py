from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bittern.analysis.companion.events import drop_deleted, read_new_windows
from bittern.analysis.companion.results import Results
from bittern.base.clips import clip_state, request_clip
from bittern.base.effort import effort
from bittern.base.labels import add_labels, label_span
from bittern.base.retention import Retention
from bittern.base.search.index import Index
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.timeline import DAY
from tools import harness
from tools.planted import Field

TODAY = 21_000


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


def live_through(retention, days):
    for day in days:
        while retention.step(day * DAY + 1):
            pass


def held(store):
    return sum(store.spaces().values())


def test_old_windows_go_with_their_events_and_clips_but_labelled_ones_stay(store):
    field, retention = Field(dimensions=256, arus=1, windows_per_file=1000), Retention(store, 3)
    field.record(store, 5000)
    first = store.recording(next(iter(field.truth)))
    add_labels(store, [label_span(first, 101, 2, "owl")], 0, heard=True, source="test")
    add_labels(store, [label_span(first, 501, 2, "owl")], 0, heard=False, source="test")
    clips = [request_clip(store, first, offset, 5) for offset in (100, 500)]
    with store.transaction() as db:
        db.execute("UPDATE clips SET requested = ?", (TODAY * DAY - 1,))
    live_through(retention, [TODAY])
    field.record(store, 1000)
    index, results = Index(store, field.space), Results(store.data)
    index.update()
    read_new_windows(store, results)
    live_through(retention, range(TODAY + 1, TODAY + 4))
    assert held(store) == 6000
    pages = store.value("PRAGMA page_count")

    live_through(retention, [TODAY + 4])
    assert held(store) == 1000 + 3
    assert store.value("PRAGMA page_count") < 0.6 * pages
    assert [clip_state(store, clip)[0] for clip in clips] == ["pending", "unknown"]
    seconds = sum(
        (Counter(hour.seconds) for hour in effort(store, Selection(field.space))), Counter()
    )
    del seconds["no audio"]
    assert seconds == {"analysed": 2502.5 + 10, "expired": 5 * 2502.5 - 10}
    drop_deleted(store, results)
    assert {e.track for e in results.events(field.space)} - {1} == {6}
    assert results.value("SELECT windows FROM spaces") == len(index.update()[1]) == 1003
    assert len(index.nearest(np.ones(256, np.float32), Selection(field.space), 10)[0]) == 10


@given(st.lists(st.sampled_from([0, 1, 2, TODAY, TODAY + 1, TODAY + 2, 40_000]), max_size=12))
def test_nothing_goes_before_the_base_has_seen_enough_days(tmp_path_factory, days):
    with Store(tmp_path_factory.mktemp("base"), create=True) as store:
        Field(dimensions=8, arus=1).record(store, 10)
        live_through(Retention(store, 3), days)
        assert held(store) == 10 or len(set(days)) >= 5


def test_a_base_deletes_only_when_it_is_told_to(apart):
    with Store(apart.base_data, create=True) as store:
        Field(dimensions=8).record(store, 100)
        live_through(Retention(store, None), range(100, 110))
        with apart.base():
            assert held(store) == 100
        with apart.base(keep_days=5):
            harness.wait_until(lambda: held(store) == 0)
