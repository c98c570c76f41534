import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import bittern
from bittern.link.publisher import Publisher
from tests.link.parcels import RECORDING, SPACE, windows
from tests.rigs import ROOT
from tools import harness


def test_the_example_in_the_docs_runs(field, tmp_path):
    harness.write_recording(tmp_path / "cards" / "POND_20260501_040000.wav", 10)
    field.run()
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    script = script.replace('"perch"', '"logmel"').replace('"station"', repr(str(field.base_data)))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.count("POND (3, 384)") == 2, done.stderr


def test_integer_and_float_arrays_agree_and_are_left_unchanged():
    encoder, samples = (
        bittern.load_encoder("logmel", raw=True),
        (harness.sound(6) * 32768).astype(np.int16),
    )
    floats = samples / np.float32(32768)
    vectors = [bittern.embed_array(encoder, given, 16000).vectors for given in (samples, floats)]
    np.testing.assert_array_equal(*vectors)
    np.testing.assert_array_equal(floats * 32768, samples)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        ([], 16000, "frames"),
        (np.zeros((2, 9000)), 16000, "frames, channels"),
        ([np.nan], 16000, "NaN"),
        ([0.0], 16, "rate"),
    ],
)
def test_a_bad_array_gets_a_clear_error(samples, rate, message):
    with pytest.raises(bittern.BitternError, match=message):
        bittern.embed_array(bittern.load_encoder("logmel"), samples, rate)


def test_subscribing_to_one_aru(tmp_path):
    endpoint, heard = harness.free_endpoint(), []
    listener = threading.Thread(
        target=lambda: heard.append(next(bittern.subscribe(endpoint, aru="pond"))), daemon=True
    )
    listener.start()
    with Publisher(endpoint, tmp_path) as publisher:
        for _ in range(200):
            publisher.windows(SPACE, RECORDING, windows([0], channel=2))
            publisher.windows(SPACE, RECORDING, windows([2500, 5000]))
            listener.join(0.05)
    assert (heard[0].aru, heard[0].time.tolist()) == ("pond", [1.8e9 + 2.5, 1.8e9 + 5])
    assert heard[0].vectors.shape == (2, 64)


def test_embed_skips_a_bad_file_and_never_leaves_half_an_output(tmp_path):
    (tmp_path / "empty.wav").touch()
    options = "embed", tmp_path, "--encoder", "logmel", "--out", tmp_path / "out.npz"
    assert "no file could be embedded" in harness.bittern(*options, ok=False).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["empty.wav"]
    harness.write_recording(tmp_path / "untimed.flac", 2)
    assert "empty.wav: the file is empty" in harness.bittern(*options).stderr
    with np.load(tmp_path / "out.npz") as out:
        assert (out["vectors"].shape, out["offset"].tolist()) == ((1, 384), [0])
        assert np.isnan(out["time"]).all()
