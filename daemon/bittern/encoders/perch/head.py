"""Perch's prototype classifier, sliced to the classes that are wanted."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bittern.arrays import Floats
from bittern.disk import replacing
from bittern.encoders.onnx_writer import OnnxWriter, cut, port
from bittern.encoders.quantize import int8_matmul
from bittern.encoders.runtimes import Runner, onnx_runner, onnx_session
from bittern.encoders.variants import run_in_batches
from bittern.errors import BitternError

PROTOTYPES = 4
POSITIONS, CHANNELS = (16, 4), 1536
FP32_TOLERANCE, INT8_TOLERANCE = 0.01, 0.1  # in logits


@dataclass(frozen=True)
class Head:
    prototypes: Floats  # (channels, classes, 4)
    weights: Floats  # (classes, 4)
    bias: Floats  # (classes,)


def read_head(model: onnx.ModelProto) -> Head:
    """Finds the three arrays by shape among the constants that the embedding does not use."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    in_trunk = {name for node in cut(model, "embedding").graph.node for name in node.input}
    by_shape = {
        tuple(size for size in tensor.dims if size > 1): tensor
        for name, tensor in stored.items()
        if name not in in_trunk and tensor.data_type == onnx.TensorProto.FLOAT
    }
    for classes in (shape[0] for shape in by_shape if len(shape) == 1):
        shapes = (CHANNELS, classes * PROTOTYPES), (classes, PROTOTYPES), (classes,)
        if all(shape in by_shape for shape in shapes):
            first, *rest = (numpy_helper.to_array(by_shape[s]).reshape(s) for s in shapes)
            return Head(first.reshape(CHANNELS, classes, PROTOTYPES), *rest)
    raise BitternError("it has no prototype head; species scores need the whole perch_v2.onnx")


def head_graph(head: Head, classes: list[int], *, int8: bool) -> bytes:
    g, matrix = OnnxWriter(), head.prototypes[:, classes].reshape(CHANNELS, -1)
    x = g("Reshape", "spatial", [-1, CHANNELS])
    x = g("Div", x, g("Add", g("Sqrt", g("ReduceSum", g("Mul", x, x), [1])), 1e-5))
    no_bias = np.zeros(matrix.shape[1], np.float32)
    x = int8_matmul(g, x, matrix, no_bias) if int8 else g("MatMul", x, matrix)
    x = g("Reshape", g("ReduceMax", x, [0]), [1, len(classes), PROTOTYPES])
    x = g("ReduceSum", g("Mul", x, head.weights[classes]), [2], keepdims=0)
    out = g("Add", x, head.bias[classes])
    content: bytes = g.model([port("spatial", [1, *POSITIONS, CHANNELS])], out).SerializeToString()
    return content


def write_head(
    model: Path, out: Path, classes: list[int], named: int, probes: Floats, *, exact: bool
) -> None:
    """Writes the fastest head whose logits match the untouched graph's on the probes."""
    head = read_head(onnx.load(model))
    if len(head.bias) != named:
        raise BitternError(f"it has {len(head.bias)} classes, and the labels file has {named}")
    spatial, expected = _untouched(model, probes)
    passed = []
    for int8 in (False,) if exact else (False, True):
        graph = head_graph(head, classes, int8=int8)
        logits, seconds = _timed(onnx_runner(graph), spatial)
        tolerance = INT8_TOLERANCE if int8 else FP32_TOLERANCE
        if np.abs(logits - expected[:, classes]).max() <= tolerance:
            passed.append((seconds, graph))
    if not passed:
        raise BitternError("its head does not compute what Perch's is known to")
    with replacing(out) as temporary:
        temporary.write_bytes(min(passed)[1])


def _untouched(model: Path, probes: Floats) -> tuple[Floats, Floats]:
    session = onnx_session(model)
    name = session.get_inputs()[0].name
    outputs = [session.run(["spatial_embedding", "label"], {name: one[None]}) for one in probes]
    spatial, logits = zip(*outputs, strict=True)
    return np.concatenate(spatial), np.concatenate(logits)


def _timed(run: Runner, spatial: Floats) -> tuple[Floats, float]:
    run(spatial[:1])
    began = time.process_time()
    return run_in_batches(run, spatial)[0], time.process_time() - began
