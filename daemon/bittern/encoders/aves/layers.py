"""The linear layers of any ONNX graph, and their int8 replacements."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bittern.arrays import Floats
from bittern.encoders.onnx_writer import CONTRIB, OnnxWriter, attributes, cut
from bittern.encoders.quantize import int8_matmul, smoothing
from bittern.encoders.runtimes import onnx_runner

LEAST_WEIGHTS = 2**14  # a smaller layer saves nothing
SWITCHES = "bittern/switches"


@dataclass(frozen=True, eq=False)
class Layer:
    """A MatMul by constant weights, or an unpadded 1-D convolution seen as one."""

    node: onnx.NodeProto
    matrix: Floats  # (taps * in, out)
    bias: Floats
    taps: int = 0  # none for a MatMul
    stride: int = 1


@dataclass(frozen=True)
class Spread:
    """Where each input channel of a layer lay during calibration."""

    centre: Floats
    peaks: Floats  # from the centre


def find_layers(model: onnx.ModelProto) -> list[Layer]:
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = []
    for node in model.graph.node:
        options = attributes(node)
        if node.op_type == "Constant" and "value" in options:
            stored[node.output[0]] = options["value"]
        if node.op_type not in ("MatMul", "Conv") or not stored.keys() >= set(node.input[1:]):
            continue
        weight, *bias = (numpy_helper.to_array(stored[name]) for name in node.input[1:])
        if weight.size < LEAST_WEIGHTS:
            continue
        if node.op_type == "MatMul" and weight.ndim == 2:
            layers.append(Layer(node, weight, np.zeros(weight.shape[1], np.float32)))
        elif node.op_type == "Conv" and weight.ndim == 3 and _is_plain(options):
            matrix = weight.transpose(2, 1, 0).reshape(-1, len(weight))
            shift = bias[0] if bias else np.zeros(len(weight), np.float32)
            layers.append(Layer(node, matrix, shift, weight.shape[2], *options.get("strides", [1])))
    return layers


def _is_plain(options: dict[str, object]) -> bool:
    plain = {"group": 1, "pads": [0, 0], "dilations": [1], "auto_pad": b"NOTSET"}
    return all(options.get(name, value) == value for name, value in plain.items())


def calibrate(model: onnx.ModelProto, layers: list[Layer], inputs: Floats) -> dict[Layer, Spread]:
    names = sorted({layer.node.input[0] for layer in layers})
    channels_first = {layer.node.input[0] for layer in layers if layer.taps}
    run = onnx_runner(cut(model, *names).SerializeToString())
    seen: dict[str, list[Floats]] = {name: [] for name in names}
    for one in inputs:
        for name, values in zip(names, run(one[None]), strict=True):
            rows = values[0].T if name in channels_first else values.reshape(-1, values.shape[-1])
            seen[name].append(np.stack([rows.min(axis=0), rows.mean(axis=0), rows.max(axis=0)]))
    spreads = {}
    for layer in layers:
        low, mean, high = np.stack(seen[layer.node.input[0]], axis=1)
        centre = mean.mean(axis=0)
        peaks = np.sqrt(np.square(np.maximum(high - centre, centre - low)).mean(axis=0))
        spreads[layer] = Spread(centre, peaks)
    return spreads


def _write_int8(g: OnnxWriter, layer: Layer, spread: Spread, out: str) -> None:
    taps, x = layer.taps or 1, layer.node.input[0]
    by_channel = layer.matrix.reshape(taps, len(spread.peaks), -1)
    factor = smoothing(spread.peaks, np.hstack(list(by_channel)))
    matrix = (by_channel * factor[:, None]).reshape(layer.matrix.shape)
    bias = layer.bias + np.tile(spread.centre, taps) @ layer.matrix
    if layer.taps:
        x = g("Transpose", x, perm=[0, 2, 1])
    x = g("Mul", g("Sub", x, spread.centre), 1 / factor)
    if layer.taps:
        ends = [tap + 1 - taps or 2**62 for tap in range(taps)]
        shifted = [g("Slice", x, [tap], [end], [1], [layer.stride]) for tap, end in enumerate(ends)]
        x = int8_matmul(g, g("Concat", *shifted, axis=2), matrix, bias)
        g("Transpose", x, perm=[0, 2, 1], out=out)
    else:
        g("Identity", int8_matmul(g, x, matrix, bias), out=out)


def with_int8(
    model: onnx.ModelProto, spreads: dict[Layer, Spread], chosen: Collection[Layer] | None
) -> onnx.ModelProto:
    """With none chosen, the graph takes a second input that switches each layer to int8."""
    g = OnnxWriter("bittern/")
    numbered = {layer.node.output[0]: (n, layer) for n, layer in enumerate(spreads)}
    for node in model.graph.node:
        out = node.output[0]
        number, layer = numbered.get(out, (0, None))
        if layer and chosen is None:
            int8, fp32 = OnnxWriter(f"{out}/int8/"), OnnxWriter(f"{out}/fp32/")
            _write_int8(int8, layer, spreads[layer], f"{out}/int8")
            fp32(node.op_type, *node.input, out=f"{out}/fp32", **attributes(node))
            yes, no = int8.graph([], f"{out}/int8"), fp32.graph([], f"{out}/fp32")
            g("If", g("Gather", SWITCHES, number), out=out, then_branch=yes, else_branch=no)
        elif layer and chosen and layer in chosen:
            _write_int8(g, layer, spreads[layer], out)
        else:
            g.nodes.append(node)
    g.constants.extend(model.graph.initializer)
    switches = helper.make_tensor_value_info(SWITCHES, TensorProto.BOOL, [len(spreads)])
    output = model.graph.output[0].name
    opsets = {opset.domain: opset for opset in model.opset_import}
    opsets.setdefault(CONTRIB, helper.make_opsetid(CONTRIB, 1))
    whole = helper.make_model(
        g.graph([*model.graph.input, switches], output),
        opset_imports=list(opsets.values()),
        functions=model.functions,
        ir_version=model.ir_version,
    )
    return cut(whole, output)


def with_fp16_storage(model: onnx.ModelProto) -> onnx.ModelProto:
    """Halves the large fp32 weights on disk. onnxruntime widens them again as it loads."""
    casts = []
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and np.prod(tensor.dims) >= LEAST_WEIGHTS:
            name, weights = tensor.name, numpy_helper.to_array(tensor)
            if np.abs(weights).max() < np.finfo(np.float16).max:
                tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}/fp16"))
                casts.append(helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    for cast in casts:
        model.graph.node.insert(0, cast)
    return model
