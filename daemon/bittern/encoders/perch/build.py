"""Every variant of Perch, from one reading of the published file."""

from pathlib import Path

import numpy as np
import onnx

from bittern.arrays import Floats
from bittern.encoders.onnx_writer import cut
from bittern.encoders.perch.frontend import Frontend
from bittern.encoders.perch.litert_trunk import litert_trunk
from bittern.encoders.perch.onnx_trunk import fp32_trunk, int8_trunk
from bittern.encoders.perch.recognise import recognise
from bittern.encoders.runtimes import onnx_session
from bittern.encoders.variants import MEL_FILE, Variant
from bittern.errors import BitternError

PLAIN = Variant("plain", "onnxruntime", "fp32", "plain.onnx", fallback=True)
REWRITTEN = [
    Variant("onnx-fp32", "onnxruntime", "fp32", "fp32.onnx", "perch"),
    Variant("onnx-int8", "onnxruntime", "int8", "int8.onnx", "perch", batches=False),
    Variant("litert-int8", "litert", "int8", "int8.tflite", "perch"),
    Variant("litert-int8-fp16", "litert-fp16", "int8", "int8.tflite", "perch", batches=False),
    Variant("litert-fp16", "litert-fp16", "fp16", "fp16.tflite", "perch", batches=False),
]


def reference(model: Path, windows: Floats) -> Floats:
    session = onnx_session(model)
    if "embedding" not in [port.name for port in session.get_outputs()]:
        raise BitternError("it has no output named 'embedding', as Perch's ONNX file has")
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(["embedding"], {name: one[None]})[0] for one in windows])


def build(model: Path, folder: Path, calibration: Floats) -> tuple[list[Variant], str]:
    published = onnx.load(model)
    offered = {port.name for port in published.graph.output}
    plain = cut(
        published, *(name for name in ("embedding", "spatial_embedding") if name in offered)
    )
    del published
    onnx.save(plain, folder / PLAIN.file)
    try:
        mel, trunk = recognise(plain)
        trunk = trunk.transposed()
        np.save(folder / MEL_FILE, mel)
        onnx.save(fp32_trunk(trunk), folder / "fp32.onnx")
        onnx.save(int8_trunk(trunk, Frontend(mel)(calibration)), folder / "int8.onnx")
        (folder / "int8.tflite").write_bytes(litert_trunk(trunk, int8=True))
        (folder / "fp16.tflite").write_bytes(litert_trunk(trunk, int8=False))
    except Exception as error:  # whatever a strange graph provokes, the plain one still runs
        return [PLAIN], f"the graph was not recognised ({error})"
    return [*REWRITTEN, PLAIN], ""
