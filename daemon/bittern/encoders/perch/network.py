"""Perch's weights as plain arrays, from which every variant is written."""

from dataclasses import dataclass, replace

from bittern.arrays import Floats

# Narrower layers spend more time converting activations than int8 saves, and lose more accuracy.
INT8_FROM_CHANNELS = 90


@dataclass(frozen=True, eq=False)
class Conv:
    """A convolution with its BatchNorm folded in. A dense layer is a 1x1 one."""

    weight: Floats  # (out, in per group, height, width)
    bias: Floats
    strides: tuple[int, ...] = (1, 1)
    pads: tuple[int, ...] = (0, 0, 0, 0)  # top, left, bottom, right
    groups: int = 1

    @property
    def matrix(self) -> Floats:
        """The (out, in) matrix of a 1x1 convolution."""
        return self.weight[:, :, 0, 0]

    def transposed(self) -> "Conv":
        top, left, bottom, right = self.pads
        weight, pads = self.weight.swapaxes(2, 3), (left, top, right, bottom)
        return replace(self, weight=weight, strides=self.strides[::-1], pads=pads)

    def output_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        padded = (size[0] + self.pads[0] + self.pads[2], size[1] + self.pads[1] + self.pads[3])
        steps = zip(padded, self.weight.shape[2:], self.strides, strict=True)
        return tuple((extent - kernel) // stride + 1 for extent, kernel, stride in steps)


@dataclass(frozen=True, eq=False)
class Block:
    """One EfficientNet block. Swish follows `expand`, `depthwise` and `squeeze`."""

    expand: Conv | None
    depthwise: Conv
    squeeze: Conv
    excite: Conv
    project: Conv
    residual: bool


@dataclass(frozen=True, eq=False)
class Trunk:
    """From the log-mel spectrogram to the spatial embedding."""

    stem: Conv
    blocks: tuple[Block, ...]
    top: Conv

    def transposed(self) -> "Trunk":
        """The same network on a spectrogram with time as its inner axis.

        Late layers are 4 or 8 mels wide. Depthwise kernels are slow at the ends of a row, and
        rows that narrow are all ends.
        """
        blocks = tuple(replace(b, depthwise=b.depthwise.transposed()) for b in self.blocks)
        return replace(self, stem=self.stem.transposed(), blocks=blocks)
