import json
import signal
import subprocess
import time
from collections import Counter

import numpy as np
import psutil
import pytest
import soundfile

import bittern
from bittern.base.effort import effort
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.gateway.live.microphone import find_device
from bittern.gateway.live.sources import live_sources
from bittern.link.codecs import decode_levels
from bittern.settings import Settings
from tests.rigs import program
from tools import harness
from tools.harness import wait_until
from tools.live_rigs import PASSWORD, RtspServer, SoundCard


def gateway(field, *options, **how):
    usual = "--base", field.endpoint, "--data", field.gateway_data, "--encoder", "logmel"
    return harness.daemon("gateway", *usual, *options, **how)


def pcm(samples):
    return (samples * 32767).astype("<i2")


def timeline(field, aru):
    """(start, end, reason or None) of each recording and gap, as the base knows them."""
    with Store(field.base_data) as store:
        spans = []
        for track in store.each_track(Selection(store.space(), [aru])):
            start = track.recording.anchors[0][1]
            reason = store.value("SELECT reason FROM gaps WHERE track = ?", track.id)
            spans.append((start, start + track.recording.frames / track.recording.rate, reason))
        return spans


def test_a_card_and_a_stream_that_die_leave_gaps_of_the_right_length_and_resume(field):
    for name in ("pulseaudio", "ffmpeg", "mediamtx"):
        program(name)
    with SoundCard() as card, RtspServer() as server:
        rigs = {"card": card, "stream": server}
        server.restore()
        options = "--mic", "card=pulse", "--stream", f"stream={server.url}"
        with gateway(field, *options, env=card.environment) as daemon:
            daemon.said("card is down")  # it is absent at boot
            card.restore()
            times = {}
            for name, rig in rigs.items():  # one at a time: neither may disturb the other
                daemon.said(f"{name} is recording")
                time.sleep(5)
                rig.kill()
                killed = time.time()
                wait_until(lambda n=name: f"{n} is down" in str(field.status()["problems"]))
                reported = str(field.status())
                time.sleep(1)
                rig.restore()
                restored = time.time()
                wait_until(
                    lambda n=name: f"{n} is down" not in str(field.status()["problems"]), pause=0.2
                )
                times[name] = killed, restored, time.time()
            children = psutil.Process(daemon.pid).children()
            assert PASSWORD not in str([child.cmdline() for child in children])
            time.sleep(2)
            daemon.stop()
            assert not any(child.is_running() for child in children)
        assert PASSWORD not in daemon.log + reported
    field.run()
    for name, (killed, restored, resumed) in times.items():
        before, gap, after = timeline(field, name)[-3:]
        assert (before[2], gap[2], after[2]) == (None, "source down", None)
        assert gap[0] == pytest.approx(killed, abs=1)
        assert restored - 1 < gap[1] < resumed
        assert (before[1], gap[1]) == pytest.approx((gap[0], after[0]), abs=1, rel=0)
    with Store(field.base_data) as store:
        levels = decode_levels(b"".join(row[0] for row in store.rows("SELECT levels FROM windows")))
    assert set(levels.argmax(axis=1)) <= {7, 8}  # the bands on either side of the 1 kHz tone


def test_a_stream_that_connects_and_sends_nothing_is_down(field):
    program("mediamtx")
    program("ffmpeg")
    with RtspServer() as server:
        server.restore()
        with gateway(field, "--stream", server.url) as daemon:
            daemon.said("is recording")
            server.server.send_signal(signal.SIGSTOP)
            daemon.said("no audio came for 20 s").stop()


def test_piped_audio_gives_the_windows_of_the_same_audio_as_a_file(field):
    stereo = pcm(np.column_stack([harness.sound(200.3, seed=seed) for seed in (1, 2)]))
    options = "--stdin", "pipe=16000x2", "--channels", "each", "--once"
    began = time.time()
    with gateway(field, *options, stdin=subprocess.PIPE) as daemon:
        daemon.communicate(stereo.tobytes())
        assert daemon.returncode == 0, daemon.log
    for channel, rows in enumerate(field.stored(), 1):
        expected = bittern.embed_array(
            bittern.load_encoder("logmel"), stereo, 16000, channels=channel
        )
        assert rows.aru == f"pipe:{channel}"
        np.testing.assert_array_equal(rows.offset, expected.offset)
        np.testing.assert_allclose(rows.vectors, expected.vectors, atol=0.01)
        assert began < rows.time[0] < time.time()
    assert channel == 2
    archived = sorted(
        (field.gateway_data / "gateway/archive").iterdir(), key=lambda p: int(p.name.split("-")[1])
    )
    np.testing.assert_array_equal(
        np.concatenate([soundfile.read(p, dtype="int16")[0] for p in archived]), stereo
    )


