import shutil
import subprocess
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from bittern.base.clips import clip_state, recording_at, request_clip
from bittern.base.store import Store
from bittern.base.usb import import_stick
from bittern.gateway.usb import write_stick
from bittern.settings import Settings
from tools import harness

RATE = 16_000


def rising(seconds):
    """Its pitch tells the time: 500 Hz, and 20 more each second."""
    at = np.arange(seconds * RATE) / RATE
    return 0.2 * np.sin(2 * np.pi * (500 * at + 10 * at**2))


def second_heard(path):
    samples, rate = soundfile.read(path)
    assert len(samples) == 2 * rate
    return (np.abs(np.fft.rfft(samples[:rate])).argmax() - 510) / 20


def gateway(field, *options, **how):
    usual = "--base", field.endpoint, "--data", field.gateway_data, "--encoder", "logmel"
    return harness.daemon("gateway", *usual, "--watch", field.cards, *options, **how)


def clip(field, aru, when, *options, ok=True):
    out = field.base_data / "clip.ogg"
    usual = "--seconds", 2, "--out", out, "--data", field.base_data
    done = harness.bittern("clip", aru, when, *usual, *options, ok=ok)
    return second_heard(out) if ok else done.stderr


def test_a_clip_of_a_file_waits_for_its_gateway_and_is_then_kept(field, tmp_path):
    path = field.cards / "POND_20260501_040000.wav"
    soundfile.write(path, rising(60), RATE)
    field.run()
    assert "not answered yet" in clip(field, "POND", "2026-05-01 04:00:20", "--wait", 0, ok=False)
    assert "no recording" in clip(field, "POND", "2026-05-01 05:00", ok=False)
    with gateway(field):
        harness.wait_until(lambda: not harness.status(field.base_data)["base"]["clips_pending"])
        (tmp_path / "copy").mkdir()
        shutil.move(path, tmp_path / "copy")
        assert "no longer where" in clip(field, "POND", "2026-05-01 04:00:40", ok=False)
    assert clip(field, "POND", "2026-05-01 04:00:20") == pytest.approx(20, abs=0.5)
    soundfile.write(path, harness.sound(60), RATE)  # another card, with the same name on it
    cards = "--cards", field.cards, "--cards", tmp_path / "copy"
    assert clip(field, "POND", "2026-05-01 04:00:40", *cards) == pytest.approx(40, abs=0.5)


@pytest.mark.parametrize("withheld", [False, True])
def test_a_request_travels_by_usb_stick_under_the_daemons_own_rule(apart, tmp_path, withheld):
    soundfile.write(apart.cards / "POND_20260501_040000.wav", rising(30), RATE)
    apart.run(base="usb", name="ridge", withhold_audio=withheld)

    def carry():
        write_stick(Settings(data=apart.gateway_data), tmp_path)
        with Store(apart.base_data, create=True) as store:
            import_stick(store, tmp_path)

    carry()
    with Store(apart.base_data) as store:
        asked = request_clip(
            store, *recording_at(store, "ridge/POND", apart.stored()[0].time[2]), 2
        )
        carry()
        carry()
        assert clip_state(store, asked)[0] == ("withheld" if withheld else "ready")


@pytest.mark.parametrize("withheld", [False, True])
def test_a_clip_of_live_audio_comes_from_the_archive_or_from_memory(field, withheld):
    options = "--stdin", f"mic={RATE}", *["--withhold-audio"] * withheld
    with gateway(field, *options, stdin=subprocess.PIPE) as daemon:
        daemon.stdin.write((rising(200) * 32767).astype("<i2").tobytes())
        harness.wait_until(lambda: harness.stored_count(field.base_data))
        start = field.stored()[0].time[0]
        for second in (59, 190):
            when = datetime.fromtimestamp(start + second, UTC).isoformat()
            if withheld:
                assert "withhold" in clip(field, "mic", when, ok=False)
            else:
                assert clip(field, "mic", when) == pytest.approx(second, abs=0.5)
