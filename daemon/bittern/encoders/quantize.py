"""Dynamic-range int8: weights are rounded once, and activations afresh for each window."""

import numpy as np

from bittern.arrays import Floats
from bittern.encoders.onnx_writer import CONTRIB, OnnxWriter

TINY = 1e-12


def int8_weights(matrix: Floats, *, paired: bool) -> tuple[np.typing.NDArray[np.int8], Floats]:
    """Rounds an (in, out) matrix, with one scale for each output.

    Without VNNI, x86 adds two neighbouring uint8 x int8 products in an int16 that saturates.
    `paired` keeps each such pair of weights within 128, so that it cannot. That costs about a
    third of a bit, where halving the range would cost a whole one.
    """
    peak = np.abs(matrix).max(axis=0)
    if paired:
        pairs = np.add.reduceat(matrix, np.arange(0, len(matrix), 2), axis=0)
        peak = np.maximum(peak, np.abs(pairs).max(axis=0))
    scale = np.maximum(peak / 127, TINY).astype(np.float32)
    return np.rint(matrix / scale).astype(np.int8), scale


def smoothing(peaks: Floats, matrix: Floats) -> Floats:
    """What to divide each input channel by, and multiply its weights by (as in SmoothQuant).

    All channels share one quantization step, so a few loud ones would flatten the rest. This
    shares their range between activations and weights.
    """

    def floored(values: Floats) -> Floats:
        # A channel that was dead during calibration must not be magnified without bound.
        return np.maximum(values, 0.05 * np.median(values) + TINY)

    factor: Floats = np.sqrt(floored(peaks) / floored(np.linalg.norm(matrix, axis=1)))
    return factor


def int8_matmul(g: OnnxWriter, x: str, matrix: Floats, bias: Floats) -> str:
    """`x @ matrix + bias`. One step covers all of `x`, so a batch would couple its windows."""
    weights, scale = int8_weights(matrix, paired=True)
    return g("DynamicQuantizeMatMul", x, weights, scale, "", bias, domain=CONTRIB)
