"""Choose which layers stay out of int8, by measuring what int8 does to the vectors.

No uniform recipe suits these transformers, and which layers do the harm depends on the weights.
"""

from bisect import bisect_left

import numpy as np
import onnx

from bittern.arrays import Floats
from bittern.encoders.aves.layers import (
    SWITCHES,
    Layer,
    Spread,
    calibrate,
    find_layers,
    with_fp16_storage,
    with_int8,
)
from bittern.encoders.gate import fidelity
from bittern.encoders.runtimes import onnx_session

# Of the loss that the gate allows. Real recordings lose several times what synthetic sounds do.
HEADROOM = 0.1
WINDOWS_PER_LAYER = 3


def quantized(model: onnx.ModelProto, calibration: Floats) -> onnx.ModelProto:
    spreads = calibrate(model, find_layers(model), calibration)
    return with_fp16_storage(with_int8(model, spreads, _harmless(model, spreads, calibration)))


def _harmless(
    model: onnx.ModelProto, spreads: dict[Layer, Spread], calibration: Floats
) -> list[Layer]:
    layers = list(spreads)
    session = onnx_session(with_int8(model, spreads, None).SerializeToString(), single=True)
    name = session.get_inputs()[0].name

    def vectors(int8: list[Layer], inputs: Floats) -> Floats:
        switches = np.array([layer in int8 for layer in layers])
        feeds = ({name: one[None], SWITCHES: switches} for one in inputs)
        return np.concatenate([session.run(None, feed)[0] for feed in feeds])

    exact, lossy = vectors([], calibration), vectors(layers, calibration)
    if fidelity(lossy, exact).shortfall <= HEADROOM:
        return layers
    by_error = np.argsort(np.linalg.norm(lossy - exact, axis=1))
    rows = by_error[
        np.linspace(len(by_error) // 4, len(by_error) - 1, WINDOWS_PER_LAYER, dtype=int)
    ]

    def harm_per_weight(layer: Layer) -> float:
        error = vectors([layer], calibration[rows]) - exact[rows]
        return float(np.square(error).sum()) / layer.matrix.size

    ranked = sorted(layers, key=harm_per_weight, reverse=True)

    def passes_without(count: int) -> bool:
        return fidelity(vectors(ranked[count:], calibration), exact).shortfall <= HEADROOM

    return ranked[bisect_left(range(len(ranked)), True, key=passes_without) :]
