"""Other ways in which an exporter might have written the same Perch."""

import numpy as np
from onnx import numpy_helper

from bittern.encoders.onnx_writer import OnnxWriter, attributes


def rewritten(model, rule):
    """`rule(g, node, constants)` writes a node's replacement, or gives None to keep it."""
    g = OnnxWriter(f"{rule.__name__}/")
    constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    for node in model.graph.node:
        if (out := rule(g, node, constants)) is None:
            g.nodes.append(node)
        else:
            g("Identity", out, out=node.output[0])
    used = {name for node in g.nodes for name in node.input}
    g.constants += [tensor for tensor in model.graph.initializer if tensor.name in used]
    return g.model(model.graph.input, *(port.name for port in model.graph.output))


def swapped_operands(g, node, constants):
    return g(node.op_type, *node.input[::-1]) if node.op_type in ("Add", "Mul") else None


def constant_nodes(g, node, constants):
    def inline(name):
        return (
            g("Constant", value=numpy_helper.from_array(constants[name]))
            if name in constants
            else name
        )

    return g(node.op_type, *map(inline, node.input), **attributes(node))


def computed_shapes(g, node, constants):
    batch = g("Shape", "inputs", end=1) if node.op_type in ("Reshape", "Unsqueeze", "Div") else None
    if node.op_type == "Reshape":
        return g("Reshape", node.input[0], g("Concat", batch, constants[node.input[1]][1:], axis=0))
    if node.op_type == "Unsqueeze" and len(constants[node.input[1]]) == 2:
        return g("Reshape", node.input[0], g("Concat", batch, [1, 1, -1], axis=0))
    if node.op_type == "Div" and node.input[1] in constants:
        count = g("Expand", node.input[1], g("Concat", batch, [1], axis=0))
        return g("Div", node.input[0], count)
    return None


def matmul_for_dft(g, node, constants):
    if node.op_type != "DFT":
        return None
    angles = -2 * np.pi * np.outer(np.arange(1024), np.arange(513)) / 1024
    basis = np.stack([np.cos(angles), np.sin(angles)], axis=2).reshape(1024, -1)
    return g("Reshape", g("MatMul", g("Squeeze", node.input[0], [3]), basis), [-1, 500, 513, 2])


def other_operators(g, node, constants):
    first, *rest = node.input
    if node.op_type == "Div" and first in constants:
        return g("Reciprocal", rest[0])
    if node.op_type == "Div":
        return g("Mul", first, 1 / constants[rest[0]])
    if node.op_type == "Neg":
        return g("Mul", -1.0, first)
    if node.op_type == "MatMul" and constants[rest[0]].shape != (513, 128):
        return g("Gemm", first, constants[rest[0]].T, transB=1)
    if node.op_type == "Conv" and attributes(node).get("group", 1) > 1:
        options = {key: value for key, value in attributes(node).items() if key != "pads"}
        return g("Conv", *node.input, auto_pad="SAME_UPPER", **options)
    return None


def stem_from_channels_last(g, node, constants):
    if node.op_type == "Unsqueeze" and node.input[0] == "spectrogram":
        return g("Transpose", g("Unsqueeze", "spectrogram", [3]), perm=[0, 3, 1, 2])
    return None


def another_activation(g, node, constants):
    """Not harmless: it is no longer Perch."""
    return g("Softplus", *node.input) if node.op_type == "Exp" else None


def another_floor(g, node, constants):
    """Not harmless, and in the frontend, where only the gate can notice."""
    return g("Max", node.input[0], 1e-2) if node.op_type == "Max" else None


HARMLESS = [
    swapped_operands,
    constant_nodes,
    computed_shapes,
    matmul_for_dft,
    other_operators,
    stem_from_channels_last,
]
