import errno
import io
import os
import signal
import subprocess
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bittern.audio.files import AudioFile, is_candidate, is_skipped_folder
from bittern.errors import BadAudioError
from tests.audio.recorder_files import (
    RATE,
    chunk,
    damaged,
    encoded,
    flac_declaring,
    guano,
    marker,
    moth_info,
    noise,
    save,
    wav,
)
from tests.rigs import program, shared

LONG = noise(150_001)  # more than a block
SHORT = noise(5000)


def joined(audio, start=0):
    return np.concatenate([np.empty((0, audio.channels), np.float32), *audio.blocks(start)])


def assert_holds(path, samples):
    with AudioFile(path) as audio:
        assert audio.frames == len(samples)
        for start in (0, len(samples) // 2, len(samples) - 1, len(samples), len(samples) + 9999):
            np.testing.assert_array_equal(joined(audio, start), samples[start:] / 32768)


def test_names_are_sorted_into_audio_and_the_rest():
    audio = "a.WAV a.flac a.Ogg a.opus a.MP3 a.aif a.AIFF a.rf64 a.w64 data a.wac a.W4V a.sud"
    others = (
        "CONFIG.TXT A_Summary.txt Reclog.csv 1.log.xml ._a.wav .a.wav.Xy12Zq a.wav.part "
        "a.wav.filepart ~syncthing~a.wav.tmp .syncthing.a.wav.tmp ~a.wav a.wav~ .wav wav metadata"
    )
    assert all(map(is_candidate, audio.split()))
    assert not any(map(is_candidate, ["", *others.split()]))


def test_system_folders_are_skipped():
    assert all(map(is_skipped_folder, [".Trashes", "$RECYCLE.BIN", "System Volume Information"]))
    assert not any(map(is_skipped_folder, ["Data", "20240101", "site 1"]))


@pytest.mark.parametrize(
    ("container", "subtype", "channels"),
    [
        *(("WAV", kind, 2) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *(("WAV", kind, 1) for kind in ("ULAW", "IMA_ADPCM", "GSM610")),
        ("WAVEX", "PCM_24", 3),
        ("WAVEX", "FLOAT", 1),
        ("RF64", "PCM_16", 1),
        ("W64", "FLOAT", 1),
        ("AIFF", "PCM_16", 2),
        ("FLAC", "PCM_24", 2),
        ("OGG", "VORBIS", 1),
        ("OGG", "OPUS", 1),
        ("MP3", "MPEG_LAYER_III", 1),
    ],
)
def test_every_format_reads_the_same_from_any_start(tmp_path, container, subtype, channels):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (140_000, channels))
    path = save(tmp_path, "a.wav", encoded(samples, container, subtype, rate=48_000))
    expected, _ = soundfile.read(path, 200_000, dtype="float32", always_2d=True)
    with AudioFile(path) as audio:
        whole = joined(audio)
        assert (audio.rate, audio.channels, audio.silences) == (48_000, channels, ())
        assert (whole.dtype, audio.frames) == (np.float32, len(whole))
        np.testing.assert_allclose(whole, expected, atol=1e-6 if container == "MP3" else 0)
        for start in (1, 70_001, 2**17, len(whole) - 1, len(whole), 10**9):
            np.testing.assert_array_equal(joined(audio, start), whole[start:])


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_two_readers_of_one_file_do_not_disturb_each_other(tmp_path, container):
    with AudioFile(save(tmp_path, "a.wav", encoded(LONG, container))) as audio:
        first, second = zip(*zip(audio.blocks(), audio.blocks(7), strict=True), strict=True)
    np.testing.assert_array_equal(np.concatenate(first)[7:], np.concatenate(second))


@pytest.mark.parametrize("name", ["A [1.5 2.5].WAV", os.fsdecode(b"h\xe9ron.flac"), "data"])
@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_content_decides_the_format_whatever_the_name(tmp_path, name, container):
    assert_holds(save(tmp_path, name, encoded(SHORT, container)), SHORT)


@pytest.mark.parametrize(("rate", "channels"), [(1000, 1), (8000, 32), (384_000, 1), (768_000, 2)])
def test_rates_and_channels_up_to_the_limits_open(tmp_path, rate, channels):
    with AudioFile(save(tmp_path, "a.wav", wav(noise(500, channels), rate=rate))) as audio:
        assert (audio.rate, joined(audio).shape) == (rate, (500, channels))


def test_the_shortest_real_clips_open():
    clips = shared("corpus/clips/bengalese_finch/audio").iterdir()
    for path in sorted(clips, key=lambda clip: clip.stat().st_size)[:5]:
        with AudioFile(path) as audio:
            np.testing.assert_array_equal(joined(audio), soundfile.read(path, always_2d=True)[0])


@pytest.mark.parametrize("container", ["WAV", "W64"])
@pytest.mark.parametrize("subtype", ["FLOAT", "DOUBLE"])
def test_wild_floats_are_made_safe(tmp_path, container, subtype):
    samples = np.tile([np.nan, np.inf, -np.inf, 0.5, 30_000, 3e38, -3e38], 100)
    with AudioFile(save(tmp_path, "a.wav", encoded(samples, container, subtype))) as audio:
        read = joined(audio)[:, 0]
    assert read[:5].tolist() == [0, 0, 0, 0.5, 30_000]
    assert np.isfinite(np.square(read).sum())


WHOLE_FILES = {
    "size 0 (FL012)": wav(SHORT, declared=0),
    "AudioMoth never closed": wav(SHORT, declared=0, before=moth_info("Recorded")),
    "preallocated (FL003)": wav(SHORT, declared=44, after=bytes(1_500_000)),
    "44 too large (FL005)": wav(SHORT, declared=SHORT.nbytes + 44),
    "streamed": wav(SHORT, declared=0xFFFFFFFF),
    "cut inside a sample": wav(SHORT, declared=10**6, after=b"\1"),
    "header last updated early": wav(SHORT, declared=1000),
    "odd chunks unpadded": wav(SHORT, before=chunk(b"note", b"a", pad=False), after=guano("ab")),
    "odd chunks padded": wav(SHORT, before=chunk(b"note", b"a"), after=chunk(b"junk", bytes(9999))),
    "trailing chunk half copied": wav(SHORT, after=chunk(b"wamd", b"x" * 20_000)[:9999]),
    "stray tag": wav(SHORT, after=b"TAG" + b"x" * 125),
    "FLAC doubled (FL010)": flac_declaring(SHORT, 2 * len(SHORT)),
    "FLAC halved": flac_declaring(SHORT, len(SHORT) // 2),
    "FLAC length 0": flac_declaring(SHORT, 0),
    "FLAC with a stray tag": encoded(SHORT, "FLAC") + b"TAG" + b"x" * 125,
    "FLAC preallocated": encoded(SHORT, "FLAC") + bytes(200_000),
}


@pytest.mark.parametrize("defect", WHOLE_FILES)
def test_wrong_lengths_yield_all_the_audio(tmp_path, defect):
    assert_holds(save(tmp_path, "a.wav", WHOLE_FILES[defect]), SHORT)


def test_trimming_keeps_a_last_frame_that_ends_in_zeros(tmp_path):
    samples = np.vstack([noise(999, 2), np.array([[5, 0]], np.int16)])
    assert_holds(save(tmp_path, "a.wav", wav(samples, declared=44, after=bytes(999))), samples)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 0.999])
