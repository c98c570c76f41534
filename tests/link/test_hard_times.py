"""Full disks, corrupt outboxes, new SD cards and no network."""

import shutil
import subprocess

import numpy as np
import pytest

import bittern
from bittern.base.effort import effort
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.gateway.health import DiskTrend
from bittern.gateway.outbox import outbox_path
from tests.rigs import root
from tools import faults, harness
from tools.harness import wait_until, write_recording

NAME = "S4A03895_20260501_040000.wav"


def test_a_short_fault_run_loses_and_doubles_nothing():
    root("mount small disks")
    done, _, windows, _ = faults.fault_run(12, seed=1)
    assert set(done) == set(faults.KINDS)
    assert windows > 1000


def test_a_re_imaged_gateway_adds_no_duplicates_and_completes_a_partial_copy(field, tmp_path):
    whole = write_recording(tmp_path / NAME, 60).read_bytes()
    for size in (len(whole) // 2, len(whole), len(whole), len(whole) // 3):
        (field.cards / NAME).write_bytes(whole[:size])
        field.run()
        shutil.rmtree(field.gateway_data)
    field.assert_as_embedded(tmp_path / NAME)


@pytest.mark.parametrize("where", [0, 0.5])
def test_a_corrupt_outbox_is_set_aside_and_reported_and_work_goes_on(apart, where):
    gone = write_recording(apart.cards / "gone.wav", 600)
    apart.run(base="usb")
    gone.unlink()
    path = outbox_path(apart.gateway_data)
    with path.open("r+b") as file:
        file.seek(int(path.stat().st_size * where) // 4096 * 4096)
        file.write(b"\xff" * 8192)
    write_recording(apart.cards / NAME, 20)
    with apart.base():
        apart.run()
    counts = {rows.aru: len(rows.time) for rows in apart.stored()}
    assert counts["S4A03895"] == 7
    assert not where or counts["cards"] > 150  # what could still be read was saved
    assert "corrupt outbox" in str(apart.status()["problems"])
    assert "corrupt outbox" in str(harness.status(apart.base_data))


@pytest.mark.parametrize("base", [None, "usb"])
def test_only_an_outbox_with_no_base_is_a_ring(apart, base):
    write_recording(apart.cards / NAME, 600)
    for _ in range(2):
        apart.run(base=base, hop=0.5, outbox_mb=0.3)
    assert (apart.status()["backlog"]["windows"] == 1191) == bool(base)
    assert not apart.status()["cards"][0]["safe"]


def test_files_whose_vectors_were_evicted_are_embedded_again_for_a_base_that_lacks_them(apart):
    write_recording(apart.cards / NAME, 300)
    for _ in range(2):  # with no base, the ring drops them
        apart.run(base=None, outbox_mb=0.01)
    for _ in ("first", "wiped"):
        shutil.rmtree(apart.base_data, ignore_errors=True)
        with apart.base():
            apart.run()
            apart.run(outbox_mb=0.01)
        apart.assert_as_embedded()
        assert apart.status()["cards"][0]["safe"]


def test_what_went_to_the_wrong_store_is_sent_to_the_right_one(apart, tmp_path):
    right = apart.base_data
    for number, apart.base_data in enumerate([right] * 3 + [tmp_path / "wrong", right]):
        write_recording(apart.cards / f"A_20260501_0{number}0000.wav", 6, seed=number)
        with apart.base():
            apart.run()
    apart.assert_as_embedded()


def test_a_re_imaged_gateway_can_correct_a_zone(field):
    write_recording(field.cards / NAME, 6)
    for zone in ("UTC", "Europe/Oslo"):
        field.run(timezone=zone)
    shutil.rmtree(field.gateway_data)
    field.run(timezone="UTC+9:30")
    field.assert_as_embedded(timezone="UTC+9:30")


def test_a_card_can_be_finished_on_another_gateway(field, tmp_path):
    whole = write_recording(field.cards / NAME, 60).read_bytes()
    for name, size in ("a", 700_000), ("b", len(whole)):
        (field.cards / NAME).write_bytes(whole[:size])
        field.run(name=name, data=str(tmp_path / f"gateway-{name}"))
    with Store(field.base_data) as store:
        (hour,) = effort(store, Selection(store.space()))
    assert hour.seconds == {"analysed": 60, "no audio": 3540}


def test_a_gateway_may_be_named_after_a_trial_but_not_renamed(field):
    write_recording(field.cards / "pond" / "a.wav", 20)
    field.run()
    field.run(name="ridge", hop=1.25)
    field.assert_as_embedded(hop=1.25)
    assert field.stored()[0].aru == "ridge/pond"
    with pytest.raises(bittern.BitternError, match="gateway ridge, not marsh"):
        field.run(name="marsh")


def test_on_a_full_disk_audio_goes_first_files_wait_and_live_audio_leaves_gaps(apart, tmp_path):
    root("mount a small disk")
    samples = (harness.sound(130) * 32767).astype("<i2").tobytes()
    with faults.small_disk(apart.gateway_data, 40) as disk:
        options = (
            "--base",
            apart.endpoint,
            "--data",
            disk,
            "--encoder",
            "logmel",
            "--reserve-mb",
            20,
        )
        sources = "--watch", apart.cards, "--settle", 0, "--stdin", "mic=16000"
        with harness.daemon("gateway", *options, *sources, stdin=subprocess.PIPE) as gateway:
            gateway.stdin.write(samples)
            wait_until(lambda: len(list(disk.glob("gateway/archive/*"))) == 2)
            (disk / "filler").write_bytes(bytes(25_000_000))
            wait_until(lambda: not list(disk.glob("gateway/archive/*")))
            write_recording(tmp_path / NAME, 20).rename(apart.cards / NAME)
            gateway.stdin.write(samples)
            gateway.said("files wait")
            wait_until(lambda: "disk is full" in str(apart.status()["problems"]))
            (disk / "filler").unlink()
            gateway.stdin.write(samples)
            gateway.stdin.close()
            gateway.said("embedded").said("input has ended").stop()
        with apart.base():
            apart.run()
    with Store(apart.base_data) as store:
        hours = [hour.seconds for hour in effort(store, Selection(store.space(), ["mic"]))]
    analysed, lost = (sum(hour.get(state, 0) for hour in hours) for state in ("analysed", "disk"))
    assert analysed + lost == pytest.approx(390, abs=0.1)
    assert 100 < lost < 170
    assert {rows.aru for rows in apart.stored()} == {"mic", "S4A03895"}


def test_a_full_base_stops_acknowledging(apart):
    write_recording(apart.cards / NAME, 20)
    options = "--base", apart.endpoint, "--data", apart.gateway_data, "--encoder", "logmel"
    with harness.daemon("gateway", "--watch", apart.cards, "--once", *options) as gateway:
        with apart.base(reserve_mb=1e9):
            gateway.said("the base's disk is full").said("embedded")
            assert apart.status()["backlog"]["windows"] == 7
        with apart.base():
            assert gateway.wait(60) == 0
    apart.assert_as_embedded()


def test_a_spent_budget_keeps_the_quiet_windows_waiting(field):
    write_recording(field.cards / NAME, 600)
    for daily_mb in (0.05, 0.05, 0.01):
        with pytest.raises(bittern.BitternError, match="budget is spent"):
            field.run(daily_mb=daily_mb)
    (sent,) = field.stored()
    (every,) = bittern.embed_files(bittern.load_encoder("logmel"), field.cards)
    assert 50 < len(sent.time) < 120
    assert np.median(sent.activity) > np.percentile(every.activity, 70)
    assert len(sent.time) + field.status()["backlog"]["windows"] == len(every.time)


def test_the_day_on_which_the_disk_fills():
    trend = DiskTrend()
    assert trend.seconds_left(1000e6, 0) is None
    assert trend.seconds_left(990e6, 3600) == pytest.approx(99 * 3600)


def test_a_usb_stick_carries_vectors_there_and_receipts_back(apart, tmp_path):
    key, stick = tmp_path / "ridge.key", tmp_path / "stick"
    stick.mkdir()
    harness.bittern("enrol", "ridge", "--data", apart.base_data, "--out", key)
    export = "usb", "export", stick, "--data", apart.gateway_data
    take = "usb", "import", stick, "--data", apart.base_data
    write_recording(apart.cards / NAME, 60)
    apart.run(key=str(key), base="usb")
    harness.bittern(*export)
    assert "stored 23 new" in harness.bittern(*take).stdout
    assert "stored 0 new" in harness.bittern(*take).stdout
    apart.assert_as_embedded()
    assert not apart.status()["cards"][0]["safe"]
    assert "acknowledged 23" in harness.bittern(*export).stdout
    assert apart.status()["cards"][0]["safe"]

    for path in apart.base_data.glob("base/store.sqlite*"):  # the base loses everything
        path.unlink()
    for words in (take, export, take):
        harness.bittern(*words)
    apart.assert_as_embedded()

    spoilt = max(stick.rglob("*.shipment"), key=lambda path: path.stat().st_size)
    spoilt.write_bytes(spoilt.read_bytes()[:-1] + b"?")
    assert "damaged" in harness.bittern(*take, ok=False).stderr
