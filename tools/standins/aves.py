"""wav2vec2-base (speech weights) as an ONNX file with the interface and shape of AVES."""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from bittern.encoders.onnx_writer import OnnxWriter, port

STRIDES = (5, 2, 2, 2, 2, 2, 2)
HEADS, WIDTH = 12, 768


def build(layers: int = 12) -> onnx.ModelProto:
    stored = load_file(hf_hub_download("facebook/wav2vec2-base-960h", "model.safetensors"))
    w = {name.removeprefix("wav2vec2."): value for name, value in stored.items()}
    g = OnnxWriter()

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return w[f"{name}.weight"], w[f"{name}.bias"]

    def gelu(x: str) -> str:
        return g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, np.sqrt(2))), 1.0)), 0.5)

    def norm(x: str, name: str) -> str:
        return g("LayerNormalization", x, *pair(name))

    def dense(x: str, name: str) -> str:
        weight, bias = pair(name)
        return g("Add", bias, g("MatMul", x, weight.T))

    def swap(x: str) -> str:
        return g("Transpose", x, perm=[0, 2, 1])

    def attention(x: str, name: str) -> str:
        def heads(part: str, perm: list[int]) -> str:
            split = g("Reshape", dense(x, f"{name}.{part}_proj"), [0, 0, HEADS, WIDTH // HEADS])
            return g("Transpose", split, perm=perm)

        scores = g("MatMul", g("Mul", heads("q", [0, 2, 1, 3]), 0.125), heads("k", [0, 2, 3, 1]))
        mixed = g("MatMul", g("Softmax", scores, axis=-1), heads("v", [0, 2, 1, 3]))
        joined = g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return dense(joined, f"{name}.out_proj")

    x = g("Unsqueeze", "audio", [1])
    for index, stride in enumerate(STRIDES):
        name = f"feature_extractor.conv_layers.{index}"
        x = g("Conv", x, w[f"{name}.conv.weight"], strides=[stride])
        x = gelu(x if index else g("InstanceNormalization", x, *pair(f"{name}.layer_norm")))
    x = dense(norm(swap(x), "feature_projection.layer_norm"), "feature_projection.projection")

    name = "encoder.pos_conv_embed.conv"
    direction = w[f"{name}.weight_v"]
    kernel = w[f"{name}.weight_g"] * direction / np.sqrt(np.square(direction).sum((0, 1)))
    position = g("Conv", swap(x), kernel, w[f"{name}.bias"], group=16, pads=[64, 63])
    x = norm(g("Add", x, swap(gelu(position))), "encoder.layer_norm")
    for index in range(layers):
        name = f"encoder.layers.{index}"
        x = norm(g("Add", x, attention(x, f"{name}.attention")), f"{name}.layer_norm")
        hidden = gelu(dense(x, f"{name}.feed_forward.intermediate_dense"))
        x = g("Add", x, dense(hidden, f"{name}.feed_forward.output_dense"))
        x = norm(x, f"{name}.final_layer_norm")
    return g.model([port("audio", ["clips", "samples"])], x)
