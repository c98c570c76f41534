"""Turns a BEATs checkpoint, such as BEATs_iter3.pt, into ONNX for `--encoder beats`."""

import argparse
from typing import Any

import numpy as np
import onnx

from bittern.arrays import Ints
from bittern.encoders.fbank import RATE, frame_count
from bittern.errors import BitternError
from tools.export_common import Tensors, Transformer, main, read_checkpoint

MEAN, STD, EPSILON = 15.41663, 6.55582, 1e-5
# As in every published checkpoint. Run without `deep_norm`, they give all but random vectors.
REQUIRED = {
    "deep_norm": True,
    "layer_norm_first": False,
    "activation_fn": "gelu",
    "relative_position_embedding": True,
    "gru_rel_pos": True,
}
POSITIONS = "encoder.layers.0.self_attn.relative_attention_bias.weight"


def export(tensors: Tensors, settings: dict[str, Any], seconds: float = 1.0) -> onnx.ModelProto:
    for name, value in REQUIRED.items():
        if settings.get(name) != value:
            raise BitternError(f"not a BEATs encoder: its cfg must have {name} = {value}")
    net = Transformer("beats", _encoder_only(tensors), frame_count(round(seconds * RATE)), EPSILON)
    x, tokens = net.patches("patch_embedding", MEAN, STD)
    x = net.linear(net.norm(x, "layer_norm"), "post_extract_proj")
    x = net.norm(net.g("Add", x, _positional_convolution(net, x)), "encoder.layer_norm")
    table = net.tensor(POSITIONS)
    buckets = _buckets(tokens, len(table), settings["max_distance"])
    positions = net.g.constant(table[buckets].transpose(2, 0, 1))
    layers = net.count("encoder.layers.")
    residual = (2 * layers) ** 0.25
    for layer in (f"encoder.layers.{number}" for number in range(layers)):
        change = _attention(net, x, f"{layer}.self_attn", positions, heads=table.shape[1])
        x = net.g("Add", net.g("Mul", x, residual), change)
        x = net.norm(x, f"{layer}.self_attn_layer_norm")
        x = net.g("Add", net.g("Mul", x, residual), net.feed_forward(x, layer))
        x = net.norm(x, f"{layer}.final_layer_norm")
    return net.finish(x)


def _encoder_only(tensors: Tensors) -> Tensors:
    """Without a fine-tuned classifier, or the later layers' copies of the table of positions."""
    # PyTorch has two ways to save a weight that is kept as a length and a direction.
    newer = {
        "parametrizations.weight.original0": "weight_g",
        "parametrizations.weight.original1": "weight_v",
    }
    kept = {}
    for name, tensor in tensors.items():
        for ending, older in newer.items():
            name = name.replace(ending, older)
        is_copy = "relative_attention_bias" in name and name != POSITIONS
        if not is_copy and not name.startswith("predictor."):
            kept[name] = tensor
    return kept


def _positional_convolution(net: Transformer, x: str) -> str:
    length, direction, bias = (
        net.tensor(f"encoder.pos_conv.0.{part}") for part in ("weight_g", "weight_v", "bias")
    )
    weight = length * direction / np.linalg.norm(direction, axis=(0, 1), keepdims=True)
    channels, per_group, taps = weight.shape
    x = net.g("Transpose", x, perm=[0, 2, 1])
    x = net.g(
        "Conv", x, weight, bias, group=channels // per_group, pads=[taps // 2, (taps - 1) // 2]
    )
    return net.g("Transpose", net.gelu(x), perm=[0, 2, 1])


def _buckets(tokens: int, count: int, farthest: int) -> Ints:
    """Half for each direction: near tokens have a bucket each, far ones share on a log scale."""
    ahead = np.arange(tokens) - np.arange(tokens)[:, None]
    distance, half, exact = np.abs(ahead), count // 2, count // 4
    spread = np.log(np.maximum(distance, exact) / exact) / np.log(farthest / exact)
    far = np.minimum(exact + (spread * (half - exact)).astype(np.int64), half - 1)
    return np.asarray(np.where(distance < exact, distance, far) + half * (ahead > 0))


def _attention(net: Transformer, x: str, name: str, positions: str, heads: int) -> str:
    g = net.g
    query, key, value = (net.by_head(net.linear(x, f"{name}.{p}_proj"), heads) for p in "qkv")
    # Each of two gates is the sum of four outputs, which can be added up in the weights.
    weight, bias = net.weight_and_bias(f"{name}.grep_linear")
    first, second = (
        g("Sigmoid", net.affine(query, weight[four].sum(axis=0)[None], bias[four].sum()))
        for four in (slice(0, 4), slice(4, 8))
    )
    second = g("Sub", g("Mul", second, net.tensor(f"{name}.grep_a")), 1.0)
    gated = g("Mul", g("Add", g("Mul", first, second), 2.0), positions)
    return net.linear(net.attend(query, key, value, weight.shape[1], gated), f"{name}.out_proj")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="the manifest's window")
    main(parser, lambda args: export(*read_checkpoint(args.checkpoint), args.seconds))
