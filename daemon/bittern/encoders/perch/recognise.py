"""Recover Perch's layers from an ONNX graph by what its nodes compute, never by their names.

The graph is run once with a batch of one, which gives every shape and every value that does not
depend on the audio. Each other tensor becomes an expression in which layout changes vanish,
scales and shifts fold into the convolution before them, and spelled-out sigmoids are restored.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bittern.arrays import Floats
from bittern.encoders.onnx_writer import attributes
from bittern.encoders.perch import frontend
from bittern.encoders.perch.network import Block, Conv, Trunk
from bittern.encoders.runtimes import onnx_session


class UnrecognisedGraphError(Exception):
    """The graph is not Perch as this module knows it."""


@dataclass(frozen=True, eq=False)
class Term:
    op: str
    inputs: tuple["Term", ...] = ()
    conv: Conv | None = None
    factor: float = 1.0  # of a "sum": what it is multiplied by, relative to the mean


@dataclass(frozen=True)
class Value:
    term: Term
    axes: str  # the axes longer than one, in order: a permutation of "chw", or "c"


Constant = NDArray[Any]
SPECTROGRAM = Term("spectrogram")
RESHAPES = {"Reshape", "Unsqueeze", "Squeeze", "Flatten", "Identity", "Dropout"}


def recognise(model: onnx.ModelProto) -> tuple[Floats, Trunk]:
    """The mel matrix and the trunk of a graph whose first output is the embedding."""
    constants, shapes = trace(model)
    reader = _Reader(constants, shapes)
    for node in model.graph.node:
        reader.read(node)
    embedding = reader.values.get(model.graph.output[0].name)
    if embedding is None:
        raise UnrecognisedGraphError("no convolution reads a 500 x 128 spectrogram")
    stored = [c for c in constants.values() if c.shape == (frontend.BINS, frontend.MELS)]
    mel = stored[0].astype(np.float32) if stored else frontend.mel_matrix()
    return mel, _trunk(embedding.term)


def trace(model: onnx.ModelProto) -> tuple[dict[str, Constant], dict[str, tuple[int, ...]]]:
    """Values of the tensors that ignore the audio, and shapes of the rest, for a batch of one."""
    constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    audio = next(port.name for port in model.graph.input if port.name not in constants)
    varying, derived = {audio}, list[str]()
    for node in model.graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
            varying.update(filter(None, node.output))
        else:
            derived.extend(node.output)
    traced = onnx.ModelProto()
    traced.CopyFrom(model)
    del traced.graph.output[:]
    measured = sorted(varying)
    traced.graph.node.extend(helper.make_node("Shape", [t], [f"{t}/shape"]) for t in measured)
    wanted = derived + [f"{t}/shape" for t in measured]
    traced.graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
    session = onnx_session(traced.SerializeToString(), optimise=False)
    results = session.run(wanted, {audio: np.zeros((1, frontend.SAMPLES), np.float32)})
    constants |= zip(derived, results, strict=False)
    sizes = (tuple(shape.tolist()) for shape in results[len(derived) :])
    return constants, dict(zip(measured, sizes, strict=True))


class _Reader:
    def __init__(self, constants: dict[str, Constant], shapes: dict[str, tuple[int, ...]]) -> None:
        self.constants, self.shapes = constants, shapes
        self.values: dict[str, Value] = {}

    def read(self, node: onnx.NodeProto) -> None:
        out = node.output[0]
        if out in self.constants:
            return
        if not any(name in self.values for name in node.input):
            stem_input = (1, 1, frontend.FRAMES, frontend.MELS)
            if node.op_type == "Conv" and self.shapes.get(node.input[0]) == stem_input:
                self.values[out] = Value(self._conv(node, SPECTROGRAM), "chw")
            return
        try:
            value = self._value(node)
        except (KeyError, ValueError):
            value = None
        if value is None:
            shape = self.shapes[out]
            raise UnrecognisedGraphError(f"unexpected {node.op_type} node giving shape {shape}")
        self.values[out] = value

    def _value(self, node: onnx.NodeProto) -> Value | None:
        op, options = node.op_type, attributes(node)
        if op in ("Add", "Sub", "Mul", "Div"):
            return self._arithmetic(op, *node.input)
        source = node.input[0]
        x, labels = self.values[source], self._labels(source)
        if op in RESHAPES and _long(self.shapes[source]) == _long(self.shapes[node.output[0]]):
            return x
        if op == "Transpose":
            return Value(x.term, "".join(labels[axis] for axis in options["perm"]))
        if op == "Conv" and labels[1] == "c" and x.axes in ("chw", "c"):
            return Value(self._conv(node, x.term), x.axes)
        if op in ("MatMul", "Gemm") and labels[-1] == "c":
            return Value(self._dense(node, x.term), x.axes)
        if op in ("ReduceSum", "ReduceMean", "GlobalAveragePool"):
            given = self.constants[node.input[1]] if node.input[1:] else options.get("axes", (2, 3))
            if sorted(labels[axis] for axis in given) != ["h", "w"]:
                return None
            count = math.prod(self.shapes[source][axis] for axis in given)
            return Value(Term("sum", (x.term,), factor=count if op == "ReduceSum" else 1), "c")
        if op == "Reciprocal":
            return self._with_constant("Div", np.array(1.0), source, constant_first=True)
        if op in ("Neg", "Exp", "Sigmoid"):
            return Value(Term(op.lower(), (x.term,)), x.axes)
        return None

    def _arithmetic(self, op: str, left: str, right: str) -> Value | None:
        if left in self.constants:
            return self._with_constant(op, self.constants[left], right, constant_first=True)
        if right in self.constants:
            return self._with_constant(op, self.constants[right], left, constant_first=False)
        a, b = self.values[left], self.values[right]
        if op == "Div":
            op, b = "Mul", Value(_inverse(b.term), b.axes)
        if op == "Add" and a.axes == b.axes:
            return Value(Term("add", (a.term, b.term)), a.axes)
        for x, gate in ((a, b), (b, a)):
            if op == "Mul" and gate.term.op == "sigmoid":
                if gate.term.inputs[0] is x.term:
                    return Value(Term("swish", (x.term,)), x.axes)
                if gate.axes == "c":
                    return Value(Term("gate", (x.term, gate.term.inputs[0])), x.axes)
        return None

    def _with_constant(
        self, op: str, constant: Constant, name: str, *, constant_first: bool
    ) -> Value | None:
        x = self.values[name]
        term, is_one = x.term, bool((constant == 1).all())
        if op == "Div" and constant_first:
            return Value(_inverse(term), x.axes) if is_one else None
        if op == "Sub" and constant_first:
            return None if constant.any() else Value(Term("neg", (term,)), x.axes)
        if op == "Mul" and (constant == -1).all():
            return Value(Term("neg", (term,)), x.axes)
        if op == "Add" and is_one and term.op == "exp":
            return Value(Term("one plus", (term,)), x.axes)
        along = zip(reversed(constant.shape), reversed(self._labels(name)), strict=False)
        if any(size > 1 and label != "c" for size, label in along):
            return None
        flat = constant.astype(np.float64).ravel()
        scale = flat if op == "Mul" else 1 / flat if op == "Div" else np.ones(1)
        shift = {"Add": flat, "Sub": -flat}.get(op, np.zeros(1))
        if term.op == "sum" and scale.size == 1 and not shift.any():
            return Value(replace(term, factor=term.factor * scale.item()), x.axes)
        if term.conv is None:
            return None
        weight = (term.conv.weight * scale[:, None, None, None]).astype(np.float32)
        bias = (term.conv.bias * scale + shift).astype(np.float32)
        return Value(replace(term, conv=replace(term.conv, weight=weight, bias=bias)), x.axes)

    def _labels(self, name: str) -> list[str]:
        """One letter for each axis of a tensor; none for an axis of length one."""
        letters = list(self.values[name].axes)
        if len(letters) != len(_long(self.shapes[name])):
            raise ValueError(name)
        return [letters.pop(0) if size > 1 else "" for size in self.shapes[name]]

    def _bias(self, node: onnx.NodeProto, channels: int) -> Floats:
        given = len(node.input) > 2 and node.input[2]
        return self.constants[node.input[2]].ravel() if given else np.zeros(channels, np.float32)

    def _conv(self, node: onnx.NodeProto, x: Term) -> Term:
        options, weight = attributes(node), self.constants[node.input[1]]
        strides = tuple(options.get("strides", (1, 1)))
        pads = tuple(options.get("pads", (0, 0, 0, 0)))
        if options.get("auto_pad") == b"SAME_UPPER":
            before, after = (np.array(self.shapes[t][2:]) for t in (node.input[0], node.output[0]))
            total = np.maximum(0, (after - 1) * strides + weight.shape[2:] - before)
            pads = (*(total // 2).tolist(), *(total - total // 2).tolist())
        bias = self._bias(node, len(weight))
        return Term("conv", (x,), Conv(weight, bias, strides, pads, options.get("group", 1)))

    def _dense(self, node: onnx.NodeProto, x: Term) -> Term:
        matrix = self.constants[node.input[1]]
        matrix = matrix if attributes(node).get("transB") else matrix.T
        return Term("conv", (x,), Conv(matrix[:, :, None, None], self._bias(node, len(matrix))))


def _long(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > 1]


def _inverse(term: Term) -> Term:
    match term:
        case Term("one plus", (Term("exp", (Term("neg", (x,)),)),)):
            return Term("sigmoid", (x,))
    raise ValueError(term.op)


def _activated(term: Term) -> tuple[Conv, Term]:
    match term:
        case Term("swish", (Term("conv", (x,), Conv() as conv),)):
            return conv, x
    raise UnrecognisedGraphError(f"expected a convolution and swish, found {term.op}")


def _averaged(term: Term) -> Term:
    if term.op != "sum" or not math.isclose(term.factor, 1, rel_tol=1e-5):
        raise UnrecognisedGraphError(f"expected a spatial mean, found {term.op}")
    return term.inputs[0]


def _block(term: Term) -> tuple[Block, Term]:
    """The block that ends in `term`, and that block's input."""
    if term.op == "add":
        for branch, skip in (term.inputs, term.inputs[::-1]):
            if branch.op == "conv":
                block, x = _block(branch)
                if x is skip:
                    return replace(block, residual=True), x
    match term:
        case Term(
            "conv",
            (Term("gate", (filtered, Term("conv", (squeezed,), Conv() as excite))),),
            Conv() as project,
        ):
            squeeze, mean = _activated(squeezed)
            depthwise, x = _activated(filtered)
            expand = None
            if x.op == "swish" and _activated(x)[1] is not SPECTROGRAM:
                expand, x = _activated(x)
            if _averaged(mean) is filtered and depthwise.groups == len(depthwise.weight):
                return Block(expand, depthwise, squeeze, excite, project, residual=False), x
    raise UnrecognisedGraphError(f"expected a squeeze-and-excite block, found {term.op}")


def _trunk(embedding: Term) -> Trunk:
    top, x = _activated(_averaged(embedding))
    blocks = []
    while x.op != "swish":
        block, x = _block(x)
        blocks.append(block)
    stem, x = _activated(x)
    if x is not SPECTROGRAM:
        raise UnrecognisedGraphError("the first block does not follow the stem")
    return Trunk(stem, tuple(reversed(blocks)), top)
