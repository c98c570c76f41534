"""A model's variants on disk, with the untouched model's vectors to judge them by.

A build does not depend on the CPU, so it can be made on a laptop and bundled for a gateway.
"""

import importlib
import logging
import os
import shutil
from pathlib import Path
from types import ModuleType
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from bittern.arrays import Floats
from bittern.audio.conditioning import Window, condition
from bittern.disk import write_whole
from bittern.encoders.download import model_folder
from bittern.encoders.isolated import IsolatedError, isolated
from bittern.encoders.manifest import Manifest
from bittern.encoders.probes import CALIBRATION_SEED, probe_audio
from bittern.encoders.variants import Variant
from bittern.errors import BitternError

log = logging.getLogger(__name__)

VERSION = 1  # raise it when graphs or probes change, and every machine builds afresh
INDEX, REFERENCE, OWN_AUDIO = "build.json", "reference.npy", "own-audio.npz"
CALIBRATION_WINDOWS = 16
# Each has `reference(model, windows)` and `build(model, folder, calibration)`.
FAMILIES = {
    "perch": "perch.build",
    "aves": "aves.build",
    "birdnet": "birdnet",
    "beats": "beats",
    "eat": "eat",
}


class Build(Struct, frozen=True):
    version: int
    manifest: Manifest
    weights: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    dimensions: int
    variants: list[Variant]
    note: str  # why there are fewer variants than usual


def build_folder(manifest: Manifest, weights: str) -> Path:
    recipe = f"{manifest.family}-{manifest.samples}-{manifest.preprocessing}"
    return model_folder() / f"prepared-{VERSION}" / f"{recipe}-{weights[:16]}"


def read_build(folder: Path) -> Build | None:
    index = folder / INDEX
    return msgspec.json.decode(index.read_bytes(), type=Build) if index.exists() else None


def conditioned(manifest: Manifest, audio: Floats) -> Floats:
    settings = manifest.preprocessing, manifest.rate, manifest.samples
    return np.stack([condition(Window(0, one, one), *settings) for one in audio])


def gate_sets(folder: Path, manifest: Manifest) -> list[tuple[Floats, Floats]]:
    """Windows with their reference vectors: the probes, then the user's audio if any was given."""
    probes = conditioned(manifest, probe_audio(manifest.rate, manifest.samples))
    sets = [(probes, np.load(folder / REFERENCE))]
    if (folder / OWN_AUDIO).exists():
        with np.load(folder / OWN_AUDIO) as own:
            sets.append((own["windows"], own["reference"]))
    return sets


def make_build(manifest: Manifest, model: Path, weights: str, own_audio: Floats | None) -> Build:
    folder = build_folder(manifest, weights)
    log.info("preparing %s from %s; this is done once", manifest.title, model)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        dimensions = isolated(_write_references, manifest, model, folder, own_audio)
        variants, note = isolated(_write_variants, manifest, model, folder)
    except IsolatedError as error:
        shutil.rmtree(folder)
        raise BitternError(
            f"cannot use {model} as {manifest.title}: {str(error).rstrip('.')}. On a small "
            "computer, install a file made elsewhere by `bittern models bundle`."
        ) from error
    build = Build(VERSION, manifest, weights, dimensions, variants, note)
    os.sync()  # the index vouches for the files, so they must reach the disk first
    write_whole(folder / INDEX, msgspec.json.encode(build))
    return build


def _family(manifest: Manifest) -> ModuleType:
    return importlib.import_module(f"bittern.encoders.{FAMILIES[manifest.family]}")


def _write_references(manifest: Manifest, model: Path, folder: Path, own: Floats | None) -> int:
    probes = probe_audio(manifest.rate, manifest.samples)
    windows = conditioned(manifest, probes if own is None else np.vstack([probes, own]))
    vectors = _family(manifest).reference(model, windows)
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise BitternError("it does not give one finite vector for each window")
    np.save(folder / REFERENCE, vectors[: len(probes)])
    if own is not None:
        np.savez(
            folder / OWN_AUDIO, windows=windows[len(probes) :], reference=vectors[len(probes) :]
        )
    return int(vectors.shape[1])


def _write_variants(manifest: Manifest, model: Path, folder: Path) -> tuple[list[Variant], str]:
    # Calibration has sounds of its own, or the gate would be marking its own homework.
    audio = probe_audio(manifest.rate, manifest.samples, CALIBRATION_SEED, CALIBRATION_WINDOWS)
    made: tuple[list[Variant], str] = _family(manifest).build(
        model, folder, conditioned(manifest, audio)
    )
    return made
