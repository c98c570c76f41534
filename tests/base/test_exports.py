import csv
import json
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from usearch.index import Index

from bittern.analysis.annotations import read_annotations
from bittern.analysis.companion.events import read_new_windows
from bittern.analysis.companion.importing import import_annotations
from bittern.analysis.companion.labelled import label_events
from bittern.base.exports import FORMATS, export, hoplite
from bittern.base.exports.choice import Choice
from bittern.base.labels import add_labels, annotated_recordings
from bittern.base.nights import night_of
from bittern.base.retention import Retention
from bittern.base.tracks import Selection
from bittern.cli import export as command
from bittern.cli.main import build_parser
from bittern.errors import BitternError
from bittern.rows import joined
from bittern.settings import Settings
from bittern.timeline import parse_time
from tests.web.stations import HOSTILE, planted_station
from tools.planted import FIRST_UTC


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """Cluster 2 is spread as an owl; one of it was heard not to be, and one heard as `=frog`."""
    station, field = planted_station(tmp_path_factory.mktemp("data"))
    store, events = station.store, station.results.events(field.space, cluster=2)
    for labels, heard in (
        (label_events(store, events, "owl"), False),
        (label_events(store, events[:1], "owl", present=False), True),
        (label_events(store, events[:1], "=frog"), True),
    ):
        add_labels(store, labels, 0, heard=heard, source="test")
    return Choice(store, station.results, Selection(field.space))


def narrowed(everything, clusters=(), labels=(), **selection):
    chosen = Selection(everything.selection.space, **selection)
    return Choice(everything.store, everything.results, chosen, clusters, labels)


def table(choice, name, folder):
    export(choice, name, folder / "out.csv")
    return list(csv.DictReader((folder / "out.csv").read_text().splitlines()))


def test_duckdb_reads_the_partitions_and_the_same_vectors(everything, tmp_path):
    assert export(everything, "parquet", tmp_path / "out") == 4000
    rows = duckdb.execute(
        """SELECT vector, epoch(time), date = (time AT TIME ZONE 'UTC')::DATE
        FROM read_parquet(?, hive_partitioning = true) WHERE aru = ? ORDER BY time""",
        [f"{tmp_path}/out/**/*.parquet", HOSTILE],
    ).fetchall()
    stored = joined(list(everything.store.read(narrowed(everything, arus=[HOSTILE]).selection)))
    vectors, times, dated = zip(*rows, strict=True)
    assert np.array_equal(np.float32(vectors), stored.vectors)
    assert np.array_equal(times, stored.time)
    assert all(dated)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_npz_and_csv_hold_the_windows_of_a_cluster(everything, tmp_path):
    choice = narrowed(everything, clusters=[3])
    events = everything.results.events(choice.selection.space, cluster=3)
    assert export(choice, "npz", tmp_path / "out.npz") == sum(e.windows for e in events) > 0
    rows, saved = table(choice, "csv", tmp_path), np.load(tmp_path / "out.npz")
    assert np.array_equal(
        np.float32([[r[f"v{n}"] for n in range(64)] for r in rows]), saved["vectors"]
    )
    assert {row["aru"] for row in rows} == {"ARU0", f"'{HOSTILE}"}
    assert saved["activity"].min() > 3


def test_a_listener_overrules_a_spread_label(everything, tmp_path):
    cluster = table(narrowed(everything, clusters=[2]), "events", tmp_path)
    owls = table(narrowed(everything, labels=["owl"]), "events", tmp_path)
    assert len(owls) == len(cluster) - 1
    assert [(r["heard"], r["spread"]) for r in cluster if r not in owls] == [("'=frog", "")]


def test_nights_add_up_and_keep_those_without_events(everything, tmp_path):
    rows = table(everything, "nights", tmp_path)
    assert sum(int(row["events"]) for row in rows) == 400
    assert sum(float(r["analysed_hours"]) for r in rows) == pytest.approx(20 * 502.5 / 3600, 1e-3)
    frogs = table(narrowed(everything, labels=["=frog"]), "nights", tmp_path)
    assert sorted(int(row["events"]) for row in frogs) == [0] * (len(rows) - 1) + [1]


