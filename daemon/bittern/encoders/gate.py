"""The test that a variant must pass to share a space with the untouched model."""

import numpy as np
from msgspec import Struct

from bittern.arrays import Doubles, Floats


class Fidelity(Struct, frozen=True):
    """Cosines to the untouched model's vectors."""

    mean: float
    least: float
    centred: float  # embeddings share a large common part, which flatters the plain cosine

    @property
    def shortfall(self) -> float:
        """The worst loss as a share of what the gate allows: up to 1 passes."""
        pairs = (self.mean, GATE.mean), (self.least, GATE.least), (self.centred, GATE.centred)
        return max((1 - got) / (1 - needed) for got, needed in pairs)

    def __str__(self) -> str:
        return f"mean {self.mean:.4f}, min {self.least:.4f}, centred {self.centred:.4f}"


GATE = Fidelity(mean=0.995, least=0.98, centred=0.99)


def cosines(a: Floats, b: Floats) -> Doubles:
    """Row by row; 0 where a row is zero or not finite."""
    x, y = a.astype(np.float64), b.astype(np.float64)
    with np.errstate(all="ignore"):
        each = (x * y).sum(axis=1) / (np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1))
    finite: Doubles = np.nan_to_num(each, posinf=0, neginf=0)
    return finite


def fidelity(vectors: Floats, reference: Floats, centre: Floats | None = None) -> Fidelity:
    plain = cosines(vectors, reference)
    centre = reference.mean(axis=0) if centre is None else centre
    centred = cosines(vectors - centre, reference - centre)
    return Fidelity(float(plain.mean()), float(plain.min()), float(centred.mean()))
