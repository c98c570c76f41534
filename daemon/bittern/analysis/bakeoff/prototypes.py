"""The prototype probe: Perch's kind of head, trained on frozen spatial embeddings.

Each class has four prototypes. Each is matched by cosine at every position and keeps its best
match, so a short call counts for as much as one that fills the window.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from bittern.analysis.bakeoff.transfer import SHOTS, few_shot_draws, macro_auc
from bittern.analysis.clustering import SEED
from bittern.arrays import Floats, Ints

PER_CLASS, CANDIDATES_PER_CLIP = 4, 16
EPOCHS, BATCH = 40, 16
FIRST_WEIGHT = 2.5
TURN, STEP = 0.03, 0.02  # learning rates: the angle a prototype moves, and the other parameters'
ORTHOGONALITY = 0.1
MOST_WINDOWS, CLIPS_IN_MEMORY = 5, 160


def prototype_auc(spatial: Callable[[int], Floats], classes: Ints) -> float | None:
    """On the linear probe's first draw. `spatial` gives a clip's (windows, ..., channels)."""
    if not (draw := next(few_shot_draws(classes), None)):
        return None

    @lru_cache(CLIPS_IN_MEMORY)
    def positions(row: int) -> Floats:
        windows = spatial(row)
        return _unit(windows[:: -(-len(windows) // MOST_WINDOWS)].reshape(-1, windows.shape[-1]))

    (train, test), random = draw, np.random.default_rng(SEED)
    truth = np.unique(classes[train], return_inverse=True)[1]
    firsts = []
    for number in range(truth.max() + 1):
        rivals = random.choice(train[truth != number], SHOTS, replace=False)
        own, others = (
            [positions(row) for row in rows] for rows in (train[truth == number], rivals)
        )
        firsts.append(_most_telling(own, others, random))
    head = _Head(np.stack(firsts))
    for _ in range(EPOCHS):
        for batch in np.array_split(random.permutation(len(train)), len(train) // BATCH):
            head.learn([positions(row) for row in train[batch]], truth[batch])
    return macro_auc(classes[test], np.stack([head.predict(positions(row))[0] for row in test]))


def _most_telling(own: list[Floats], others: list[Floats], random: np.random.Generator) -> Floats:
    """Positions that match their class far better than the rest. Random starts get stuck."""
    candidates = np.vstack([random.permutation(clip)[:CANDIDATES_PER_CLIP] for clip in own])
    inside, outside = (
        np.mean([(clip @ candidates.T).max(axis=0) for clip in clips], axis=0)
        for clips in (own, others)
    )
    return candidates[np.argsort(outside - inside)[:PER_CLASS]]


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-5))


class _Head:
    def __init__(self, prototypes: Floats) -> None:
        self.prototypes, (classes, _, channels) = prototypes, prototypes.shape
        # Kept as logarithms, so that a match can only count in favour of its class.
        self.log_weights = np.full((classes, PER_CLASS), np.log(FIRST_WEIGHT), np.float32)
        self.bias = np.zeros(classes, np.float32)
        self._parameters = self.prototypes, self.log_weights, self.bias
        self._moments = [np.zeros((2, *p.shape), np.float32) for p in self._parameters]
        self._rates, self._steps = (TURN / channels**0.5, STEP, STEP), 0

    def predict(self, positions: Floats) -> tuple[Floats, Floats, Ints]:
        """Class probabilities, then each prototype's best cosine and where it is."""
        flat = self.prototypes.reshape(-1, positions.shape[1])
        cosines = (flat @ positions.T).reshape(*self.log_weights.shape, -1)
        best = cosines.max(axis=2)
        logits = (best * np.exp(self.log_weights)).sum(axis=1) + self.bias
        return softmax(logits), best, cosines.argmax(axis=2)

    def learn(self, clips: list[Floats], truth: Ints) -> None:
        """One step of Adam on cross entropy, plus the likeness of a class's prototypes."""
        likeness = self.prototypes @ self.prototypes.transpose(0, 2, 1) * (1 - np.eye(PER_CLASS))
        turn = (ORTHOGONALITY / len(self.bias) * likeness @ self.prototypes).astype(np.float32)
        weigh, shift = np.zeros_like(self.log_weights), np.zeros_like(self.bias)
        for positions, answer in zip(clips, truth, strict=True):
            error, best, where = self.predict(positions)
            error[answer] -= 1
            pull = error[:, None] * np.exp(self.log_weights) / len(clips)
            turn += pull[..., None] * positions[where]
            weigh += pull * best
            shift += error / len(clips)
        turn -= self.prototypes * (turn * self.prototypes).sum(axis=2, keepdims=True)
        self._adam((turn, weigh, shift))
        self.prototypes[:] = _unit(self.prototypes)

    def _adam(self, gradients: tuple[Floats, ...]) -> None:
        self._steps += 1
        warming = (1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        for parameter, gradient, (mean, square), rate in zip(
            self._parameters, gradients, self._moments, self._rates, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter -= rate * warming * mean / (np.sqrt(square) + 1e-8)
