"""BEATs and EAT, as tools/ exports them: AVES's kind of graph behind a filterbank."""

from pathlib import Path
from typing import Literal

import msgspec
import onnx
from google.protobuf.message import DecodeError

from bittern.arrays import Floats
from bittern.encoders.aves import build as aves
from bittern.encoders.fbank import FRONTENDS
from bittern.encoders.variants import Variant
from bittern.errors import BitternError

Family = Literal["beats", "eat"]


def input_name(family: Family) -> str:
    return f"{family}_fbank"


def reference(family: Family, model: Path, windows: Floats) -> Floats:
    features = FRONTENDS[family](windows)
    _refuse_other_files(family, model, features.shape[1])
    return aves.reference(model, features)


def build(
    family: Family, model: Path, folder: Path, calibration: Floats
) -> tuple[list[Variant], str]:
    variants, note = aves.build(model, folder, FRONTENDS[family](calibration))
    return [msgspec.structs.replace(variant, frontend=family) for variant in variants], note


def _refuse_other_files(family: Family, model: Path, frames: int) -> None:
    advice = f"it was not written by `python -m tools.export_{family} CHECKPOINT {family}.onnx`"
    try:
        inputs = onnx.load(model, format="protobuf").graph.input
    except DecodeError as error:
        raise BitternError(advice) from error
    if [given.name for given in inputs] != [input_name(family)]:
        raise BitternError(advice)
    if (exported := inputs[0].type.tensor_type.shape.dim[1].dim_value) != frames:
        raise BitternError(f"it takes {exported} frames of 10 ms, but the window has {frames}")
