"""The variants of a model that gives a vector for each frame. Tensors are bound by position."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from bittern.arrays import Floats
from bittern.encoders.aves.sensitivity import quantized
from bittern.encoders.onnx_writer import cut
from bittern.encoders.runtimes import onnx_runner
from bittern.encoders.variants import Variant

FP32 = Variant("onnx-fp32", "onnxruntime", "fp32", "fp32.onnx")
INT8 = Variant("onnx-int8", "onnxruntime", "int8", "int8.onnx", batches=False)


def reference(model: Path, inputs: Floats) -> Floats:
    run = onnx_runner(model)
    return np.concatenate([run(one[None])[0].mean(axis=1) for one in inputs])


def build(model: Path, folder: Path, calibration: Floats) -> tuple[list[Variant], str]:
    pooled = _mean_of_frames(onnx.load(model), calibration.shape[1:])
    onnx.save(pooled, folder / FP32.file)
    try:
        onnx.save(quantized(pooled, calibration), folder / INT8.file)
    except Exception as error:  # whatever a strange graph provokes, fp32 still runs
        return [FP32], f"the graph could not be quantized ({error})"
    return [FP32, INT8], ""


def _mean_of_frames(model: onnx.ModelProto, shape: tuple[int, ...]) -> onnx.ModelProto:
    frames = model.graph.output[0].name
    # Unlike ReduceMean, these are written the same way in every opset.
    model.graph.node.extend(
        [
            helper.make_node("Transpose", [frames], ["bittern/channels"], perm=[0, 2, 1]),
            helper.make_node("GlobalAveragePool", ["bittern/channels"], ["bittern/mean"]),
            helper.make_node("Flatten", ["bittern/mean"], ["bittern/embedding"]),
        ]
    )
    pooled = cut(model, "bittern/embedding")
    # With every size known, onnxruntime folds the shape arithmetic that exporters leave.
    batch, *rest = pooled.graph.input[0].type.tensor_type.shape.dim
    if batch.dim_param:
        batch.dim_param = "batch"
    for dimension, size in zip(rest, shape, strict=True):
        dimension.dim_value = size
    return pooled
