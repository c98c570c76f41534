"""Perch's trunk for LiteRT, whose XNNPACK kernels use ARM's int8 and fp16 instructions."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bittern.arrays import Floats
from bittern.encoders.litert_writer import LiteRtWriter
from bittern.encoders.perch.frontend import FRAMES, MELS
from bittern.encoders.perch.network import INT8_FROM_CHANNELS, Block, Conv, Trunk
from bittern.encoders.quantize import int8_weights


def litert_trunk(trunk: Trunk, *, int8: bool) -> bytes:
    """Dynamic-range int8 in the wide 1x1 convolutions, or else fp16 weights throughout."""
    return _Writer(int8).trunk(trunk)


class _Writer:
    def __init__(self, int8: bool) -> None:
        self.g, self.int8 = LiteRtWriter(), int8

    def trunk(self, trunk: Trunk) -> bytes:
        g = self.g
        spectrogram = g.tensor([1, MELS, FRAMES])
        x = g("RESHAPE", [spectrogram, self.ints(-1, MELS, FRAMES, 1)], [1, MELS, FRAMES, 1])
        x = self.swish(self.conv(x, trunk.stem))
        for block in trunk.blocks:
            x = self.block(x, block)
        x = self.swish(self.conv(x, trunk.top))
        _, mels, frames, channels = g.shape(x)
        embedding = g("RESHAPE", [self.mean(x), self.ints(-1, channels)], [1, channels])
        spatial = g("TRANSPOSE", [x, self.ints(0, 2, 1, 3)], [1, frames, mels, channels])
        return g.model(spectrogram, embedding, spatial)

    def block(self, x: int, block: Block) -> int:
        y = self.swish(self.conv(x, block.expand)) if block.expand else x
        y = self.swish(self.conv(y, block.depthwise))
        gate = self.conv(self.swish(self.conv(self.mean(y), block.squeeze)), block.excite)
        y = self.conv(self.multiply(y, self.sigmoid(gate)), block.project)
        return self.g("ADD", [y, x], self.g.shape(x), schema.AddOptionsT()) if block.residual else y

    def conv(self, x: int, conv: Conv) -> int:
        g = self.g
        _, height, width, channels = g.shape(x)
        shape = [1, *conv.output_size((height, width)), len(conv.weight)]
        padding = schema.Padding.SAME if any(conv.pads) else schema.Padding.VALID
        geometry = {"padding": padding, "strideH": conv.strides[0], "strideW": conv.strides[1]}
        bias = self.floats(conv.bias)
        if conv.groups > 1:
            inputs = [x, self.floats(conv.weight.transpose(1, 2, 3, 0)), bias]
            depthwise = schema.DepthwiseConv2DOptionsT(depthMultiplier=1, **geometry)
            return g("DEPTHWISE_CONV_2D", inputs, shape, depthwise)
        if self.int8 and channels >= INT8_FROM_CHANNELS and height * width > 1:
            weights, scale = int8_weights(conv.matrix.T, paired=False)
            dense = schema.FullyConnectedOptionsT(keepNumDims=True, asymmetricQuantizeInputs=True)
            return g("FULLY_CONNECTED", [x, g.constant(weights.T, scale), bias], shape, dense)
        inputs = [x, self.floats(conv.weight.transpose(0, 2, 3, 1)), bias]
        return g("CONV_2D", inputs, shape, schema.Conv2DOptionsT(**geometry))

    def floats(self, array: Floats) -> int:
        if self.int8:
            return self.g.constant(array)
        return self.g("DEQUANTIZE", [self.g.constant(array.astype(np.float16))], array.shape)

    def ints(self, *values: int) -> int:
        return self.g.constant(np.array(values, np.int32))

    def mean(self, x: int) -> int:
        shape = [1, 1, 1, self.g.shape(x)[3]]
        return self.g("MEAN", [x, self.ints(1, 2)], shape, schema.ReducerOptionsT(keepDims=True))

    def sigmoid(self, x: int) -> int:
        return self.g("LOGISTIC", [x], self.g.shape(x))

    def multiply(self, x: int, by: int) -> int:
        return self.g("MUL", [x, by], self.g.shape(x), schema.MulOptionsT())

    def swish(self, x: int) -> int:
        return self.multiply(x, self.sigmoid(x))
