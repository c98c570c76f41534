import json
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import bittern
from bittern.gateway.daemon import run_gateway
from bittern.pipeline import Plan
from tests.rigs import ROOT, shared
from tools import harness, standins


@pytest.mark.parametrize(
    ("encoder", "part"),
    [
        pytest.param("perch", "", marks=pytest.mark.xdist_group("perch")),
        pytest.param("aves", "powdermill", marks=pytest.mark.xdist_group("aves")),
        ("birdnet", ""),
    ],
)
def test_the_base_holds_exactly_what_embed_gives(encoder, part, tmp_path):
    audio = shared(f"corpus/recordings/{part}")
    model = "--encoder", encoder, "--model", standins.model_file(encoder)
    harness.bittern("run", audio, "--once", "--no-analyse", "--data", tmp_path, *model)
    harness.bittern("export", "--data", tmp_path, "--out", tmp_path / "stored.npz")
    harness.bittern("embed", audio, "--out", tmp_path / "embedded.npz", *model)
    harness.assert_same_windows(
        *(harness.npz_rows(tmp_path / f"{n}.npz") for n in ("stored", "embedded"))
    )
    with np.load(tmp_path / "stored.npz") as stored:
        assert stored["vectors"].dtype == np.float32
        assert json.loads(stored["provenance"].item())["space"]["encoder"] == encoder


def test_the_demo_without_a_model_says_so_and_ends_in_clusters(tmp_path):
    manifest = (ROOT / "models" / "perch.toml").read_text()
    nowhere = f"http://127.0.0.1:{harness.free_port()}"
    unreachable = re.sub(r'sha256 = ".*"', "", manifest.replace("https://huggingface.co", nowhere))
    (tmp_path / "unreachable.toml").write_text(unreachable)
    options = "--encoder", tmp_path / "unreachable.toml", "--data", tmp_path, "--once"
    refused = harness.bittern("gateway", "--watch", tmp_path, *options, ok=False)
    assert "--model FILE" in refused.stderr
    done = harness.bittern("demo", *options)
    assert "goes on with logmel" in done.stderr
    (analysis,) = harness.status(tmp_path)["analysis"]
    assert analysis["clusters"] >= 5
    assert (tmp_path / "base" / "clusters.png").read_bytes().startswith(b"\x89PNG")


def test_three_workers_that_finish_out_of_order(field):
    for number in range(3):
        harness.write_recording(field.cards / f"A_20260501_0{number}0000.wav", 20, seed=number)
    real, turn, began, finished = bittern.load_encoder("logmel"), threading.Lock(), [], []

    def uneven(windows):
        with turn:
            began.append(number := len(began))
        time.sleep((0.15, 0.08, 0)[number % 3])
        finished.append((number, threading.get_ident()))
        return real.runner(windows)

    run_gateway(
        field.settings(), lambda: Plan(replace(real, runner=uneven, workers=3, batch=1), 80_000)
    )
    order, threads = zip(*finished, strict=True)
    assert list(order) != sorted(order)
    assert len(set(threads)) == 3
    field.assert_as_embedded()


def test_a_daemon_stops_cleanly_and_resumes_where_it_was(field):
    harness.write_recording(field.cards / "A_20260501_000000.wav", 600)
    options = "--watch", field.cards, "--base", field.endpoint, "--data", field.gateway_data
    with harness.daemon(
        "gateway", *options, "--encoder", "logmel", "--hop", 0.25, "--settle", 0
    ) as gateway:
        harness.wait_until(lambda: harness.stored_count(field.base_data))
        second = harness.bittern("gateway", *options, ok=False)
        assert "another gateway" in second.stderr
        gateway.stop()
    field.run(hop=0.25)
    field.assert_as_embedded(hop=0.25)
    assert field.windows_made() == harness.stored_count(field.base_data)


@pytest.mark.parametrize("publisher", ["gateway", "run"])
def test_the_subscriber_in_the_docs_reads_the_vectors(publisher, tmp_path):
    script = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/wire-format.md").read_text(), re.DOTALL
    )[1]
    assert len(script.strip().splitlines()) <= 15
    assert set(re.findall(r"import (\w+)", script)) == {"zmq", "msgpack", "numpy"}
    endpoint, cards = harness.free_endpoint(), tmp_path / "cards"
    cards.mkdir()
    script = (
        script.replace("tcp://127.0.0.1:5578", endpoint) + "    numpy.save('got', vectors); break"
    )
    where = ("gateway", "--watch") if publisher == "gateway" else ("run", "--no-analyse")
    options = "--publish", endpoint, "--data", tmp_path, "--encoder", "logmel", "--settle", 0
    with (
        harness.daemon(*where, cards, *options) as daemon,
        harness.Process([sys.executable, "-c", script], cwd=tmp_path) as subscriber,
    ):
        for minute in range(60):  # PUB keeps nothing for a subscriber that has yet to connect
            path = harness.write_recording(tmp_path / f"A_20260501_00{minute:02}00.wav", 5)
            path = path.rename(cards / path.name)
            with suppress(subprocess.TimeoutExpired):
                assert subscriber.wait(1) == 0, subscriber.log
                break
        daemon.stop()
    (expected,) = bittern.embed_files(bittern.load_encoder("logmel"), path)
    np.testing.assert_allclose(np.load(tmp_path / "got.npy"), expected.vectors, atol=0.01)
