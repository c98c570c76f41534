"""An ONNX file wired node for node like the published perch_v2.onnx.

The backbone carries trained EfficientNet-B3 weights (ImageNet) and the prototype head is
random. Names are opaque on purpose: the published ones must not be relied on either.
"""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from bittern.encoders.onnx_writer import OnnxWriter, port
from bittern.encoders.perch.frontend import mel_matrix

STAGES = [(2, 1), (3, 2), (3, 2), (5, 2), (5, 1), (6, 2), (2, 1)]  # (blocks, first stride)
TO_NHWC, TO_NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


def sigmoid(g: OnnxWriter, x: str) -> str:
    return g("Div", 1.0, g("Add", 1.0, g("Exp", g("Neg", x))))


def swish(g: OnnxWriter, x: str, out: str = "") -> str:
    return g("Mul", x, sigmoid(g, x), out=out)


def frontend(g: OnnxWriter) -> str:
    x = g("Reshape", "inputs", [-1, 1, 160000, 1])
    x = g("Conv", x, np.eye(640).reshape(640, 1, 640, 1), strides=[320, 1], pads=[160, 0, 160, 0])
    x = g("Reshape", g("Transpose", x, perm=TO_NHWC), [-1, 500, 640])
    window = np.hanning(640)
    x = g("Mul", (window / window.sum()).reshape(1, 1, 640), x)
    x = g("Reshape", g("Pad", x, [0, 0, 0, 0, 0, 384]), [-1, 500, 1024, 1])
    x = g("ReduceL2", g("DFT", x, 1024, axis=2, onesided=1), [3], keepdims=0)
    x = g("Log", g("Max", g("MatMul", x, mel_matrix()), 1e-5))
    return g("Unsqueeze", g("Mul", 0.1, x, out="spectrogram"), [1])


def backbone(g: OnnxWriter, x: str, w: dict[str, np.ndarray], rng: np.random.Generator) -> str:
    def conv_norm(x: str, conv: str, norm: str, offset: object = 0, **attributes: object) -> str:
        kernel = w[f"{conv}.weight"]
        bias = rng.normal(0, 0.1, len(kernel))  # the published convolutions all have a bias
        scale = w[f"{norm}.weight"] / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        shift = w[f"{norm}.bias"] + (offset - bias - w[f"{norm}.running_mean"]) * scale
        x = g("Transpose", g("Conv", x, kernel, bias, **attributes), perm=TO_NHWC)
        return g("Add", g("Mul", x, scale.reshape(1, 1, 1, -1)), shift.reshape(1, 1, 1, -1))

    def layer(x: str, conv: str, norm: str, **attributes: object) -> str:
        return conv_norm(g("Transpose", x, perm=TO_NCHW), conv, norm, **attributes)

    def dense(x: str, name: str) -> str:
        return g("Add", g("MatMul", x, w[f"{name}.weight"][:, :, 0, 0].T), w[f"{name}.bias"][None])

    # Log-mel values sit near -0.8 with a spread near 1/6; the stem expects zero mean, unit spread.
    stem = w["conv_stem.weight"] = 6 * w["conv_stem.weight"].sum(1, keepdims=True)
    x = swish(g, conv_norm(x, "conv_stem", "bn1", 0.8 * stem.sum((1, 2, 3)), strides=[2, 2]))
    size = np.array([249, 63])
    for stage, (blocks, first_stride) in enumerate(STAGES):
        for block in range(blocks):
            p, stride = f"blocks.{stage}.{block}.", 1 if block else first_stride
            y = swish(g, layer(x, p + "conv_pw", p + "bn1")) if stage else x
            channels, _, k, _ = w[p + "conv_dw.weight"].shape
            pad = (-(-size // stride) - 1) * stride + k - size
            size = -(-size // stride)
            pads = [*(pad // 2).tolist(), *(pad - pad // 2).tolist()]
            norm = p + ("bn2" if stage else "bn1")
            y = swish(
                g, layer(y, p + "conv_dw", norm, group=channels, strides=[stride] * 2, pads=pads)
            )
            s = g("Div", g("ReduceSum", y, [1, 2], keepdims=0), float(size.prod()))
            s = sigmoid(g, dense(swish(g, dense(s, p + "se.conv_reduce")), p + "se.conv_expand"))
            y = g("Mul", y, g("Unsqueeze", s, [1, 2]))
            y = layer(y, *((p + "conv_pwl", p + "bn3") if stage else (p + "conv_pw", p + "bn2")))
            x = g("Add", y, x) if block else y
    return swish(g, layer(x, "conv_head", "bn2"), out="spatial_embedding")


def prototype_head(g: OnnxWriter, x: str, classes: int, rng: np.random.Generator) -> None:
    norm = g("Add", g("Sqrt", g("ReduceSum", g("Mul", x, x), [3])), 1e-5)
    prototypes = rng.standard_normal((1536, classes * 4), dtype=np.float32) / 39
    x = g("Reshape", g("MatMul", g("Div", x, norm), prototypes), [-1, 16, 4, classes, 4])
    x = g("Mul", g("ReduceMax", x, [1, 2], keepdims=0), rng.uniform(0, 20, (1, classes, 4)))
    g("Add", g("ReduceSum", x, [2], keepdims=0), rng.normal(0, 1, (1, classes)), out="label")


def build(classes: int = 14795) -> onnx.ModelProto:
    weights = load_file(hf_hub_download("timm/efficientnet_b3.ra2_in1k", "model.safetensors"))
    g, rng = OnnxWriter(), np.random.default_rng(0)
    spatial = backbone(g, frontend(g), weights, rng)
    prototype_head(g, spatial, classes, rng)
    g("Div", g("ReduceSum", spatial, [1, 2], keepdims=0), 64.0, out="embedding")
    outputs = "embedding", "spatial_embedding", "spectrogram", "label"
    return g.model([port("inputs", ["batch", 160000])], *outputs)
