"""One peer set-up embedding a folder, on one thread. It runs in that peer's own environment.

python tools/peers_side.py PEER MODEL AUDIO_DIR HOP BATCH OUT.npz
"""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly


def one_thread():
    """Peers take no thread count, and onnxruntime's default would spin on a busy core."""
    import onnxruntime

    options, session = onnxruntime.SessionOptions(), onnxruntime.InferenceSession
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession = lambda path, **more: session(path, options, **more)
    return onnxruntime


def windowed(embed, rate, seconds, hop, batch):
    """The windows that Bittern cuts, so that both do the same work."""

    def embed_file(path):
        samples, native = soundfile.read(path, dtype="float32", always_2d=True)
        samples, length = resample_poly(samples.mean(axis=1), rate, native), rate * seconds
        missing = max(0, length - len(samples))
        samples = np.pad(samples, (missing // 2, missing - missing // 2))
        last = len(samples) - length
        starts = sorted({*range(0, last, round(hop * rate)), last})
        groups = (starts[first : first + batch] for first in range(0, len(starts), batch))
        return np.array(starts) / rate, np.vstack([embed(samples, group) for group in groups])

    return embed_file


def hoplite(model, hop, batch):
    one_thread()
    from perch_hoplite.zoo.models_onnx import TaxonomyModelOnnx

    outputs = {"embedding": "embedding", "logits": "label", "frontend": "spectrogram"}
    perch = TaxonomyModelOnnx(sample_rate=32000, model_path=model, output_map=outputs)

    def embed(samples, starts):
        return [perch.embed(samples[s : s + 160_000]).embeddings.ravel() for s in starts]

    return windowed(embed, 32000, 5, hop, batch)


def headless(model, hop, batch):
    session = one_thread().InferenceSession(model)

    def embed(samples, starts):
        windows = np.stack([samples[start : start + 160_000] for start in starts])
        windows -= windows.mean(axis=1, keepdims=True)
        windows *= 0.25 / np.maximum(np.abs(windows).max(axis=1, keepdims=True), 1e-30)
        return session.run(["embedding"], {"inputs": windows})[0]

    return windowed(embed, 32000, 5, hop, batch)


def esp_aves(model, hop, batch):
    one_thread()
    import pyloudnorm

    # Its ONNX class alone: importing the package would add PyTorch to its time and memory.
    sys.path.insert(0, importlib.util.find_spec("aves").submodule_search_locations[0])
    from aves_onnx import AVESOnnxModel

    aves, meter = AVESOnnxModel(model), pyloudnorm.Meter(16000)

    def levelled(samples, start):
        loudness = meter.integrated_loudness(samples[max(0, start - 32000) : start + 32000])
        return samples[start : start + 16000] * np.float32(
            10 ** (np.clip(-23 - loudness, -40, 40) / 20)
        )

    def embed(samples, starts):
        return aves(np.stack([levelled(samples, start) for start in starts])).mean(axis=1)

    return windowed(embed, 16000, 1, hop, batch)


def birdnetlib(model, hop, batch):
    from birdnetlib.analyzer import Analyzer

    analyzer = Analyzer()  # its own copy of the same file

    def embed(samples, starts):
        return [analyzer._return_embeddings(samples[None, s : s + 144_000])[0] for s in starts]

    return windowed(embed, 48000, 3, hop, batch)


if __name__ == "__main__":
    name, model, folder, hop, batch, out = sys.argv[1:]
    embed_file = globals()[name](model, float(hop), int(batch))
    offsets, vectors = zip(*map(embed_file, sorted(Path(folder).iterdir())), strict=True)
    np.savez(out, offset=np.concatenate(offsets), vectors=np.vstack(vectors))
