"""Small models with random weights. `tools.compare_makers` checks the arithmetic at full size."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from bittern.audio.conditioning import centred_in
from bittern.encoders import exported, fbank
from bittern.encoders.encoder import load_encoder
from bittern.encoders.manifest import load_manifest
from bittern.encoders.probes import probe_audio
from bittern.encoders.runtimes import onnx_runner
from bittern.errors import BitternError
from tests.rigs import ROOT
from tools import export_beats, export_eat

WIDTH = 64
BEATS_SETTINGS = export_beats.REQUIRED | {"max_distance": 800}


def random_tensors(layers, others):
    """Each of `layers` has a weight of its shape, and a bias."""
    random = np.random.default_rng(0)
    shapes = {f"{name}.weight": shape for name, shape in layers.items()} | others
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    tensors = {
        name: random.standard_normal(shape, np.float32) / 8 for name, shape in shapes.items()
    }
    return {name: x + ("norm" in name and "weight" in name) for name, x in tensors.items()}


def beats_tensors():
    square, layer = (WIDTH, WIDTH), "encoder.layers.0"
    layers = {"layer_norm": (32,), "post_extract_proj": (WIDTH, 32), "encoder.layer_norm": (WIDTH,)}
    layers |= {f"{layer}.self_attn.{part}_proj": square for part in ("q", "k", "v", "out")}
    layers |= {f"{layer}.{part}_layer_norm": (WIDTH,) for part in ("self_attn", "final")}
    layers |= {f"{layer}.fc1": (256, WIDTH), f"{layer}.fc2": (WIDTH, 256)}
    layers |= {f"{layer}.self_attn.grep_linear": (8, WIDTH // 2), "predictor": (527, WIDTH)}
    others = {
        "patch_embedding.weight": (32, 1, 16, 16),
        "encoder.pos_conv.0.weight_g": (1, 1, 8),
        "encoder.pos_conv.0.weight_v": (WIDTH, 4, 8),
        "encoder.pos_conv.0.bias": (WIDTH,),
        f"{layer}.self_attn.grep_a": (1, 2, 1, 1),
        export_beats.POSITIONS: (320, 2),
    }
    return random_tensors(layers, others)


def eat_tensors(depth):
    image = "modality_encoders.IMAGE"
    layers = {f"{image}.local_encoder.proj": (WIDTH, 1, 16, 16), f"{image}.decoder.proj": (2, 2)}
    layers[f"{image}.context_encoder.norm"] = (WIDTH,)
    for block in (f"blocks.{number}" for number in range(depth)):
        layers |= {
            f"{block}.{part}": (WIDTH, WIDTH) for part in ("attn.proj", "mlp.fc1", "mlp.fc2")
        }
        layers |= {f"{block}.norm{n}": (WIDTH,) for n in (1, 2)}
        layers[f"{block}.attn.qkv"] = 3 * WIDTH, WIDTH
    others = {
        f"{image}.extra_tokens": (1, 1, WIDTH),
        f"{image}.fixed_positional_encoder.positions": (1, 6144, WIDTH),
    }
    return random_tensors(layers, others)


@pytest.mark.parametrize("family", ["beats", "eat"])
def test_an_export_is_prepared_and_runs_behind_its_filterbank(tmp_path, monkeypatch, family):
    monkeypatch.setenv("BITTERN_MODELS", str(tmp_path / "models"))
    if family == "beats":
        graph = export_beats.export(beats_tensors(), BEATS_SETTINGS)
    else:
        graph = export_eat.export(eat_tensors(1), layers=1)
    onnx.save(graph, model := tmp_path / "model.onnx")
    encoder = load_encoder(family, model=model, precision="fp32", threads=1)
    windows = probe_audio(16_000, encoder.space.window, seed=9, count=3)
    tokens = onnx_runner(model)(fbank.FRONTENDS[family](windows))[0]
    assert tokens.shape == (3, {"beats": 6 * 8, "eat": 1}[family], WIDTH)
    assert np.allclose(encoder.run(windows)[0], tokens.mean(axis=1), atol=1e-4)
    assert not np.allclose(tokens[1], tokens[2], atol=1e-2)


def test_the_filterbank_puts_a_tone_in_its_band_and_silence_on_the_floor():
    tone = np.float32(np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000))
    loud, quiet, silent = fbank.beats_fbank(np.stack([tone, tone / 10, tone * 0]))
    low, at, high = 1127 * np.log1p(np.array([20, 1000, 8000]) / 700)
    band = loud[0].argmax()
    assert loud.shape == (98, 128)
    assert band == pytest.approx((at - low) / (high - low) * 129 - 1, abs=1)
    assert loud[:, band] - quiet[:, band] == pytest.approx(np.log(100), abs=1e-3)
    assert silent == pytest.approx(-23 * np.log(2))


def test_eat_pads_a_short_clip_after_its_filterbank():
    clip = probe_audio(16_000, 16_000, count=2)[1]
    (padded,) = fbank.eat_fbank(centred_in(clip, load_manifest("eat").samples)[None])
    assert padded.shape == (1024, 128)
    assert np.array_equal(padded[:98], fbank.fbank(clip, fbank.HANN))
    assert not padded[98:].any()


def test_checkpoints_that_would_give_wrong_vectors_are_refused():
    with pytest.raises(BitternError, match="deep_norm"):
        export_beats.export(beats_tensors(), BEATS_SETTINGS | {"deep_norm": False})
    with pytest.raises(BitternError, match="empty"):
        export_eat.export({})
    with pytest.raises(BitternError, match=r"no tensor 'blocks\.11"):
        export_eat.export(eat_tensors(11))
    with pytest.raises(BitternError, match="12 tensors have no place"):
        export_eat.export(eat_tensors(13))


def test_the_exporter_s_file_is_told_from_a_checkpoint_and_from_the_other_family(tmp_path):
    wrapped = {f"backbone.model.{name}": tensor for name, tensor in eat_tensors(12).items()}
    save_file(wrapped, checkpoint := tmp_path / "eat.safetensors")
    command = [sys.executable, "-m", "tools.export_eat", checkpoint, model := tmp_path / "eat.onnx"]
    subprocess.run(command, cwd=ROOT, check=True)
    windows = np.zeros((1, load_manifest("eat").samples), np.float32)
    assert exported.reference("eat", model, windows).shape == (1, WIDTH)
    for family, file in ("eat", checkpoint), ("beats", model):
        with pytest.raises(BitternError, match=f"tools.export_{family}"):
            exported.reference(family, file, windows)
    with pytest.raises(BitternError, match="takes 1024 frames"):
        exported.reference("eat", model, windows[:, :16_000])
