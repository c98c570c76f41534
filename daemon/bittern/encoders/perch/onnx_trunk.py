"""Perch's trunk as a graph for onnxruntime, in fp32 or with its wide layers in int8.

Spatial convolutions are written channels-first, where onnxruntime has its blocked kernels, and
1x1 ones channels-last, as matrix products. It merges each Transpose into the reordering that the
blocked layout needs anyway.
"""

import numpy as np
import onnx

from bittern.arrays import Floats
from bittern.encoders.onnx_writer import CONTRIB, OnnxWriter, cut, port
from bittern.encoders.perch.frontend import FRAMES, MELS
from bittern.encoders.perch.network import INT8_FROM_CHANNELS, Block, Conv, Trunk
from bittern.encoders.quantize import int8_matmul, smoothing
from bittern.encoders.runtimes import onnx_runner


def fp32_trunk(trunk: Trunk) -> onnx.ModelProto:
    return _Writer(None).trunk(trunk)


def int8_trunk(trunk: Trunk, calibration: Floats) -> onnx.ModelProto:
    """`calibration` holds spectrograms. They set each channel's share of the range, not a limit."""
    wide = [block for block in trunk.blocks if _is_wide(block.expand)]
    writer = _Writer(None, wide)
    run = onnx_runner(cut(writer.trunk(trunk), *writer.gated).SerializeToString())
    seen = [[np.abs(x).max(axis=(0, 1, 2)) for x in run(one[None])] for one in calibration]
    peaks = [np.sqrt(np.mean(np.square(layer), axis=0)) for layer in zip(*seen, strict=True)]
    return _Writer(dict(zip(wide, peaks, strict=True)), wide).trunk(trunk)


def _is_wide(conv: Conv | None) -> bool:
    return conv is not None and conv.weight.shape[1] >= INT8_FROM_CHANNELS


class _Writer:
    def __init__(self, peaks: dict[Block, Floats] | None, wide: list[Block] | None = None) -> None:
        self.g = OnnxWriter()
        self.peaks, self.wide = peaks, wide or []
        self.gated: list[str] = []  # the inputs of the wide blocks' projections

    def trunk(self, trunk: Trunk) -> onnx.ModelProto:
        g = self.g
        x = self.last(self.swish(self.conv(g("Unsqueeze", "spectrogram", [1]), trunk.stem)))
        size = trunk.stem.output_size((MELS, FRAMES))
        for block in trunk.blocks:
            size = block.depthwise.output_size(size)
            x = self.block(x, block, size)
        spatial = self.swish(self.pointwise(x, trunk.top))
        g("Transpose", spatial, perm=[0, 2, 1, 3], out="spatial")
        positions = size[0] * size[1]
        rows = g("Reshape", spatial, [0, positions, -1])
        g("Flatten", g("MatMul", np.full((1, positions), 1 / positions), rows), out="embedding")
        return g.model([port("spectrogram", ["batch", MELS, FRAMES])], "embedding", "spatial")

    def block(self, x: str, block: Block, size: tuple[int, ...]) -> str:
        g, matrix, bias = self.g, block.project.matrix.T, block.project.bias
        if block.expand is None:
            y = self.first(x)
        elif self.peaks and block in self.wide:
            y = self.first(self.swish(self.pointwise(x, block.expand)))
        else:
            y = self.swish(self.conv(self.first(x), block.expand))
        y = self.swish(self.conv(y, block.depthwise))
        squeezed = self.swish(self.dense(g("Flatten", g("GlobalAveragePool", y)), block.squeeze))
        gate = g("Sigmoid", self.dense(squeezed, block.excite))
        y = self.last(y)
        if size[0] * size[1] > len(bias) and block not in self.wide:
            # Here the weights are smaller than the activations, so the gate scales those.
            weights = g("Mul", matrix, g("Unsqueeze", gate, [2]))
            product = g("MatMul", g("Reshape", y, [0, -1, len(matrix)]), weights)
            y = g("Reshape", g("Add", product, bias), [0, *size, len(bias)])
        elif self.peaks and block in self.wide:
            factor = smoothing(self.peaks[block], matrix)
            y = g("Mul", y, g("Unsqueeze", g("Div", gate, factor), [1, 2]))
            y = int8_matmul(g, y, matrix * factor[:, None], bias)
        else:
            self.gated.append(y := g("Mul", y, g("Unsqueeze", gate, [1, 2])))
            y = g("Add", g("MatMul", y, matrix), bias)
        return g("Add", y, x) if block.residual else y

    def pointwise(self, x: str, conv: Conv) -> str:
        if self.peaks:
            return int8_matmul(self.g, x, conv.matrix.T, conv.bias)
        return self.g("Add", self.g("MatMul", x, conv.matrix.T), conv.bias)

    def conv(self, x: str, conv: Conv) -> str:
        geometry = {"strides": conv.strides, "pads": conv.pads, "group": conv.groups}
        return self.g("Conv", x, conv.weight, conv.bias, out="", **geometry)

    def dense(self, x: str, conv: Conv) -> str:
        return self.g("Gemm", x, conv.matrix.T, conv.bias)

    def swish(self, x: str) -> str:
        return self.g("QuickGelu", x, alpha=1.0, domain=CONTRIB)

    def first(self, x: str) -> str:
        return self.g("Transpose", x, perm=[0, 3, 1, 2])

    def last(self, x: str) -> str:
        return self.g("Transpose", x, perm=[0, 2, 3, 1])
