"""Perch's own species scores against the annotations, with no training."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from bittern.analysis.bakeoff.cutting import window_starts
from bittern.analysis.bakeoff.dataset import Clip, Source, label_key
from bittern.analysis.bakeoff.embedding import Embedded, Embedder
from bittern.analysis.bakeoff.results import SpeciesScores
from bittern.analysis.bakeoff.settings import Settings
from bittern.analysis.bakeoff.spans import merged, overlaps
from bittern.arrays import Floats
from bittern.audio.conditioning import centred_in
from bittern.encoders.perch.species import load_species, match_classes
from bittern.encoders.pool import Pool
from bittern.errors import BitternError
from bittern.tables import read_table

WINDOWS_AT_ONCE = 8

Truth = NDArray[np.bool_]


def read_species_table(path: Path) -> dict[str, str]:
    """Scientific names by `label_key`."""
    names = "species", "scientific name"
    table = read_table(path, ("label", *names))
    if not (table.column("label") and (species := table.column(*names))):
        raise BitternError(f"{path} needs the columns 'label' and 'species'")
    return {label_key(row.get("label")): row.get(species) for row in table.rows if row.get(species)}


def species_scores(truth: Truth, logits: Floats) -> SpeciesScores | None:
    """Means over the classes that occur. Top-1 is over the examples that have a species."""
    truth, logits = truth[:, (occurs := truth.any(axis=0))], logits[:, occurs]
    if not truth.size:
        return None
    pairs = list(zip(truth.T, logits.T, strict=True))
    aucs = [roc_auc_score(present, scores) for present, scores in pairs if not present.all()]
    first_is_right = truth[np.arange(len(truth)), logits.argmax(axis=1)]
    return SpeciesScores(
        roc_auc=float(np.mean(aucs)) if aucs else None,
        cmap=float(np.mean([average_precision_score(*pair) for pair in pairs])),
        top1=float(first_is_right[truth.any(axis=1)].mean()),
        examples=len(truth),
        classes=len(pairs),
    )


class SpeciesTask:
    def __init__(
        self, embedder: Embedder, model: Path | None, clips: list[Clip], settings: Settings
    ) -> None:
        names = {clip.label: clip.label for clip in clips}
        if settings.species_table:
            table = read_species_table(settings.species_table)
            names = {label: table[key] for label in names if (key := label_key(label)) in table}
            if not names:
                raise BitternError(f"{settings.species_table} lists none of the clips' labels")
        wanted = sorted(set(names.values()))
        self._embedder = embedder
        self._species = load_species(embedder.encoder, model, wanted, settings.species_labels)
        known = self._species.names
        self._columns = {label: match_classes([name], known)[0] for label, name in names.items()}

    def score(self, members: list[Embedded]) -> SpeciesScores | None:
        """A file with one label is one example. An annotated recording gives one per window."""
        examples: list[tuple[Truth, Floats]] = []
        recordings = defaultdict(list)
        for one in members:
            if one.clip.annotation.end is None:
                best = self._species.logits(self._embedder.spatial(one)).max(axis=0, keepdims=True)
                examples.append((self._truth([one.clip], [0.0], one.clip.end), best))
            else:
                recordings[one.clip.source].append(one.clip)
        encoder = self._embedder.encoder
        with Pool(encoder, lambda outputs: [self._species.logits(outputs[1])]) as pool:
            for source, clips in recordings.items():
                starts, logits = [], []
                for some, (scores,) in pool.map(self._windows(source)):
                    starts += some
                    logits.append(scores)
                examples.append(
                    (self._truth(clips, starts, encoder.space.seconds), np.vstack(logits))
                )
        return species_scores(*map(np.vstack, zip(*examples, strict=True)))

    def _truth(self, clips: list[Clip], starts: list[float], seconds: float) -> Truth:
        truth = np.zeros((len(starts), len(self._species.names)), bool)
        for label in {clip.label for clip in clips} & self._columns.keys():
            spans = merged((clip.start, clip.end) for clip in clips if clip.label == label)
            truth[:, self._columns[label]] |= [overlaps(spans, s, s + seconds) for s in starts]
        return truth

    def _windows(self, source: Source) -> Iterator[tuple[list[float], Floats]]:
        cutting, space = self._embedder.cutting, self._embedder.encoder.space
        firsts = iter(window_starts(round(source.seconds * space.rate), space.window, cutting.hop))
        while starts := [first / space.rate for first in islice(firsts, WINDOWS_AT_ONCE)]:
            audio = (cutting.read(source, start, start + space.seconds) for start in starts)
            yield (
                starts,
                cutting.conditioned(np.stack([centred_in(a, space.window) for a in audio])),
            )
