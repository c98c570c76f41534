"""An encoder maps windows to vectors, and knows nothing of time or sockets."""

import logging
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from bittern.arrays import Floats
from bittern.cores import thread_budget
from bittern.encoders import logmel
from bittern.encoders.manifest import Manifest, Precision, load_manifest
from bittern.encoders.prepare import OwnAudio, Prepared, prepare
from bittern.encoders.runtimes import Runner
from bittern.encoders.trials import best_layout, choose, layouts
from bittern.encoders.variants import open_variant, run_in_batches
from bittern.records import Space

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoder:
    """Safe to call from `workers` threads at once."""

    manifest: Manifest
    space: Space
    variant: str
    runner: Runner
    workers: int
    batch: int
    prepared: Prepared | None = None
    note: str = ""  # why it is slower than it should be

    def run(self, windows: Floats) -> list[Floats]:
        """For (n, space.window) conditioned audio: the vectors, then Perch's spatial embedding."""
        if not len(windows):
            return [np.empty((0, self.space.dimensions), np.float32)]
        return run_in_batches(self.runner, windows, self.batch)


def encoder_manifest(name: str, *, raw: bool = False) -> Manifest:
    manifest = load_manifest(name)
    return msgspec.structs.replace(manifest, preprocessing="raw") if raw else manifest


def load_encoder(
    name: str = "perch",
    *,
    model: Path | str | None = None,
    precision: Precision = "auto",
    threads: int | None = None,
    raw: bool = False,
    own_audio: OwnAudio | None = None,
) -> Encoder:
    """Downloads and prepares the model if this machine has not yet."""
    manifest, budget = encoder_manifest(name, raw=raw), threads or thread_budget()
    if manifest.family == "logmel":
        space = _space(manifest, logmel.VERSION, logmel.DIMENSIONS)
        return Encoder(manifest, space, "baseline", logmel.logmel_runner(), budget, batch=8)
    prepared = prepare(manifest, Path(model) if model else None, own_audio)
    folder, build = prepared.folder, prepared.build
    variant = choose(prepared.trials, precision).variant
    workers, inner, batch = budget, 1, 1
    if timed := layouts(folder, build, variant, budget, measure=False):
        layout = best_layout(timed)
        workers, inner, batch = layout.workers, layout.threads, layout.batch
    note = ""
    if variant.fallback:
        cause = build.note or "no rewrite of the graph passed the gate and was faster"
        note = f"running the plain graph, at about half the usual speed: {cause}"
        log.warning("%s: %s", manifest.name, note)
    space = _space(manifest, build.weights, build.dimensions)
    runner = open_variant(folder, variant, inner, batch)
    return Encoder(manifest, space, variant.name, runner, workers, batch, prepared, note)


def _space(manifest: Manifest, weights: str, dimensions: int) -> Space:
    shape = manifest.rate, manifest.samples, manifest.preprocessing, dimensions
    return Space(manifest.name, weights, *shape)
