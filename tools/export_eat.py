"""Turns an EAT checkpoint, such as esp-aves2-eat-bio.safetensors, into ONNX for `--encoder eat`."""

import argparse
import re

import numpy as np
import onnx

from bittern.errors import BitternError
from tools.export_common import Tensors, Transformer, main, read_checkpoint

MEAN, STD, EPSILON = -5.553, 4.606, 1e-6
FRAMES, HEAD_WIDTH = 1024, 64
LAYERS = 12
# The same tensors are saved under fairseq's names, Hugging Face's and avex's.
_WRAPPERS = re.compile(r"\A(backbone\.|model\.|modality_encoders\.IMAGE\.)*")
_TRAINING_ONLY = ("decoder.", "_ema")


def export(
    tensors: Tensors, mean: float = MEAN, std: float = STD, layers: int = LAYERS
) -> onnx.ModelProto:
    """The output is the CLS token. A mean of all tokens is mostly padding, for a short clip."""
    if not tensors:
        raise BitternError("the checkpoint is empty, as it was until May 2026; download it again")
    net = Transformer("eat", _renamed(tensors), FRAMES, EPSILON)
    g = net.g
    x, tokens = net.patches("local_encoder.proj", mean, std)
    positions = net.tensor("fixed_positional_encoder.positions")[:, :tokens]
    # A row of zeros in front becomes the CLS token, whatever the size of the batch.
    x = g("Pad", x, [0, 1, 0, 0, 0, 0])
    x = g("Add", x, np.concatenate([net.tensor("extra_tokens"), positions], axis=1))
    x = net.norm(x, "pre_norm")
    for block in (f"blocks.{number}" for number in range(layers)):
        weight, bias = net.weight_and_bias(f"{block}.attn.qkv")
        query, key, value = (
            net.by_head(net.affine(x, *part), weight.shape[1] // HEAD_WIDTH)
            for part in zip(np.split(weight, 3), np.split(bias, 3), strict=True)
        )
        change = net.linear(net.attend(query, key, value, HEAD_WIDTH), f"{block}.attn.proj")
        x = net.norm(g("Add", x, change), f"{block}.norm1")
        x = net.norm(g("Add", x, net.feed_forward(x, f"{block}.mlp")), f"{block}.norm2")
    return net.finish(g("Slice", x, [0], [1], [1]))


def _renamed(tensors: Tensors) -> Tensors:
    named = {_WRAPPERS.sub("", name): tensor for name, tensor in tensors.items()}
    return {
        name.replace("context_encoder.norm", "pre_norm"): tensor
        for name, tensor in named.items()
        if not name.startswith(_TRAINING_ONLY)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mean", type=float, default=MEAN, help="of the filterbank in training")
    parser.add_argument("--std", type=float, default=STD)
    main(parser, lambda args: export(read_checkpoint(args.checkpoint)[0], args.mean, args.std))
