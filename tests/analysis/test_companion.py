"""Runs, on planted vectors and on real audio."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pytest
from matplotlib.image import imread
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from bittern.analysis.annotations import gather
from bittern.analysis.companion.importing import import_annotations
from bittern.analysis.companion.labelled import event_labels, label_events
from bittern.analysis.companion.origins import origins_of
from bittern.analysis.companion.results import Results, State, summary, summary_lines
from bittern.analysis.companion.rounds import Companion
from bittern.base.clips import clip_state
from bittern.base.labels import add_labels, label_span, undo
from bittern.base.placement import place
from bittern.base.store import Store
from bittern.cli.analyse import report
from bittern.disk import locked
from bittern.records import LOCAL_GATEWAY, Recording
from bittern.settings import Settings
from tests.rigs import ROOT, shared
from tools.filling import add_files, send, send_windows
from tools.planted import HOP, RARE, RATE, Field

NOW = 1.8e9


class Base:
    def __init__(self, store, results):
        self.store, self.results, self.data = store, results, store.data
        self.field = Field(dimensions=128, arus=3, windows_per_file=200)
        self.space = self.field.space

    def companion(self, sample=600, **settings):
        return Companion(self.store, self.results, Settings(**settings), sample)

    def run(self, now=NOW, **settings):
        self.companion(**settings).round(now, at_once=True)
        return summary(self.data)[0]

    def record(self, windows, **more):
        self.field.record(self.store, windows, **{"types": 4, **more})

    def events(self):
        return self.results.events(self.space)

    def agreement(self):
        pairs = [(self.field.type_of(event), event.cluster) for event in self.events()]
        return adjusted_rand_score(*zip(*pairs, strict=True))

    def deliver(self, vectors, aru="ARU"):
        """One event for each vector, a minute apart."""
        recording = Recording(aru.encode().hex().ljust(32, "0"), aru, RATE, 1, 3600 * RATE)
        send(self.store, [self.space, recording])
        starts, activity = np.arange(len(vectors)) * 60 * RATE, np.full(len(vectors), 9)
        send_windows(self.store, self.space, recording, HOP, starts, vectors, activity)
        return recording


@pytest.fixture
def base(tmp_path):
    with Store(tmp_path, create=True) as store, Results(tmp_path) as results:
        yield Base(store, results)


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=ROOT
    )


def test_a_sample_finds_the_types_of_all_events_and_ids_survive_more_data(base):
    base.record(20_000, rare=15)
    first, before = base.run(), base.events()
    assert first["sampled"] < first["events"] / 2
    assert base.agreement() > 0.9
    (rare,) = {event.cluster for event in before if base.field.type_of(event) == RARE}
    assert rare >= 0
    assert len(base.results.events(base.space, cluster=rare)) == 15
    for cluster in base.results.clusters(base.space):
        exemplars = base.results.exemplars(base.space, cluster.id)
        assert len(exemplars) >= 5
        assert {event.cluster for event in exemplars} == {cluster.id}
    base.record(2000)
    assert base.run()["run"] == first["run"] + 1
    pairs = [(a, b) for a, b in zip(before, base.events(), strict=False) if a.cluster >= 0]
    assert np.mean([a.cluster == b.cluster for a, b in pairs]) >= 0.95


def test_arrivals_are_placed_between_runs_and_new_sounds_get_clips(base):
    base.record(4000)
    first = base.run(new_clips_mb=0)
    names = {base.field.type_of(e): e.cluster for e in base.events() if e.strangeness < 0.9}
    base.record(1000, rare=12)
    base.companion().round(NOW + 5)  # as after a restart
    assert summary(base.data)[0]["run"] == first["run"]
    arrivals = base.events()[first["events"] :]
    assert all(event.position for event in arrivals)
    assert np.mean([e.cluster == names.get(base.field.type_of(e), -1) for e in arrivals]) > 0.95
    new = [s for s in base.results.new_sounds(base.space) if base.field.type_of(s.event) == RARE]
    assert len(new) >= 11
    assert len({sound.kind for sound in new}) == 1
    assert [clip_state(base.store, s.clip)[0] for s in new if s.clip] == ["pending"] * 3

    assert base.run(NOW + 10)["clusters"] == first["clusters"] + 1
    born = base.results.lineage(base.space)[0]
    assert (born.kind, born.time, born.events) == ("born", NOW + 10, 12)


def test_clips_keep_to_the_days_budget(base):
    base.record(2000)
    companion = base.companion(new_clips_mb=0.06)
    companion.round(NOW)
    base.record(500, rare=10)
    seconds = f"SELECT total(stop - start) / {RATE} FROM clips"
    companion.round(NOW + 5)
    today = base.store.value(seconds)
    assert 0 < today <= 12
    companion.round(NOW + 80_000)
    assert today < base.store.value(seconds) <= 24


def test_runs_wait_for_the_timer_and_for_a_change(base):
    companion = base.companion(analyse_every=600)

    def runs_by(seconds):
        companion.round(NOW + seconds)
        return len(base.results.runs(base.space))

    base.record(50)
    assert runs_by(0) == 1
    base.record(500)
    assert [runs_by(5), runs_by(35)] == [1, 2]  # early, as the events have doubled
    base.record(100)
    assert [runs_by(600), runs_by(640), runs_by(5000)] == [2, 3, 3]


def test_clusters_that_follow_the_recorder_are_warned_of_and_the_options_cure_them(base):
    base.field = Field(dimensions=128, arus=3, windows_per_file=200, aru_strength=2)
    base.record(2400, types=2)
    plain = base.run(centre="none")
    assert [warning["code"] for warning in plain["warnings"]] == ["follows aru"]
    arus = [base.store.recording(event.recording).aru for event in base.events()]
    direct = adjusted_mutual_info_score(arus, [event.cluster for event in base.events()])
    assert plain["metrics"]["ami"]["aru"] == pytest.approx(direct)
    for cure in ({}, {"centre": "site"}, {"centre": "none", "subtract_background": True}):
        assert base.run(**cure)["warnings"] == []
        assert base.agreement() > 0.9


def test_arrivals_lose_their_own_recorders_background(base):
    base.field = Field(dimensions=128, arus=3, windows_per_file=200, aru_strength=2)
    base.record(2400, types=2)
    companion = base.companion(centre="none", subtract_background=True)
    companion.round(NOW)
    base.record(1200, types=2)
    companion.round(NOW + 5)
    assert len(base.results.runs(base.space)) == 1
    assert base.agreement() > 0.9


def test_centring_does_not_make_rounding_look_like_sound(base):
    for aru, count in (("one", 57), ("two", 51)):
        base.deliver(np.tile(np.sqrt(np.arange(128)), (count, 1)), aru)
    assert base.run()["state"] == State.IDENTICAL


def test_a_recorder_with_no_quiet_window_has_a_background_subtracted_too(base):
    base.record(1500, types=2)
    base.run()
    originals = base.events()[:20]
    base.deliver(base.results.vectors(base.space, [event.id for event in originals]))
    base.run(centre="none", subtract_background=True)
    events = base.events()
    assert [event.cluster for event in events[-20:]] == [event.cluster for event in events[:20]]


def test_a_later_deployment_changes_times_and_sites(base):
    base.record(1200)
    assert base.run()["metrics"]["ami"]["site"] is None
    points = base.results.points(base.space, limit=1)
    (before,) = origins_of(base.store, base.space, points)
    with base.store.transaction() as db:
        for n in range(3):
            row = f"ARU{n}", f"site {n}", "Etc/GMT-2", 3600
            db.execute("INSERT INTO deployments VALUES (?, ?, NULL, NULL, ?, ?, NULL, NULL)", row)
        for key in base.field.truth:
            place(db, LOCAL_GATEWAY, base.store.recording(key))
    (after,) = origins_of(base.store, base.space, points)
    assert (after.utc - before.utc, after.local.hour - before.local.hour) == (3600, 3)
    ami = base.run()["metrics"]["ami"]
    assert ami["site"] == pytest.approx(ami["aru"])


def test_only_what_was_heard_is_evaluated(base):
    base.record(1600, types=2)
    base.run()

    def label(events, name, heard, present=True):
        labels = label_events(base.store, events, name, present=present)
        return add_labels(base.store, labels, NOW, heard=heard, source="test")

    kinds = [[e for e in base.events() if base.field.type_of(e) == n] for n in (0, 1)]
    label(base.events(), "wrong", heard=False)
    assert base.run()["metrics"]["probe"] is None
    label(kinds[0][:30], "owl", heard=True)
    label(kinds[1][:30], "fox", heard=True)
    denial = label(kinds[1][:1], "fox", heard=True, present=False)
    metrics = base.run()["metrics"]
    assert metrics["labelled"] == metrics["probe"]["n"] == 59
    assert min(metrics["v_measure"], metrics["probe"]["accuracy"]) > 0.9
    for expected in (False, True):
        heard = event_labels(base.store, base.results, base.space, heard=True)
        assert heard[kinds[1][0].id] == {"fox": expected}
        undo(base.store, None if expected else denial)


def test_calls_found_and_false_events_are_counted(base):
    recording = base.deliver(np.eye(5, 128))
    calls = [label_span(recording, at, 1, "owl") for at in (1, 3, 62, 30)]
    add_labels(base.store, calls, NOW, heard=True, source="test", annotated=[recording.id])
    found = base.run()["metrics"]["detection"]
    assert (found["share_found"], found["false_per_hour"]) == (0.75, 3)


@pytest.mark.parametrize(
    ("vectors", "state"),
    [
        (np.eye(9, 128), State.TOO_FEW),
        (np.tile(np.arange(128), (30, 1)), State.IDENTICAL),
        (np.zeros((30, 128)), State.UNUSABLE),
    ],
)
def test_vectors_that_cannot_be_clustered_give_a_state_and_a_picture(base, vectors, state, capsys):
    base.deliver(vectors)
    assert base.run()["state"] == state
    report(base.data)
    assert state in capsys.readouterr().out
    assert imread(base.data / "base" / "clusters.png").std() > 0


def test_a_non_finite_vector_is_left_out_with_a_warning(base):
    base.record(600, types=2)
    with base.store.transaction() as db:  # intake refuses them, so this is a damaged store
        window = base.store.value("SELECT min(id) FROM windows WHERE activity > 3")
        damaged = np.full(128, np.nan, np.float32).tobytes()
        db.execute("UPDATE vectors SET packed = ? WHERE id = ?", (damaged, window))
    run = base.run()
    assert (run["state"], run["sampled"]) == (State.CLUSTERED, 59)
    assert "unusable" in [warning["code"] for warning in run["warnings"]]


def test_a_run_killed_as_it_writes_leaves_the_last_intact(base):
    base.record(600, types=2)
    base.run()
    before = base.events(), base.results.clusters(base.space), summary(base.data)
    killed = python(
        """import os, sys
