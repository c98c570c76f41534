"""From an encoder's name to its measured variants, doing only what has not been done before."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bittern.arrays import Floats
from bittern.disk import locked, write_whole
from bittern.encoders.builds import Build, build_folder, make_build, read_build
from bittern.encoders.bundle import install_bundle, is_bundle
from bittern.encoders.download import download, model_folder, sha256
from bittern.encoders.manifest import Manifest
from bittern.encoders.trials import Trial, trials
from bittern.errors import MissingModelError

log = logging.getLogger(__name__)

OwnAudio = Callable[[Manifest], Floats | None]  # asked for only if the model must be built


@dataclass(frozen=True)
class Prepared:
    folder: Path
    build: Build
    trials: list[Trial]


def prepare(
    manifest: Manifest,
    model: Path | None = None,
    own_audio: OwnAudio | None = None,
    *,
    afresh: bool = False,
) -> Prepared:
    if model and not model.exists():
        raise MissingModelError(f"--model {model} does not exist")
    if model and is_bundle(model):
        weights, afresh = install_bundle(model, manifest), False
    elif model or afresh or not (weights := installed_weights(manifest)):
        model = model_file(manifest, model)
        weights = sha256(model)
    folder = build_folder(manifest, weights)
    with locked(folder.with_suffix(".lock")):
        build = None if afresh else read_build(folder)
        if build is None:
            audio = own_audio(manifest) if own_audio else None
            build = make_build(manifest, model_file(manifest, model), weights, audio)
        return Prepared(folder, build, trials(folder, build))


def model_file(manifest: Manifest, given: Path | None) -> Path:
    """The untouched model: the user's file, the right one in their folder, or the published."""
    if given and given.is_dir():
        suffix = "tflite" if manifest.family == "birdnet" else "onnx"
        found = sorted(given.rglob(f"*.{suffix}"))
        published = [f for f in found if manifest.source and sha256(f) == manifest.source.sha256]
        if not published and len(found) != 1:
            raise MissingModelError(
                f"{given} holds {len(found)} .{suffix} files, and none is the published "
                f"{manifest.title}; give --model the file itself"
            )
        return (published or found)[0]
    if given:
        return given
    if manifest.source is None:
        raise MissingModelError(f"{manifest.title} needs --model FILE. {manifest.how_to_get}")
    return download(manifest.source)


def installed_weights(manifest: Manifest) -> str:
    """The hash of the prepared weights that run when no model is given, if there are any."""
    chosen = _default_file(manifest)
    published = manifest.source.sha256 if manifest.source else ""
    weights = chosen.read_text() if chosen.exists() else published
    return weights if weights and read_build(build_folder(manifest, weights)) else ""


def make_default(manifest: Manifest, weights: str) -> None:
    write_whole(_default_file(manifest), weights.encode())


def _default_file(manifest: Manifest) -> Path:
    return model_folder() / "defaults" / manifest.name
