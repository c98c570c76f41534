"""`embed` to Parquet, here and on a cluster, and the base's import of it."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import duckdb
import numpy as np
import pyarrow.dataset
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import bittern
from bittern.base.clips import clip_state, recording_at, request_clip
from bittern.base.effort import effort
from bittern.bulk.parts import parts_in
from bittern.bulk.shares import MOST_FILES, shares_of
from bittern.cli.flags import settings_from
from bittern.cli.main import build_parser
from tools import harness, standins

LOGMEL = "--encoder", "logmel", "--timezone", "UTC"


def call(*words):
    """In this process, which saves the start-up."""
    args = build_parser(words[0]).parse_args(list(map(str, words)))
    args.settings = settings_from(args)
    assert args.run(args) == 0


def survey(cards, files=6, seconds=40):
    """Two recorders, each with files that follow on from one another across a midnight."""
    for number in range(files):
        start = np.datetime64("2026-05-01T23:59") + np.timedelta64(seconds * number, "s")
        for seed, aru in enumerate(("POND", "RIDGE")):
            name = f"{aru}_{start.item():%Y%m%d_%H%M%S}.wav"
            harness.write_recording(cards / name, seconds, seed=2 * number + seed)
    return sorted(cards.iterdir())


def assert_as_embedded(out, cards, **options):
    expected = bittern.embed_files(bittern.load_encoder("logmel"), cards, timezone="UTC", **options)
    table = pyarrow.dataset.dataset(out, partitioning="hive").to_table()
    table = table.sort_by([(column, "ascending") for column in ("path", "aru", "offset")])
    assert table["aru"].to_pylist() == [rows.aru for rows in expected for _ in rows.time]
    for column, name in ("vector", "vectors"), ("offset", "offset"), ("activity", "activity"):
        wanted = np.concatenate([getattr(rows, name) for rows in expected])
        np.testing.assert_allclose(table[column].to_pylist(), wanted, atol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 10**9), st.booleans()), max_size=60))
def test_shares_are_unbroken_runs_that_hold_every_file_left_once(drawn):
    files = [Path(str(n)) for n in range(len(drawn))]
    done = {path for path, (_, is_done) in zip(files, drawn, strict=True) if is_done}
    shares = shares_of(files, [size for size, _ in drawn], done)
    assert [path for share in shares for path in share.files] == [f for f in files if f not in done]
    for share in shares:
        assert share.before + share.files == files[: len(share.before) + len(share.files)]
        assert len(share.files) <= MOST_FILES


def test_parquet_has_the_same_windows_however_the_files_are_shared_out(tmp_path):
    survey(cards := tmp_path / "cards")
    call("embed", cards, "--out", tmp_path / "a.parquet", *LOGMEL, "--skip-quiet")
    assert_as_embedded(tmp_path / "a.parquet", cards, skip_quiet=True)
    query = f"SELECT DISTINCT aru, date::TEXT FROM '{tmp_path}/a.parquet/**/*.parquet' ORDER BY ALL"
    days = "2026-05-01", "2026-05-02"
    assert duckdb.sql(query).fetchall() == [(aru, day) for aru in ("POND", "RIDGE") for day in days]


def test_running_again_embeds_only_what_is_new_changed_or_lost(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bittern.bulk.shares.FEWEST_SHARES", 1)
    files, out = survey(cards := tmp_path / "cards", seconds=20), tmp_path / "a.parquet"
    (cards / "bad.wav").write_text("not audio")
    files[5].rename(tmp_path / "later.wav")
    whole = files[2].read_bytes()
    os.truncate(files[2], 400_000)  # a copy that has stalled, in a part with others
    call("embed", cards, "--out", out, *LOGMEL)
    (tmp_path / "later.wav").rename(files[5])
    files[2].write_bytes(whole)
    (lost := parts_in(out)[-1]).rename(lost.with_name(f".0f.{lost.name}"))  # as a kill leaves it
    call("embed", cards, "--out", out, *LOGMEL)
    assert "from 5 files; 7 were done before; skipped 1" in capsys.readouterr().out
    table = duckdb.sql(f"SELECT count(*), count(DISTINCT path) FROM '{out}/**/*.parquet'")
    assert table.fetchall() == [(12 * 7, 12)]
    with pytest.raises(bittern.BitternError, match="begun with another hop"):
        call("embed", cards, "--out", out, *LOGMEL, "--hop", 1)
    shutil.copytree(cards, tmp_path / "mine.parquet")
    with pytest.raises(bittern.BitternError, match="holds something else"):
        call("embed", cards, "--out", tmp_path / "mine.parquet", *LOGMEL)


def test_cards_that_take_turns_at_one_mount_point_are_all_kept(tmp_path):
    out = tmp_path / "a.parquet"
    for seed in 0, 1, 1:
        os.utime(harness.write_recording(tmp_path / "20260501_040000.wav", 5, seed=seed), (0, 0))
        call("embed", tmp_path, "--out", out, *LOGMEL)
    counts = duckdb.sql(f"SELECT count(*), count(DISTINCT recording) FROM '{out}/**/*.parquet'")
    assert counts.fetchall() == [(2, 2)]


def test_a_cluster_survives_a_lost_worker_and_a_killed_client(tmp_path):
    survey(cards := tmp_path / "cards", files=16, seconds=100)
    out, port, dask = tmp_path / "a.parquet", harness.free_port(), (sys.executable, "-m", "dask")
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    local += "--dashboard-address", "127.0.0.1:0"
    embed = "embed", cards, "--out", out, "--scheduler", address, *LOGMEL
    with ExitStack() as stack:

        def start(*words):
            return stack.enter_context(harness.Process([*dask, *words, *local], cwd=tmp_path))

        start("scheduler", "--port", port)
        workers = [start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        for worker in workers:
            worker.said("Registered to")
        with harness.daemon(*embed):
            harness.wait_until(lambda: len(parts_in(out)) >= 2, pause=0.005)
        kept = set(parts_in(out))
        with harness.daemon(*embed) as client:
            harness.wait_until(lambda: len(parts_in(out)) >= len(kept) + 2, pause=0.005)
            workers[0].kill()
            assert len(parts_in(out)) < 30
            assert client.wait(120) == 0, client.log
    assert f"{len(kept)} were done before" in client.log
    assert kept < set(parts_in(out))
    assert_as_embedded(out, cards)


def test_an_import_leaves_the_store_as_a_gateway_would(field, tmp_path, capsys):
    files, out = survey(field.cards, files=2), tmp_path / "a.parquet"
    call("embed", field.cards, "--out", out, *LOGMEL, "--skip-quiet")
    call("import", out, "--data", tmp_path / "imported")
    field.run(skip_quiet=True, timezone="UTC")
    with (
        bittern.open_store(tmp_path / "imported") as got,
        bittern.open_store(field.base_data) as sent,
    ):
        harness.assert_same_windows(got.read(), sent.read())
        everything = bittern.Selection(got.space())
        assert list(effort(got, everything)) == list(effort(sent, everything))
        levels = "SELECT levels FROM windows ORDER BY 1"
        assert got.rows(levels) == sent.rows(levels)
        recording, offset = recording_at(got, "POND", 1777679950)
        assert clip_state(got, request_clip(got, recording, offset, 2))[0] == "ready"
        files[0].unlink()
        assert clip_state(got, request_clip(got, recording, offset, 3))[0] == "expired"
    capsys.readouterr()
    for data in tmp_path / "imported", field.base_data:
        call("import", out, "--data", data)
        assert capsys.readouterr().out == "stored 0 new windows\n"


def test_a_fuller_copy_replaces_what_was_imported_and_lookalikes_stay_apart(apart, tmp_path):
    out, whole = tmp_path / "a.parquet", harness.write_recording(tmp_path / "whole.wav", 31)
    copy = apart.cards / "POND_20260501_040000.wav"
    for size in 400_044, None:
        copy.write_bytes(whole.read_bytes()[:size])
        (apart.cards / f"clip of {size}.wav").write_bytes(copy.read_bytes())
        call("embed", apart.cards, "--out", out, *LOGMEL)
        call("import", out, "--data", apart.base_data)
    apart.assert_as_embedded()


def test_species_scores_and_channels_come_through(tmp_path):
    stereo = np.column_stack([harness.sound(5, seed=seed) for seed in range(2)])
    soundfile.write(tmp_path / "POND_20260501_040000.wav", stereo, 16_000)
    (labels := tmp_path / "labels.csv").write_text(
        "\n".join(f"Genus species{n}" for n in range(14795))
    )
    (listed := tmp_path / "list.txt").write_text("Genus species1\nGenus species7")
    options = "--model", standins.perch_file(), "--species", listed, "--labels", labels
    call("embed", tmp_path, "--out", tmp_path / "a.parquet", "--channels", "each", *options)
    call("import", tmp_path / "a.parquet", "--data", tmp_path)
    call("export", "--data", tmp_path, "--out", tmp_path / "b.parquet")
    query = "SELECT aru, species FROM '{}/**/*.parquet' ORDER BY 1"
    made, exported = (duckdb.sql(query.format(tmp_path / f"{n}.parquet")).fetchall() for n in "ab")
    assert made == exported
    assert [(aru, len(scores)) for aru, scores in made] == [("POND:1", 2), ("POND:2", 2)]


def test_import_names_what_it_cannot_use(tmp_path):
    harness.write_recording(tmp_path / "a.wav", 6)
    call("embed", tmp_path, "--out", out := tmp_path / "a.parquet", *LOGMEL)
    call("import", out, "--data", tmp_path)
    call("export", "--data", tmp_path, "--out", tmp_path / "exported.parquet")
    os.truncate(parts_in(out)[0], 500)
    causes = {
        "a.parquet": "is damaged",
        "exported.parquet": "not written by",
        "a.wav": "not a folder",
    }
    for name, cause in causes.items():
        with pytest.raises(bittern.BitternError, match=cause):
            call("import", tmp_path / name, "--data", tmp_path)