def test_a_gateway_whose_only_source_has_ended_does_not_look_alive(field):
    with gateway(field, "--stdin", 16000) as daemon:
        assert daemon.wait(60) == 1
    assert "standard input has ended" in daemon.log


def test_after_a_kill_the_archive_makes_up_for_what_was_not_committed(field):
    with gateway(field, "--stdin", 16000, stdin=subprocess.PIPE) as daemon:
        daemon.stdin.write(pcm(harness.sound(150)).tobytes())
        wait_until(lambda: len(list(field.gateway_data.glob("gateway/archive/*"))) == 2)
        time.sleep(0.3)
    field.run()
    (rows,) = field.stored()
    np.testing.assert_array_equal(rows.offset[:47], np.arange(47) * 2.5)


def test_overload_past_the_budget_is_a_gap_and_every_second_is_accounted_for(field):
    with gateway(
        field, "--stdin", 16000, "--spill-minutes", 0, "--hop", 0.5, "--once", stdin=subprocess.PIPE
    ) as daemon:
        daemon.communicate(pcm(harness.sound(300)).tobytes())
        assert daemon.returncode == 0, daemon.log
    with Store(field.base_data) as store:
        seconds = sum(
            (Counter(hour.seconds) for hour in effort(store, Selection(store.space()))), Counter()
        )
    assert seconds["overload"] > 0
    assert seconds["overload"] + seconds["analysed"] == pytest.approx(300, abs=0.1)


@pytest.mark.parametrize(("gain", "state"), [(0, "flat"), (1000, "clipping")])
def test_a_bad_signal_shows_in_status_at_both_ends(field, gain, state):
    with gateway(field, "--stdin", "mic=16000", stdin=subprocess.PIPE) as daemon:
        daemon.stdin.write(pcm((harness.sound(8) * gain).clip(-1, 1)).tobytes())
        daemon.said("ready")
        wait_until(lambda: f"mic is {state}" in str(field.status()["problems"]))
        assert (
            f"PROBLEM: mic is {state}"
            in harness.bittern("status", "--data", field.gateway_data).stdout
        )
        wait_until(lambda: f"mic is {state}" in str(harness.status(field.base_data)))


def test_time_outside_the_schedule_is_a_gap(field):
    later = (time.gmtime().tm_hour + 2) % 23
    options = "--mic", "absent", "--schedule", f"{later}..{later + 1}", "--timezone", "UTC"
    with gateway(field, *options) as daemon:
        daemon.said("ready")
        time.sleep(2)
        daemon.stop()
    assert "down" not in daemon.log
    field.run()
    shown = json.loads(harness.bittern("effort", "--data", field.base_data, "--json").stdout)
    assert 1 < sum(hour["seconds"]["schedule"] for hour in shown) < 30


def test_a_card_is_found_by_name_wherever_it_is_numbered():
    devices = [{"name": "USB Mic: Audio (hw:2,0)"}, {"name": "Built-in (hw:0,0)"}]
    assert find_device(devices, "usb mic") is devices[0]
    with pytest.raises(LookupError, match="several"):
        find_device(devices, "hw:")


@pytest.mark.parametrize(
    "url", ["file:///etc/hosts", "rtsp://me:pa/ss@host/a", "rtsp://me:pass@host/a\nfile b"]
)
def test_an_address_that_is_not_a_stream_is_refused_without_being_repeated(url):
    with pytest.raises(bittern.BitternError, match="rtsp://") as refusal:
        live_sources(Settings(stream=(url,)))
    assert "me:" not in str(refusal.value)
