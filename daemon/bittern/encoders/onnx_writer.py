"""Writing and trimming ONNX graphs."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

CONTRIB = "com.microsoft"  # onnxruntime's fused operators


class OnnxWriter:
    """Collects nodes. Any input that is not a tensor's name becomes a constant."""

    def __init__(self, prefix: str = "t") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names: Iterator[str] = (f"{prefix}{n}" for n in itertools.count())

    def __call__(self, op: str, *inputs: ArrayLike, out: str = "", **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        out = out or next(self._names)
        self.nodes.append(helper.make_node(op, names, [out], **attributes))
        return out

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], *outputs: str) -> onnx.GraphProto:
        ports = [port(name) for name in outputs]
        return helper.make_graph(self.nodes, "bittern", inputs, ports, self.constants)

    def model(self, inputs: Sequence[onnx.ValueInfoProto], *outputs: str) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(self.graph(inputs, *outputs), opset_imports=opsets, ir_version=9)


def port(name: str, shape: Sequence[int | str] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def cut(model: onnx.ModelProto, *outputs: str) -> onnx.ModelProto:
    """A copy that holds only what computes the named tensors."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_reads(node))
    constants = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in constants}
    inputs = [given for given in model.graph.input if given.name in needed]
    ports = [port(name) for name in outputs]
    return helper.make_model(
        helper.make_graph(nodes[::-1], "bittern", inputs, ports, constants),
        opset_imports=model.opset_import,
        functions=model.functions,
        ir_version=max(model.ir_version, 4),  # before 4, constants had to be inputs too
    )


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)
