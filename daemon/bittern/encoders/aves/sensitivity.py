"""Choose which layers stay in fp32, by measuring what int8 does to the vectors.

No uniform recipe suits these transformers: a few layers do nearly all the harm, and which ones
depends on the weights.
"""

from collections.abc import Callable

import numpy as np
import onnx

from bittern.arrays import Floats, Ints
from bittern.encoders.aves.layers import SWITCHES, Layer, Spread, calibrate, find_layers, with_int8
from bittern.encoders.gate import fidelity
from bittern.encoders.runtimes import onnx_session

HEADROOM = 0.4  # of the loss that the gate allows, as the gate will use other sounds
WINDOWS_PER_STEP = 6


def quantized(model: onnx.ModelProto, calibration: Floats) -> onnx.ModelProto:
    spreads = calibrate(model, find_layers(model), calibration)
    return with_int8(model, spreads, _harmless(model, spreads, calibration))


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

    exact = vectors([], calibration)
    chosen = layers
    while chosen:
        lossy = vectors(chosen, calibration)
        excess = fidelity(lossy, exact).shortfall / HEADROOM
        if excess <= 1:
            break
        worst = np.argsort(np.linalg.norm(lossy - exact, axis=1))[-WINDOWS_PER_STEP:]

        def harm(group: list[Layer], rows: Ints = worst) -> float:
            return float(np.square(vectors(group, calibration[rows]) - exact[rows]).sum())

        chosen = _without_worst(chosen, harm, keep=1 / excess)
    return chosen


def _without_worst(
    layers: list[Layer], harm: Callable[[list[Layer]], float], keep: float
) -> list[Layer]:
    """Drops layers until `keep` of their harm is left.

    Harm roughly adds up, so halving the worst group finds the culprits in far fewer runs than
    trying each layer would.
    """
    groups = [(harm(layers), layers)]
    allowed = keep * groups[0][0]
    dropped: list[Layer] = []
    while groups and (not dropped or sum(loss for loss, _ in groups) > allowed):
        groups.sort(key=lambda scored: scored[0])
        _, group = groups.pop()
        if len(group) == 1:
            dropped += group
        else:
            halves = group[: len(group) // 2], group[len(group) // 2 :]
            groups += [(harm(half), half) for half in halves]
    return [layer for layer in layers if layer not in dropped]
