"""Compares the BEATs and EAT exports with their makers' code, at full size with random weights.

Needs PyTorch, torchaudio, timm and omegaconf, and clones of microsoft/unilm and cwx-worst-one/EAT.
"""

import argparse
import dataclasses
import importlib
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock, patch

import numpy as np
import torch
from safetensors.torch import save_file
from torchaudio.compliance import kaldi

from bittern.audio.conditioning import centred_in
from bittern.encoders.fbank import RATE, beats_fbank, eat_fbank
from bittern.encoders.probes import probe_audio
from bittern.encoders.runtimes import onnx_runner
from tools import export_beats, export_eat
from tools.export_common import read_checkpoint

TOLERANCE = 1e-3
EAT_SAMPLES = 164_080
# EAT imports these for training and for images; encoding calls none of them.
UNUSED = """
    fairseq fairseq.data fairseq.data.data_utils fairseq.dataclass fairseq.models fairseq.modules
    fairseq.models.wav2vec.wav2vec2 fairseq.modules.transformer_sentence_encoder fairseq.tasks
    fairseq.utils torchvision torchvision.ops.misc torchvision.transforms torchvision.datasets
    torchvision.transforms.functional torchvision.models.feature_extraction
"""


def randomised(model):
    """Fresh biases are all zero and norms all one, which would hide a tensor left out."""
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) * (0.1 if parameter.ndim == 1 else 0.02)
    return model.eval()


def agrees(name, ours, theirs):
    """Scaled by the gap between two sounds, so that ignoring the input cannot pass."""
    error = np.abs(ours - theirs.numpy()).max() / (theirs[-1] - theirs[-2]).abs().max().item()
    print(f"{name}: differs by {error:.1e} of the difference between two sounds")
    return error < TOLERANCE


def compare_beats(unilm, scratch):
    sys.path.insert(0, str(unilm / "beats"))
    makers = importlib.import_module("BEATs")
    settings = export_beats.REQUIRED | {"input_patch_size": 16, "max_distance": 800}
    model = randomised(makers.BEATs(makers.BEATsConfig(settings)))
    torch.save({"cfg": settings, "model": model.state_dict()}, checkpoint := scratch / "beats.pt")
    for seconds in (1, 5):
        audio = probe_audio(RATE, seconds * RATE, count=4)
        graph = export_beats.export(*read_checkpoint(checkpoint), seconds)
        ours = onnx_runner(graph.SerializeToString())(beats_fbank(audio))[0]
        yield agrees(f"BEATs, {seconds} s", ours, model.extract_features(torch.tensor(audio))[0])


def makers_eat(clone):
    sys.modules.update({name: MagicMock() for name in UNUSED.split()})
    sys.modules["fairseq.dataclass"].FairseqDataclass = object
    sys.modules["fairseq.models"].BaseFairseqModel = torch.nn.Module
    sys.modules["fairseq.models"].register_model = lambda *_, **__: lambda cls: cls
    sys.modules["makers"] = ModuleType("makers")
    sys.modules["makers"].__path__ = [str(clone / "models")]
    importlib.import_module("timm.models.vision_transformer")
    # Its settings have dataclasses as defaults, which Python 3.11 allows only if they hash.
    hashable = partial(dataclasses.dataclass, unsafe_hash=True)
    with patch("dataclasses.dataclass", hashable):
        makers = importlib.import_module("makers.EAT_pretraining")
    image = makers.D2vImageConfig(in_chans=1, prenet_depth=0, num_extra_tokens=1, decoder=None)
    settings = makers.Data2VecMultiConfig(depth=12, modalities=MagicMock(image=image))
    return makers.Data2VecMultiModel(settings, [makers.Modality.IMAGE], skip_ema=True)


def makers_eat_image(audio):
    waveform = torch.tensor(audio - audio.mean())[None]
    mel = kaldi.fbank(waveform, htk_compat=True, window_type="hanning", num_mel_bins=128)
    mel = torch.nn.functional.pad(mel, (0, 0, 0, export_eat.FRAMES - len(mel)))
    return (mel[None] - export_eat.MEAN) / (2 * export_eat.STD)


def compare_eat(clone, scratch):
    model = randomised(makers_eat(clone))
    save_file(model.state_dict(), checkpoint := scratch / "eat.safetensors")
    tensors, _ = read_checkpoint(checkpoint)
    print(f"EAT has {len(tensors)} tensors")
    run = onnx_runner(export_eat.export(tensors).SerializeToString())
    for samples in (RATE, EAT_SAMPLES):
        audio = probe_audio(RATE, samples, count=3)[1:]
        image = torch.stack([makers_eat_image(one) for one in audio])
        theirs = model(
            image, mode="IMAGE", mask=False, features_only=True, remove_extra_tokens=False
        )
        ours = run(eat_fbank(np.stack([centred_in(one, EAT_SAMPLES) for one in audio])))[0]
        yield agrees(f"EAT, {samples / RATE:g} s", ours, theirs["x"][:, :1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unilm", type=Path)
    parser.add_argument("eat", type=Path)
    args = parser.parse_args()
    torch.manual_seed(0)
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        checks = [*compare_beats(args.unilm, Path(folder)), *compare_eat(args.eat, Path(folder))]
    sys.exit(not all(checks))