def test_a_night_that_is_not_wholly_analysed_has_no_count(tmp_path):
    station, field = planted_station(tmp_path, 400)
    store, choice = station.store, Choice(station.store, station.results, Selection(field.space))

    def counts(choice):
        return [row["events"] for row in table(choice, "nights", tmp_path)]

    assert counts(choice) == ["20", "20"]
    field.file_every = 5 * 86_400
    field.record(store, 200)
    assert counts(choice) == ["20", "20", ""]
    read_new_windows(store, station.results)
    assert counts(choice) == ["20", "20", "20"]
    assert [bool(n) for n in counts(narrowed(choice, clusters=[1]))] == [True, True, False]
    retention = Retention(store, 1)
    for day in range(3):
        retention.step(day * 86_400)
    assert counts(choice) == ["", "", ""]


def test_only_what_was_heard_is_imported_from_our_own_tables(tmp_path):
    station, field = planted_station(tmp_path, 400)
    store, events = station.store, station.results.events(field.space, limit=3)
    for heard, some in (True, events[:1]), (False, events[1:]):
        add_labels(store, label_events(store, some, "owl"), 0, heard=heard, source="test")
    export(
        Choice(store, station.results, Selection(field.space)), "raven_table", tmp_path / "a.txt"
    )
    done = import_annotations(store, read_annotations(tmp_path / "a.txt"), 0)
    assert (done.labels, done.unheard) == (1, 39)
    assert not annotated_recordings(store)


@given(st.integers(0, 364), st.integers(12 * 60, 36 * 60 - 1))
def test_a_night_runs_from_local_noon_to_noon(day, minute):

    evening = date(2026, 1, 1) + timedelta(day)
    local = datetime(2026, 1, 1, tzinfo=ZoneInfo("Pacific/Auckland")) + timedelta(day, 60 * minute)
    assert night_of(local.timestamp(), "Pacific/Auckland") == evening.isoformat()


@pytest.mark.parametrize("name", ["raven", "raven_table"])
def test_raven_tables_read_back_as_annotations(everything, tmp_path, name):
    out = tmp_path / f"out{FORMATS[name].suffix}"
    export(narrowed(everything, labels=["owl", "=frog"]), name, out)
    found = [a for path in tmp_path.rglob("*.txt") for a in read_annotations(path)]
    events = everything.results.events(everything.selection.space, cluster=2)
    path_of = {e.id: everything.store.recording(e.recording).path for e in events}
    assert sorted((a.audio, a.start, a.end) for a in found) == sorted(
        (path_of[e.id], e.offset, e.offset + e.seconds) for e in events
    )
    assert ({a.aru for a in found}, {a.label for a in found}) == (
        {HOSTILE, "ARU0"},
        {"owl", "=frog"},
    )


def test_hoplite_holds_vectors_at_their_own_scale(everything, tmp_path, monkeypatch):
    choice = narrowed(everything, until=FIRST_UTC + 250)
    assert export(choice, "hoplite", tmp_path / "out") == 200
    stored = joined([rows for _, rows in choice.windows()]).vectors
    index = Index.restore(tmp_path / "out" / "usearch.index")
    assert np.allclose(index.get(np.arange(1, 201)), stored, atol=1e-3)
    monkeypatch.setattr(hoplite, "MAX_VALUES", 64 * 199)
    with pytest.raises(BitternError, match="at most 199 windows"):
        export(choice, "hoplite", tmp_path / "more")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_can_be_empty_and_says_how_it_was_made(everything, tmp_path, name):
    out = tmp_path / f"out{FORMATS[name].suffix}"
    assert export(narrowed(everything, since=parse_time("2040-01-01")), name, out) == 0
    text = (
        np.load(out)["provenance"] if name == "npz" else next(tmp_path.rglob("*.json")).read_text()
    )
    made = json.loads(str(text))
    assert made["space"]["weights"] == "synthetic"
    assert made["variants"] == [{"gateway": "local", "variant": "fp32", "codec": "int8"}]
    assert made["hop_seconds"] == [2.5]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "x.xlsx"], "must end in one of"),
        (["--out", "x.csv", "--label", "owll"], "did you mean 'owl'"),
        (["--out", "x.csv", "--cluster", "9"], "no cluster 9"),
        (["--out", "mine", "--format", "parquet"], "already there"),
        (["--out", "mine", "--format", "csv"], "is a folder"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_lost(
    everything, tmp_path, monkeypatch, words, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine" / "notes").mkdir(parents=True)
    args = build_parser("export").parse_args(["export", *words])
    args.settings = Settings(data=everything.store.data)
    with pytest.raises(BitternError, match=message):
        command.run(args)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "notes"]
