"""The store's totals and indexes, against going through every recording."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bittern.base
import bittern.gateway
from bittern.base.deployments import set_deployments
from bittern.base.placement import Deployment
from bittern.base.status import base_status
from bittern.base.store import Store, store_path
from bittern.base.tracks import Selection
from bittern.database import Database
from bittern.gateway.outbox import Outbox, outbox_path
from bittern.records import Recording, Space
from bittern.timeline import DAY
from tools.filling import send, send_windows

SPACES = [Space(name, "", 1, 10, "raw", 2) for name in "ab"]
TIMES = st.integers(0, 12).map(lambda n: n * DAY // 3)
STEPS = st.lists(
    st.fixed_dictionaries(
        {
            "recording": st.integers(0, 3),
            "aru": st.sampled_from("XY"),
            "start": st.none() | TIMES,
            "seconds": TIMES,
            "space": st.sampled_from(SPACES),
            "channel": st.integers(0, 1),
            "windows": st.integers(0, 3),
            "site": st.sampled_from(["", "Ridge", "Marsh"]),
        }
    ),
    max_size=8,
)


def take(store, revision, step):
    """A recording is revised, its windows are superseded, and perhaps its ARU moves."""
    anchors = () if step["start"] is None else ((0, step["start"]),)
    fields = f"{step['recording']:032x}", step["aru"], 1, 2, step["seconds"], revision
    send(store, [step["space"], recording := Recording(*fields, anchors=anchors)])
    count, more = step["windows"], {"channel": step["channel"], "revision": revision}
    columns = np.arange(count) * DAY // 4, np.ones((count, 2)), np.zeros(count)
    send_windows(store, step["space"], recording, 5, *columns, **more)
    if step["site"]:
        set_deployments(store, [Deployment(step["aru"].lower(), step["site"])])


def every_track(store, space):
    return store.tracks(space, range(100))


def assert_totals(store):
    tracks = [track for space in SPACES for track in every_track(store, space) if track.windows]
    expected = {}
    for aru in {track.recording.aru for track in tracks}:
        own = [track for track in tracks if track.recording.aru == aru]
        expected[aru] = len({t.recording.id for t in own}), sum(t.windows for t in own)
    status = base_status(store, 0)["arus"]
    assert {each["aru"]: (each["recordings"], each["windows"]) for each in status} == expected
    for space, windows in store.spaces().items():
        assert windows == sum(track.windows for track in every_track(store, space))
        names = {name for t in every_track(store, space) for name in (t.aru, t.site) if name}
        assert store.places(space) == names


@given(STEPS, st.none() | TIMES, st.none() | TIMES, st.sets(st.sampled_from(["x", "Y:1", "RIDGE"])))
def test_totals_and_selections_agree_with_a_scan(tmp_path_factory, steps, since, until, arus):
    with Store(tmp_path_factory.mktemp("base"), create=True) as store, store.transaction():
        for revision, step in enumerate(steps):
            take(store, revision, step)
        assert_totals(store)
        selection, expected = Selection(SPACES[0], list(arus), since, until), Counter()
        first, stop = selection.span
        for track in every_track(store, SPACES[0]):
            named = not arus or {track.aru.upper(), track.site.upper()} & {a.upper() for a in arus}
            offsets = np.arange(track.windows) * DAY // 4
            if not selection.is_timed:
                expected[track.id] = track.windows * bool(named)
            elif track.recording.anchors and offsets.max(initial=0) < (
                track.recording.frames or np.inf
            ):
                expected[track.id] = (
                    bool(named)
                    * ((track.utc(offsets) >= first) & (track.utc(offsets) < stop)).sum()
                )
        found = Counter({chunk.track.id: len(chunk.ids) for chunk in store.windows(selection)})
        bounds = store.bounds(selection)
        for track, count in expected.items():
            bounded = "SELECT count(*) FROM windows WHERE track = ? AND start >= ? AND start < ?"
            assert found[track] == store.value(bounded, track, *bounds[track].tolist()) == count


def older(path, package, steps, tmp_path):
    """A database as a release with only the first migrations made it."""
    (folder := tmp_path / package.__name__).mkdir()
    for step in sorted(Path(package.__file__).with_name("schema").glob("*.sql"))[:steps]:
        shutil.copy(step, folder)
    return Database(path, folder)


def test_an_older_store_and_outbox_open_whole(tmp_path):
    usual = {"start": 0, "seconds": DAY, "channel": 0, "windows": 3, "site": ""}
    with older(store_path(tmp_path), bittern.base, 2, tmp_path) as store:
        for n in range(5):
            take(
                store, 0, usual | {"recording": n // 2, "aru": "XY"[n > 3], "space": SPACES[n % 2]}
            )
    with Store(tmp_path) as store:
        assert store.spaces() == {SPACES[0]: 9, SPACES[1]: 6}
        assert_totals(store)
    with older(outbox_path(tmp_path), bittern.gateway, 1, tmp_path) as old, old.transaction() as db:
        db.execute("INSERT INTO files VALUES ('a.wav', 'card', '', '', NULL, NULL, NULL)")
    with Outbox(outbox_path(tmp_path)) as outbox:
        assert outbox.rows("SELECT card FROM files INDEXED BY files_by_card") == [("card",)]
