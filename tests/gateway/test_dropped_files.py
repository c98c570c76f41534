import errno
import os
import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from bittern.audio.files import AudioFile
from bittern.base.effort import effort
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.gateway.files.content import Change, read_content
from bittern.gateway.files.watcher import Watcher
from tests.audio.recorder_files import marker, moth_info, noise, save, wav
from tests.rigs import shared
from tools.harness import daemon, sound, stored_count, wait_until, write_recording

NAME = "S4A03895_20260501_040000"


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("preallocated", [False, True])
def test_a_copy_that_stalls_and_resumes_ends_as_a_clean_one(field, tmp_path, suffix, preallocated):
    whole = write_recording(tmp_path / f"{NAME}.{suffix}", 123.4).read_bytes()
    for share in (0.002, 0.41, 0.8, 1):
        part = whole[: int(share * len(whole))]
        (field.cards / f"{NAME}.{suffix}").write_bytes(part.ljust(len(whole) * preallocated, b"\0"))
        field.run()
    field.assert_as_embedded()
    if not preallocated and suffix != "mp3":  # it resumed, and did not start again
        assert field.windows_made() < stored_count(field.base_data) + 15


def test_a_copy_that_resumes_while_the_base_is_away(apart, tmp_path):
    whole = write_recording(tmp_path / f"{NAME}.wav", 61.3).read_bytes()
    for size in (len(whole) // 2, len(whole)):
        (apart.cards / f"{NAME}.wav").write_bytes(whole[:size])
        apart.run(base="usb")
    with apart.base():
        apart.run()
    apart.assert_as_embedded()


def test_a_file_that_is_edited_in_place_is_embedded_afresh(field):
    path = write_recording(field.cards / f"{NAME}.wav", 40)
    field.run()
    samples, rate = soundfile.read(path)
    samples[10 * rate : 15 * rate] = 0
    soundfile.write(path, samples[: 31 * rate], rate)
    field.run()
    field.assert_as_embedded()


@pytest.mark.parametrize("name", [f"{NAME}.wav", "untimed.wav"])
def test_second_copies_and_renames_add_nothing(field, name):
    first = write_recording(field.cards / "one" / "site" / name, 20)
    shutil.copytree(field.cards / "one", field.cards / "two")
    field.run()
    (field.cards / "three" / "site").mkdir(parents=True)
    (field.cards / "three" / "site" / name).write_bytes(first.read_bytes()[:300_000])
    field.run()
    (field.cards / "elsewhere").mkdir()
    first.rename(field.cards / "elsewhere" / "my favourite.wav")
    field.run()
    assert stored_count(field.base_data) == field.windows_made() == 7
    assert all(card["safe"] for card in field.status()["cards"])


def test_files_that_only_look_alike_all_count(field):
    silence, intro = np.zeros(16000 * 6), sound(3)
    alike = {
        "north/20260501_040000.wav": sound(6, seed=1),
        "south/20260501_040000.wav": sound(6, seed=2),
        "north/20260501_050000.wav": silence,
        "south/20260501_050000.wav": silence,
        "south/20260501_060000.wav": silence,
        "clips/dead-a.wav": silence,
        "clips/dead-b.wav": silence,
        "clips/intro-then-a.wav": np.append(intro, sound(3, seed=3)),
        "clips/intro-then-b.wav": np.append(intro, sound(3, seed=4)),
        "clips/intro.wav": intro,
    }
    for name, samples in alike.items():
        (field.cards / name).parent.mkdir(exist_ok=True)
        soundfile.write(field.cards / name, samples, 16000)
    field.run()
    field.assert_as_embedded()


def test_another_card_at_the_same_path_is_another_recording(field):
    for seed in (1, 2):
        write_recording(field.cards / "20260501_040000.wav", 10, seed=seed)
        field.run()
    assert stored_count(field.base_data) == 6


def test_a_card_that_is_pulled_out_mid_file_resumes(field, monkeypatch):
    write_recording(field.cards / "card" / f"{NAME}.wav", 100)
    blocks = AudioFile.blocks

    def failing(self, start=0):
        for number, block in enumerate(blocks(self, start)):
            if number == 8:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            yield block

    with monkeypatch.context() as pulled:
        pulled.setattr(AudioFile, "blocks", failing)
        field.run()
    assert 0 < stored_count(field.base_data) < 39
    assert not field.status()["cards"][0]["safe"]
    field.run()
    field.assert_as_embedded()
    assert field.windows_made() == 39
    assert field.status()["cards"][0]["safe"]
    assert not field.status()["refused"]


def test_a_card_is_not_safe_until_the_base_has_it(apart):
    write_recording(apart.cards / "card" / f"{NAME}.wav", 10)
    apart.run(base="usb")
    assert not apart.status()["cards"][0]["safe"]


def test_a_card_that_is_refilled_behind_a_backlog_stops_being_safe(field):
    write_recording(field.cards / "a" / "1.wav", 5)
    field.run()
    write_recording(field.cards / "b" / "long.wav", 1800, 8000)
    options = "--watch", field.cards, "--base", field.endpoint, "--data", field.gateway_data
    with daemon("gateway", *options, "--encoder", "logmel", "--hop", 0.05, "--settle", 0):
        wait_until(lambda: stored_count(field.base_data) > 100)
        write_recording(field.cards / "a" / "2.wav", 5, seed=1)
        wait_until(lambda: not field.status()["cards"][0]["safe"], 20)


def test_status_forgets_old_names_and_deleted_bad_files_and_ignores_its_own_archive(field):
    write_recording(field.cards / "old" / f"{NAME}.wav", 5)
    (field.cards / "empty.wav").touch()
    field.gateway_data = field.cards / "bittern"
    write_recording(field.gateway_data / "gateway" / "archive" / "piece.flac", 5)
    field.run()
    (field.cards / "old").rename(field.cards / "new")
    (field.cards / "empty.wav").unlink()
    field.run()
    assert [(card["folder"], card["safe"]) for card in field.status()["cards"]] == [
        (str(field.cards / "new"), True)
    ]


def test_bad_files_are_set_aside_and_the_rest_go_on(field):
    field.run(watch=str(shared("recorders")))
    reasons = {
        each["path"].rpartition("/")[2]: each["reason"] for each in field.status()["refused"]
    }
    assert reasons.keys() == {"20220104_183000.WAV", "test-wac-1.wac", "test-wac-2.wac"}
    assert "empty" in reasons["20220104_183000.WAV"]
    assert "Kaleidoscope" in reasons["test-wac-1.wac"]
    field.assert_as_embedded(shared("recorders"))


def test_what_a_triggered_recorder_slept_through_is_a_gap(field):
    stored = np.vstack([noise(12), marker(100 * 16000 // 256), noise(2560, seed=1), marker(1250)])
    save(field.cards, "20260501_040000T.WAV", wav(stored, before=moth_info("")))
    field.run()
    field.assert_as_embedded()
    assert field.stored()[0].offset.tolist() == [0, 97.5, 100]
    with Store(field.base_data) as store:
        (hour,) = effort(store, Selection(store.space()))
    assert hour.seconds == pytest.approx({"analysed": 12.5, "quiet": 107.66, "no audio": 3479.84})


def test_awkward_names_and_formats(field):
    stereo = np.column_stack([sound(6, 8000), sound(6, 8000, seed=1)])
    soundfile.write(field.cards / "UPPER [27.28 90.13].WAV", stereo, 8000, "PCM_24", format="RF64")
    soundfile.write(field.cards / "nan.wav", np.append(sound(6), np.nan), 16000, "FLOAT")
    write_recording(field.cards / "bats.flac", 6, 384_000).rename(
        field.cards / os.fsdecode(b"caf\xe9.flac")
    )
    for passed_over in ("._UPPER.WAV", ".syncthing.a.wav.tmp", "CONFIG.TXT"):
        (field.cards / passed_over).write_text("x")
    field.run(channels="each")
    field.assert_as_embedded(channels="each")
    assert {rows.aru for rows in field.stored()} == {"cards", "cards:1", "cards:2"}
    assert not field.status()["refused"]


def test_a_new_hop_zone_or_encoder_runs_over_the_files_that_are_there(field):
    write_recording(field.cards / f"{NAME}.wav", 20)
    field.run(hop=5)
    field.run()
    field.run(timezone="America/Denver")
    field.assert_as_embedded(timezone="America/Denver")
    assert field.windows_made() == 4 + 7
    field.run(raw=True)
    with Store(field.base_data) as store:
        assert list(store.spaces().values()) == [7, 7]
        with pytest.raises(Exception, match="spaces never mix"):
            store.space()


def test_names_that_are_not_serials_are_qualified_by_the_gateway(field):
    write_recording(field.cards / f"{NAME}.wav", 5)
    write_recording(field.cards / "pond" / "20260501_040000.wav", 5)
    field.run(name="ridge")
    assert {rows.aru for rows in field.stored()} == {"S4A03895", "ridge/pond"}


def test_a_file_is_offered_only_once_it_has_stopped_changing(tmp_path):
    path, watcher = tmp_path / "a.wav", Watcher([tmp_path], 5, besides=tmp_path / "data")
    path.write_bytes(b"1")
    assert not watcher.settled(0)
    path.write_bytes(b"12")
    assert not watcher.settled(6)
    assert not watcher.settled(10)
    (sighting,) = watcher.settled(11)
    watcher.finish(sighting)
    assert not watcher.settled(100, scan=True)
    assert not watcher.waiting_by_card()


@given(st.integers(0, 40_000), st.integers(1, 40_000), st.integers(0, 3))
def test_checksums_tell_growth_from_change(tmp_path_factory, short, more, zeros):
    path = tmp_path_factory.getbasetemp() / "content"
    whole = np.random.default_rng(short).integers(1, 256, short + more, np.uint8).tobytes()

    def against(before, after):
        path.write_bytes(before)
        known, _ = read_content(path)
        path.write_bytes(after)
        return read_content(path, known)[1]

    part = whole[:short] + bytes(zeros * more)
    assert against(part, whole) == Change.GROWN
    assert against(whole, part) == Change.PARTIAL
    assert against(whole, whole) == Change.NONE
    if short > 4096:
        assert against(whole, whole[:short] + b"\0" + whole[short + 1 :] + b"!") == Change.DIFFERENT
