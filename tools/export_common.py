"""What the BEATs and EAT exporters share: reading a checkpoint, and a transformer's parts.

The graphs are written directly, so the makers' code is never run and need not be installed.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bittern.arrays import Floats
from bittern.disk import write_whole
from bittern.encoders.exported import Family, input_name
from bittern.encoders.fbank import MELS
from bittern.encoders.onnx_writer import OnnxWriter, port
from bittern.errors import BitternError

Tensors = dict[str, Floats]


def read_checkpoint(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """The tensors, and the settings if the file has any. No code in the file is run."""
    try:
        if path.suffix == ".safetensors":
            from safetensors.numpy import load_file

            return {name: x.astype(np.float32) for name, x in load_file(path).items()}, {}
        import torch

        saved = torch.load(path, map_location="cpu", weights_only=True)
        named = saved.get("model", saved).items()
        return {n: x.float().numpy() for n, x in named if torch.is_tensor(x)}, saved.get("cfg", {})
    except ImportError as error:
        raise BitternError(f"reading {path.name} needs `pip install {error.name}`") from error
    except Exception as error:  # each library has its own kinds
        raise BitternError(f"cannot read {path} as a checkpoint: {error}") from error


class Transformer:
    """Writes layers from named tensors. Every tensor must be found, and every one used."""

    def __init__(self, family: Family, tensors: Tensors, frames: int, epsilon: float) -> None:
        self.g, self._tensors, self._unused = OnnxWriter(), tensors, set(tensors)
        self._input, self._frames, self._epsilon = input_name(family), frames, epsilon

    def tensor(self, name: str) -> Floats:
        if name not in self._tensors:
            raise BitternError(
                f"the checkpoint has no tensor {name!r}; it has {len(self._tensors)}"
            )
        self._unused.discard(name)
        return self._tensors[name]

    def count(self, prefix: str) -> int:
        """How many numbered layers there are."""
        names = (name.removeprefix(prefix) for name in self._tensors if name.startswith(prefix))
        return len({name.partition(".")[0] for name in names})

    def patches(self, name: str, mean: float, std: float) -> tuple[str, int]:
        """The normalised filterbank as tokens, by time and then frequency, and their number."""
        g, weight = self.g, self.tensor(f"{name}.weight")
        bias = [self.tensor(f"{name}.bias")] if f"{name}.bias" in self._tensors else []
        size = weight.shape[2]
        if self._frames < size:
            raise BitternError(f"the window is shorter than one patch of {size} frames")
        x = g("Unsqueeze", g("Div", g("Sub", self._input, mean), 2 * std), [1])
        x = g("Reshape", g("Conv", x, weight, *bias, strides=[size, size]), [0, len(weight), -1])
        return g("Transpose", x, perm=[0, 2, 1]), (self._frames // size) * (MELS // size)

    def affine(self, x: str, weight: Floats, bias: Floats) -> str:
        return self.g("Add", self.g("MatMul", x, np.ascontiguousarray(weight.T)), bias)

    def weight_and_bias(self, name: str) -> tuple[Floats, Floats]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def linear(self, x: str, name: str) -> str:
        return self.affine(x, *self.weight_and_bias(name))

    def norm(self, x: str, name: str) -> str:
        return self.g("LayerNormalization", x, *self.weight_and_bias(name), epsilon=self._epsilon)

    def gelu(self, x: str) -> str:
        g = self.g
        return g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, math.sqrt(2))), 1.0)), 0.5)

    def feed_forward(self, x: str, prefix: str) -> str:
        return self.linear(self.gelu(self.linear(x, f"{prefix}.fc1")), f"{prefix}.fc2")

    def by_head(self, x: str, heads: int) -> str:
        return self.g("Transpose", self.g("Reshape", x, [0, 0, heads, -1]), perm=[0, 2, 1, 3])

    def attend(self, query: str, key: str, value: str, head_width: int, bias: str = "") -> str:
        g = self.g
        scores = g(
            "MatMul", g("Mul", query, head_width**-0.5), g("Transpose", key, perm=[0, 1, 3, 2])
        )
        mixed = g(
            "MatMul", g("Softmax", g("Add", scores, bias) if bias else scores, axis=-1), value
        )
        return g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])

    def finish(self, tokens: str) -> onnx.ModelProto:
        if self._unused:
            examples = ", ".join(sorted(self._unused)[:3])
            raise BitternError(
                f"{len(self._unused)} tensors have no place in the model: {examples}"
            )
        return self.g.model([port(self._input, ["batch", self._frames, MELS])], tokens)


def main(
    parser: argparse.ArgumentParser, export: Callable[[argparse.Namespace], onnx.ModelProto]
) -> None:
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    args = parser.parse_args()
    if args.out.suffix != ".onnx":
        parser.error("the file to write must end in .onnx")
    try:
        write_whole(args.out, export(args).SerializeToString())
    except (BitternError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {args.out}. Give it to Bittern as --model.")
