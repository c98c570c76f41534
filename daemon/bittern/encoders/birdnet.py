"""BirdNET 2.4, whose embedding is the input of its last layer."""

from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bittern.arrays import Floats
from bittern.encoders.litert_writer import parse, serialise
from bittern.encoders.variants import Variant

HEADLESS = Variant("litert-fp32", "litert", "fp32", "fp32.tflite")


def reference(model: Path, windows: Floats) -> Floats:
    # XNNPACK discards inner tensors, so the untouched file can only be read without it.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(model), num_threads=1, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    embedding = interpreter.get_output_details()[0]["index"] - 1
    vectors = []
    for window in windows:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], window[None])
        interpreter.invoke()
        vectors.append(interpreter.get_tensor(embedding))
    return np.concatenate(vectors)


def build(model: Path, folder: Path, calibration: Floats) -> tuple[list[Variant], str]:
    flat = parse(model.read_bytes())
    graph = flat.subgraphs[0]
    embedding = int(graph.outputs[0]) - 1
    last = next(n for n, op in enumerate(graph.operators) if embedding in op.outputs)
    graph.operators, graph.outputs = graph.operators[: last + 1], [embedding]
    flat.signatureDefs = None
    used = {index for op in graph.operators for index in (*op.inputs, *op.outputs)}
    for index, tensor in enumerate(graph.tensors):
        if index not in used:
            tensor.buffer, tensor.shape = 0, [1]
    kept = {tensor.buffer for tensor in graph.tensors} | {m.buffer for m in flat.metadata or ()}
    for index, buffer in enumerate(flat.buffers):
        if index not in kept:
            buffer.data = None
    (folder / HEADLESS.file).write_bytes(serialise(flat))
    return [HEADLESS], ""
