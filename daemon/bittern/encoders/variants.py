"""One build of a model, and how it is run."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from bittern.arrays import Floats
from bittern.encoders.runtimes import Runner, litert_fp16_runner, litert_runner, onnx_runner

MEL_FILE = "mel.npy"


class Variant(Struct, frozen=True):
    name: str
    runtime: Literal["onnxruntime", "litert", "litert-fp16"]
    precision: Literal["fp32", "fp16", "int8"]
    file: str
    frontend: Literal["", "perch", "beats", "eat"] = ""  # computed in NumPy, before the graph
    batches: bool = True  # false where a window's vector would depend on its neighbours
    fallback: bool = False  # the graph as it came, for when no rewrite of it passes


def open_variant(folder: Path, variant: Variant, threads: int = 1, batch: int = 1) -> Runner:
    """Maps up to `batch` windows to their vectors, then to spatial embeddings if there are any."""
    path = folder / variant.file
    match variant.runtime:
        case "onnxruntime":
            run = onnx_runner(path, threads, single=batch == 1)
        case "litert":
            run = litert_runner(path, threads)
        case "litert-fp16":
            run = litert_fp16_runner(path, threads)
    frontend = _frontend(folder, variant)
    return lambda windows: run(frontend(windows))


def _frontend(folder: Path, variant: Variant) -> Callable[[Floats], Floats]:
    if variant.frontend == "perch":
        from bittern.encoders.perch.frontend import Frontend

        return Frontend(np.load(folder / MEL_FILE))
    if variant.frontend:
        from bittern.encoders.fbank import FRONTENDS

        return FRONTENDS[variant.frontend]
    return np.ascontiguousarray


def run_in_batches(run: Runner, windows: Floats, batch: int = 1) -> list[Floats]:
    parts = [run(windows[first : first + batch]) for first in range(0, len(windows), batch)]
    return [np.concatenate(output) for output in zip(*parts, strict=True)]