from bittern.analysis.companion.rounds import Companion, Results, Settings, Store
results = Results(sys.argv[1])
results._db.set_trace_callback(lambda sql: "SET exemplars" in sql and os.kill(os.getpid(), 9))
Companion(Store(sys.argv[1]), results, Settings(centre="aru")).round(0, at_once=True)""",
        base.data,
    )
    assert killed.returncode == -signal.SIGKILL
    assert (base.events(), base.results.clusters(base.space), summary(base.data)) == before


def test_reading_results_and_idling_import_nothing_heavy(base):
    base.record(600, types=2)
    base.run(time.time())
    done = python(
        """import sys, time, pathlib
from bittern.analysis.companion.results import Results, summary, summary_lines
data = pathlib.Path(sys.argv[1])
print(summary_lines(summary(data))[0])
print([name for name in ("scipy", "sklearn", "umap", "matplotlib") if name in sys.modules])
from bittern.analysis.companion.rounds import Companion, Settings, Store
Companion(Store(data), Results(data), Settings()).round(time.time(), at_once=True)
print([name for name in ("sklearn", "umap", "matplotlib") if name in sys.modules])""",
        base.data,
    )
    assert done.stdout.splitlines() == [summary_lines(summary(base.data))[0], "[]", "[]"]


def test_the_daemon_waits_for_the_lock_follows_the_store_and_stops_when_asked(base):
    base.record(50)
    command = [sys.executable, "-m", "bittern", "analyse", "--data", base.data]
    with subprocess.Popen(command) as daemon:
        try:
            with locked(base.data / "base" / "companion.lock"):
                while not os.getpriority(os.PRIO_PROCESS, daemon.pid) and daemon.poll() is None:
                    time.sleep(0.05)
                time.sleep(0.5)
                assert summary(base.data) == []
            while not summary(base.data) and daemon.poll() is None:
                time.sleep(0.05)
        finally:
            daemon.terminate()
    assert (daemon.returncode, summary(base.data)[0]["events"]) == (0, 5)


def test_names_stay_text_in_the_terminal_and_the_picture(base, capsys):
    name = "$\\bad{$\x1b[2J鷺"
    recording = base.deliver(np.eye(2, 128).repeat(20, axis=0) + np.eye(40, 128, 9) / 4, name)
    add_labels(base.store, [label_span(recording, 0, 5, name)], NOW, heard=True, source="test")
    base.run()
    report(base.data)
    printed = capsys.readouterr().out
    assert "$\\bad{$\\x1b[2J鷺" in printed
    assert "\x1b" not in printed


def test_birdnet_tells_finch_song_from_a_forest_in_a_small_store(base):
    finch = shared("corpus/recordings/bengalese_finch")
    forest = sorted(shared("corpus/recordings/songmeter_day").rglob("*.wav"))
    add_files(base.store, sorted(finch.rglob("*.wav"))[:14] + forest[4:20], "birdnet")
    import_annotations(base.store, gather([finch]), NOW)
    run = base.run()
    assert json.loads(json.dumps(run, allow_nan=False))["state"] == State.CLUSTERED
    events = base.results.events(base.store.space())
    pairs = Counter((e.cluster, base.store.recording(e.recording).aru) for e in events)
    assert len(pairs) == len({cluster for cluster, _ in pairs}) >= 2
    assert run["metrics"]["detection"]["share_found"] > 0.95
