import hashlib
import io
import json
import os
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bittern
from bittern.encoders import builds, trials
from bittern.encoders.download import download
from bittern.encoders.gate import GATE, cosines
from bittern.encoders.isolated import IsolatedError, isolated
from bittern.encoders.manifest import Source, encoder_names, load_manifest
from bittern.encoders.onnx_writer import OnnxWriter, port
from bittern.encoders.probes import probe_audio
from bittern.encoders.quantize import int8_weights
from bittern.encoders.variants import Variant
from bittern.errors import MissingModelError
from tools import harness, standins

CONTENT = np.random.default_rng(0).bytes(300_000)
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BITTERN_MODELS", str(tmp_path / "models"))


@pytest.fixture
def host(empty_cache):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
            server.asked.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(server.content) - start)
            self.end_headers()
            self.wfile.write(server.content[start : server.cut])

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.content, server.cut, server.ranges, server.asked = CONTENT, None, True, []
    server.url = f"http://127.0.0.1:{server.server_port}/model.onnx"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_resumes_and_is_then_kept(host, ranges):
    host.cut, host.ranges, source = 100_000, ranges, Source(host.url, DIGEST)
    with pytest.raises(MissingModelError, match="again to resume"):
        download(source)
    host.cut = None
    assert download(source).read_bytes() == download(source).read_bytes() == CONTENT
    assert host.asked == [0, 100_000 * ranges]


def test_a_download_with_the_wrong_hash_is_discarded(host):
    host.content = CONTENT[::-1]
    with pytest.raises(MissingModelError, match="sha256"):
        download(Source(host.url, DIGEST))
    host.content = CONTENT
    assert download(Source(host.url, DIGEST)).read_bytes() == CONTENT


def test_a_model_is_taken_from_its_archive(host):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("folder/audio-model.tflite", CONTENT)
    host.content = archive.getvalue()
    assert download(Source(host.url, DIGEST, "audio-model.tflite")).read_bytes() == CONTENT


def test_every_shipped_manifest_loads_and_a_misspelt_name_is_helped():
    assert {"perch", "aves", "birdnet", "logmel"} <= {
        load_manifest(n).name for n in encoder_names()
    }
    with pytest.raises(bittern.BitternError, match="did you mean 'perch'"):
        load_manifest("pearch")


def test_a_file_that_is_no_model_is_refused_clearly(empty_cache, tmp_path):
    (tmp_path / "junk.onnx").write_bytes(CONTENT)
    with pytest.raises(bittern.BitternError, match=r"cannot use .*junk\.onnx as Perch"):
        bittern.load_encoder(model=tmp_path / "junk.onnx")


@given(
    arrays(
        np.float32, st.tuples(st.integers(1, 9), st.just(3)), elements=st.floats(-9, 9, width=32)
    )
)
def test_no_pair_of_int8_weights_can_saturate_an_int16(matrix):
    weights, scale = int8_weights(matrix, paired=True)
    pairs = np.add.reduceat(weights.astype(int), np.arange(0, len(matrix), 2))
    assert np.abs(255 * pairs).max() < 2**15
    assert (np.abs(weights * scale - matrix) <= scale * 0.501).all()


def test_the_fastest_that_passes_is_chosen_and_of_near_ties_the_smallest():
    def measured(name, size, seconds, rejection=""):
        variant = Variant(name, "litert", "fp32" if size > 20 else "int8", name)
        return trials.Trial(variant, size, GATE, seconds, 0, rejection)

    lossy, big = measured("lossy", 10, 0.5, "below the gate"), measured("big", 40, 1.0)
    assert trials.choose([lossy, big, measured("small", 10, 1.04)], "auto").variant.name == "small"
    assert trials.choose([lossy, big, measured("small", 10, 1.06)], "auto").variant.name == "big"
    with pytest.raises(bittern.BitternError, match="no fp16 variant"):
        trials.choose([big], "fp16")


def test_the_probes_are_the_ones_that_builds_and_bundles_of_this_version_were_made_with():
    checksum = (probe_audio(16000, 16000) @ np.cos(np.arange(16000) * 0.1)).sum()
    assert (builds.VERSION, checksum) == (1, pytest.approx(32.5986, abs=1e-3))


def test_a_crash_ends_only_the_child():
    with pytest.raises(IsolatedError, match="SIGABRT"):
        isolated(os.abort)


def test_a_variant_that_gives_nan_or_cannot_load_is_rejected(tmp_path):
    prepared = bittern.load_encoder("birdnet", model=standins.birdnet_file()).prepared
    shutil.copy(prepared.folder / "reference.npy", tmp_path)
    g = OnnxWriter()
    out = g("Log", g("Slice", "x", [0], [1024], [1]))
    onnx.save(g.model([port("x", [1, 144_000])], out), tmp_path / "nan.onnx")
    (tmp_path / "junk.tflite").write_bytes(CONTENT)
    nan = trials.trial(tmp_path, prepared.build, Variant("nan", "onnxruntime", "fp32", "nan.onnx"))
    assert "NaN" in nan.rejection
    assert trials.trial(
        tmp_path, prepared.build, Variant("junk", "litert", "int8", "junk.tflite")
    ).rejection


def test_trials_are_repeated_only_for_another_cpu(monkeypatch, tmp_path):
    prepared = bittern.load_encoder("birdnet", model=standins.birdnet_file()).prepared
    folder = shutil.copytree(prepared.folder, tmp_path / "copy")
    assert trials.trials(folder, prepared.build) == prepared.trials
    monkeypatch.setattr(trials, "cpu_description", lambda: {"Features": "another"})
    assert trials.trials(folder, prepared.build) != prepared.trials


def test_a_bundle_installs_offline_and_is_judged_again(tmp_path, monkeypatch):
    model, bundle = standins.birdnet_file(), tmp_path / "b.bittern"
    samples = harness.sound(4, 48000)
    expected = bittern.embed_array(bittern.load_encoder("birdnet", model=model), samples, 48000)
    harness.bittern("models", "bundle", "birdnet", "--model", model, "--out", bundle)
    assert bundle.stat().st_size < model.stat().st_size / 2
    assert "own-audio.npz" not in zipfile.ZipFile(bundle).namelist()

    monkeypatch.setenv("BITTERN_MODELS", str(tmp_path / "gateway"))
    done = harness.bittern("models", "prepare", "birdnet", "--model", bundle, "--json")
    assert "checking and timing" in done.stderr
    assert len(json.loads(done.stdout)["layouts"]) >= 3
    bundle.rename(moved := tmp_path / "moved")
    shown = harness.bittern("models", "prepare", "birdnet")
    assert "live microphones" in shown.stdout
    assert "checking" not in shown.stderr
    got = bittern.embed_array(bittern.load_encoder("birdnet"), samples, 48000)
    assert cosines(got.vectors, expected.vectors).min() > 0.99999
    with pytest.raises(bittern.BitternError, match="is for --encoder birdnet"):
        bittern.load_encoder("perch", model=moved)
