"""What `tools.arm` runs on each CPU. It needs only a gateway's dependencies."""

import json
import platform
import sys
from pathlib import Path

import numpy as np

from bittern.audio.conditioning import Window, condition
from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import first_frames, head_digest
from bittern.audio.resample import resample
from bittern.encoders.builds import read_build
from bittern.encoders.logmel import logmel_runner
from bittern.encoders.manifest import load_manifest
from bittern.encoders.trials import usable_variants
from bittern.encoders.variants import open_variant
from bittern.link.codecs import decode_vectors, encode_vectors
from bittern.link.messages import Clip, pack


def results(scratch):
    with AudioFile(scratch / "a.flac") as audio:
        samples, head = (
            first_frames(audio.blocks(6 * audio.rate), 5 * audio.rate),
            head_digest(audio),
        )

    def over_the_wire(run, manifest):
        one = resample(samples, audio.rate, manifest.rate)[: manifest.samples]
        one = condition(
            Window(0, one, one), manifest.preprocessing, manifest.rate, manifest.samples
        )
        vectors = run(one[None])[0]
        return decode_vectors(encode_vectors(vectors, "int8"), "int8", vectors.shape[1])

    wire = pack(Clip("0" * 16, "ready", encode_vectors(samples[None, :1536], "int8"))).hex()
    found = {"machine": platform.machine(), "head": head, "wire": wire}
    found["logmel baseline fp32"] = over_the_wire(logmel_runner(), load_manifest("logmel"))
    for folder in map(Path, json.loads((scratch / "builds.json").read_text())):
        build = read_build(folder)
        for variant in (variant for variant in usable_variants(build) if not variant.fallback):
            name = f"{build.manifest.name} {variant.name} {variant.precision}"
            found[name] = over_the_wire(open_variant(folder, variant), build.manifest)
    return found


if __name__ == "__main__":
    np.savez(sys.argv[2], **results(Path(sys.argv[1])))
