import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

import bittern
from bittern.gateway import daemon, watchdog
from bittern.gateway.doctor import examine
from bittern.gateway.files import feed
from bittern.pipeline import Plan
from bittern.settings import load_settings
from tests.rigs import ROOT, program
from tools import harness


def test_the_unit_is_valid(tmp_path):
    unit = (ROOT / "deploy/bittern@.service").read_text()
    (tmp_path / "bittern@gateway.service").write_text(
        unit.replace("/opt/bittern/bin/bittern", sys.executable)
    )
    command = [program("systemd-analyze"), "verify", tmp_path / "bittern@gateway.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "bittern" in done.stderr) == (0, False), done.stderr


def test_every_line_of_the_example_configuration_is_a_setting(tmp_path):
    text = (ROOT / "deploy/bittern.toml").read_text()
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (?=\w+ = )", "", text))
    assert load_settings(tmp_path / "all.toml", {}).daily_mb == 20


@pytest.mark.parametrize("what", ["a worker", "a card"])
def test_the_watchdog_is_fed_until_something_hangs(apart, monkeypatch, what):
    harness.write_recording(apart.cards / "a.wav", 5)
    encoder, heard = bittern.load_encoder("logmel"), []
    monkeypatch.setattr(watchdog, "HUNG_SECONDS", 0.5)
    monkeypatch.setattr(daemon, "TICK_SECONDS", 0.05)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0bittern-test-{os.getpid()}")
        monkeypatch.setenv("NOTIFY_SOCKET", f"@bittern-test-{os.getpid()}")
        systemd.settimeout(1)

        def listen():
            with suppress(TimeoutError):
                for _ in range(200):
                    heard.append(systemd.recv(100))

        def hanging(real):
            """Stays stuck until systemd would have heard nothing for a second."""

            def stuck(*arguments):
                (listener := threading.Thread(target=listen)).start()
                listener.join()
                return real(*arguments)

            return stuck

        if what == "a worker":
            encoder = replace(encoder, runner=hanging(encoder.runner))
        else:
            monkeypatch.setattr(feed, "AudioFile", hanging(feed.AudioFile))
        daemon.run_gateway(apart.settings(base="usb"), lambda: Plan(encoder, 80_000))
    assert heard[0] == b"READY=1"
    assert set(heard[1:]) == {b"WATCHDOG=1"}
    assert len(heard) < 200


@pytest.mark.parametrize(("flags", "fit"), [("0x0", True), ("0x80000", True), ("0x50000", False)])
def test_the_doctor_reads_a_pis_undervoltage_flag(apart, monkeypatch, flags, fit):
    (tool := apart.cards / "vcgencmd").write_text(f"#!/bin/sh\necho throttled={flags}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(apart.cards), prepend=os.pathsep)
    (power,) = (f for f in examine(apart.settings(base="usb"), 1) if f.check == "power")
    assert (not power.fix) == fit


def test_the_doctor_says_whether_to_leave(apart):
    def findings(*options, ok):
        usual = "--data", apart.gateway_data, "--encoder", "logmel", "--base", apart.endpoint
        done = harness.bittern("doctor", *usual, "--watch", apart.cards, *options, "--json", ok=ok)
        return {each["check"] for each in json.loads(done.stdout)["findings"] if each["fix"]}

    broken = "--mic", "no such card", "--link-timeout", 0.2, "--reserve-mb", 1e9
    assert findings(*broken, ok=False) - {"clock"} == {"microphone", "base", "disk"}
    with apart.base():
        assert not findings(ok=True)


def test_a_running_base_is_backed_up_and_once_restored_is_sent_the_rest(apart, tmp_path):
    key = tmp_path / "ridge.key"
    harness.bittern("enrol", "ridge", "--data", apart.base_data, "--out", key)
    with apart.base():
        for number in range(2):
            harness.write_recording(apart.cards / f"{number}.wav", 10, seed=number)
            apart.run(key=str(key))
            harness.bittern("backup", tmp_path / "backup", "--data", apart.base_data, ok=not number)
    apart.base_data = tmp_path / "backup"
    assert harness.stored_count(apart.base_data) == 3
    with apart.base():
        apart.run(key=str(key))
    apart.assert_as_embedded()
