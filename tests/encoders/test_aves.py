import numpy as np
import pyloudnorm
import pytest
import soundfile
from scipy.signal import resample_poly

import bittern
from bittern.encoders.aves.build import reference
from bittern.encoders.gate import cosines, fidelity
from tests.rigs import shared
from tools import standins

pytestmark = pytest.mark.xdist_group("aves")


@pytest.fixture(scope="module")
def recipe():
    """Real audio, and its vectors by the report's recipe written out."""
    samples, rate = soundfile.read(
        shared("corpus/recordings/spinetail/spinetail.wav"), 352_800, dtype="float32"
    )
    resampled, windows = resample_poly(samples, 16000, rate), []
    for start in range(0, len(resampled) - 15_999, 8000):
        loudness = pyloudnorm.Meter(16000).integrated_loudness(
            resampled[max(0, start - 32000) : start + 32000]
        )
        windows.append(resampled[start : start + 16000] * 10 ** ((-23 - loudness) / 20))
    return samples, rate, reference(standins.aves_file(), np.array(windows, np.float32))


def test_fp32_follows_the_recipe(recipe):
    samples, rate, expected = recipe
    encoder = bittern.load_encoder("aves", model=standins.aves_file(), precision="fp32")
    assert cosines(bittern.embed_array(encoder, samples, rate).vectors, expected).min() > 0.9999


def test_int8_is_small_passes_the_gate_and_keeps_silence_finite(recipe):
    samples, rate, expected = recipe
    encoder = bittern.load_encoder("aves", model=standins.aves_file(), precision="int8")
    folder = encoder.prepared.folder
    centre = np.load(folder / "reference.npy").mean(axis=0)
    assert (
        fidelity(bittern.embed_array(encoder, samples, rate).vectors, expected, centre).shortfall
        <= 1
    )
    assert (folder / "int8.onnx").stat().st_size <= 150e6
    assert np.isfinite(bittern.embed_array(encoder, np.zeros(20_000), 16000).vectors).all()