def test_a_truncated_flac_yields_every_whole_frame(tmp_path, share):
    data = encoded(LONG, "FLAC")
    with AudioFile(save(tmp_path, "a.flac", data[: int(share * len(data))])) as audio:
        whole = joined(audio)
        assert share * len(LONG) - 4200 < len(whole) <= audio.frames < len(whole) + 4200
        np.testing.assert_array_equal(whole, LONG[: len(whole)] / 32768)
        for start in (len(whole) - 1, len(whole), len(whole) + 1):
            np.testing.assert_array_equal(joined(audio, start), whole[start:])


@pytest.mark.parametrize("lost", [1, 512, 30_000])
def test_a_bad_stretch_of_flac_does_not_move_what_follows(tmp_path, lost):
    data = bytearray(encoded(LONG, "FLAC"))
    data[50_000 : 50_000 + lost] = b"\x55" * lost
    with AudioFile(save(tmp_path, "a.flac", data)) as audio:
        whole = joined(audio)
        np.testing.assert_array_equal(whole[60_000:], LONG[60_000:] / 32768)
        for start in (100, 25_000, 27_000, 30_000, 100_000):
            np.testing.assert_array_equal(joined(audio, start), whole[start:])


@pytest.mark.parametrize("container", ["OGG", "MP3", "AIFF"])
def test_other_truncated_formats_yield_their_beginning(tmp_path, container):
    data = encoded(LONG, container)
    with AudioFile(save(tmp_path, "whole", data)) as audio:
        whole = joined(audio)
    with AudioFile(save(tmp_path, "cut", data[: len(data) // 2])) as audio:
        part = joined(audio)
        assert 0.3 * len(LONG) < len(part) < 0.6 * len(LONG)
        assert audio.frames <= len(LONG)
    np.testing.assert_array_equal(part, whole[: len(part)])


def test_a_variable_rate_mp3_with_no_stated_length_is_read_to_its_end(tmp_path):
    source = save(tmp_path, "a.wav", wav(np.vstack([noise(RATE), np.zeros_like(LONG)])))
    options = ["-v", "error", "-i", source, "-q:a", "2", "-write_xing", "0", tmp_path / "a.mp3"]
    subprocess.run([program("ffmpeg"), *options], check=True, stdin=subprocess.DEVNULL)
    with AudioFile(tmp_path / "a.mp3") as audio:
        whole = joined(audio)
        assert 0 <= len(whole) - RATE - len(LONG) < 2000  # the encoder's delay and padding
        np.testing.assert_array_equal(joined(audio, 150_000), whole[150_000:])


REFUSED = {
    "empty.wav": (b"", "empty"),
    "nuls.wav": (bytes(100_000), "zero bytes"),
    "random.wav": (noise(50_000).tobytes(), "damaged"),
    "half-header.wav": (wav()[:30], "damaged"),
    "stub44.flac": (wav(declared=44)[:44], "stub"),
    "stub153.flac": (wav(declared=44)[:153], "stub"),
    "reserved.wav": (wav(noise(22), after=bytes(100_000)), "stub"),
    "no-frames.flac": (encoded(LONG, "FLAC")[:200], "stub"),
    "a.w4v": (wav(), "Kaleidoscope"),
    "renamed-wac.wav": (b"WAac" + bytes(999), "Kaleidoscope"),
    "a.SUD": (b"\x52\xa9" * 999, "SoundTrap Host"),
    "slow.wav": (wav(rate=1), "1 Hz is outside 1,000 to 768,000"),
    "fast.wav": (wav(rate=2**31), "Hz is outside"),
    "wide.wav": (wav(noise(500, 33)), "33 channels and the limit is 32"),
    "101010T.WAV": (wav(np.vstack([noise(234), marker(2**31)])), "longer than any recording"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_useless_files_are_refused_with_the_cause(tmp_path, name):
    data, cause = REFUSED[name]
    with pytest.raises(BadAudioError, match=cause) as refusal:
        AudioFile(save(tmp_path, name, data))
    assert name not in str(refusal.value)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(BadAudioError, match="regular file"):
        AudioFile(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("20240903_202615T.WAV", ""),
        ("202615T.WAV", ""),
        ("renamed.wav", "Amplitude threshold was 512."),
        ("renamed.wav", "Frequency trigger (4.0kHz and window length of 16 samples)"),
    ],
)
def test_triggered_files_get_their_true_times(tmp_path, name, comment):
    lead, call, last = noise(12), noise(2560, seed=1), noise(100, seed=2)
    stored = np.vstack([lead, marker(600), marker(5), call, marker(1), last])
    true = np.vstack([lead, np.zeros((605 * 256, 1)), call, np.zeros((256, 1)), last])
    path = save(tmp_path, name, wav(stored, before=moth_info(comment)))
    assert_holds(path, true)
    with AudioFile(path) as audio:
        assert audio.silences == ((12, 154_892), (157_452, 157_708))
        np.testing.assert_array_equal(joined(audio, 155_000), true[155_000:] / 32768)


@pytest.mark.parametrize(("name", "lead"), [("20240903_202615.WAV", 12), ("202615T.WAV", 13)])
def test_audio_that_only_resembles_a_marker_is_kept(tmp_path, name, lead):
    samples = np.vstack([noise(lead), marker(9), noise(999)])
    assert_holds(save(tmp_path, name, wav(samples, before=moth_info(""))), samples)


def test_memory_does_not_grow_with_length(tmp_path):
    path = save(tmp_path, "a.wav", wav(declared=0))
    os.truncate(path, 44 + 2 * RATE * 600)
    tracemalloc.start()
    with AudioFile(path) as audio:
        frames = sum(map(len, audio.blocks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frames == RATE * 600
    assert peak < 4_000_000


def on_reading(monkeypatch, offset, trouble):
    """Call `trouble` in the first read of a file that takes in `offset`."""
    pending = [trouble]

    class Card(io.FileIO):
        def read(self, size):
            if pending and self.tell() <= offset < self.tell() + size:
                pending.pop()()
            return super().read(size)

    monkeypatch.setattr(Path, "open", lambda path, mode: Card(path))


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG", "MP3", "AIFF"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_one_failed_read_is_an_os_error(tmp_path, monkeypatch, container, share):
    def fail():
        raise OSError(errno.EIO, "card pulled")

    path = save(tmp_path, "a.wav", encoded(LONG, container))
    on_reading(monkeypatch, int(share * path.stat().st_size), fail)
    with pytest.raises(OSError, match="card pulled"), AudioFile(path) as audio:
        joined(audio)


def test_ctrl_c_is_not_taken_for_the_end_of_the_file(tmp_path, monkeypatch):
    path = save(tmp_path, "a.flac", encoded(LONG, "FLAC"))
    main = threading.main_thread().ident
    on_reading(monkeypatch, 100_000, lambda: signal.pthread_kill(main, signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with AudioFile(path) as audio, pytest.raises(KeyboardInterrupt):
            joined(audio)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_a_file_that_shrinks_or_goes_is_an_os_error(tmp_path, container):
    path = save(tmp_path, "a.wav", encoded(LONG, container))
    with AudioFile(path) as audio:
        os.truncate(path, 50_000)
        with pytest.raises(OSError, match="shrank"):
            joined(audio)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        AudioFile(path)


@settings(max_examples=300)
@given(
    st.sampled_from([wav(SHORT), encoded(SHORT, "RF64", "FLOAT"), encoded(SHORT, "FLAC")]),
    st.lists(st.tuples(st.integers(0, 120), st.integers(0, 255)), max_size=4),
    st.none() | st.integers(0, 10_000),
)
@example(data=encoded(SHORT, "FLAC"), edits=[(8, 0)], keep=None)
def test_any_damage_gives_sound_audio_or_a_refusal(tmp_path_factory, data, edits, keep):
    path = save(tmp_path_factory.getbasetemp(), "damaged.wav", damaged(data, edits, keep))
    try:
        audio = AudioFile(path)
    except BadAudioError:
        return
    with audio:
        whole = joined(audio)
        assert len(whole) >= 128
        assert np.isfinite(whole).all()
        assert 0 < audio.frames <= 1024 * len(data)
        np.testing.assert_array_equal(joined(audio, 100), whole[100:])
