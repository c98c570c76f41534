"""Which clips a cell takes, and their vectors. A cell never mixes two kinds of vector."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from bittern.analysis import pooling
from bittern.analysis.bakeoff.embedding import Embedded
from bittern.analysis.bakeoff.results import Cell
from bittern.analysis.bakeoff.settings import BAND_ENERGY
from bittern.arrays import Floats

LEAST_SHARE = 0.5  # of the clips; a cell with fewer is about another data set


class NotApplicableError(Exception):
    """Its message tells the reader why the cell is empty."""


@dataclass(frozen=True)
class Pooled:
    members: list[Embedded]
    vectors: Floats
    notes: list[str]


def new_cell(encoder: str, pool: str, dbs: bool, centred: bool) -> Cell:
    parts = [encoder, pool, *["DBS"] * dbs, *["centred"] * centred]
    return Cell(encoder, pool, dbs, centred, " \N{MIDDLE DOT} ".join(parts))


def pool_cell(cell: Cell, embedded: list[Embedded], *, as_report: bool) -> Pooled:
    if not embedded:
        raise NotApplicableError("Every clip was dropped for this encoder.")
    members, notes = embedded, list[str]()
    if cell.dbs and as_report:
        if plain := sum(one.background is None for one in members):
            notes.append(f"{plain} of {len(members)} clips failed a gate and were not subtracted.")
    elif cell.dbs:
        kept = [one for one in members if one.background is not None]
        members = _keep(kept, members, "have no clean background in their recording or ARU", notes)
    if cell.centred:
        sizes = Counter(one.clip.aru for one in members)
        kept = [one for one in members if one.clip.aru and sizes[one.clip.aru] > 1]
        members = _keep(kept, members, "have no ARU, or are the only clip of theirs", notes)
    by_energy = cell.pool == BAND_ENERGY and _can_weigh(members, notes, as_report)
    vectors = np.stack([_pooled(one, cell.dbs, by_energy) for one in members])
    if cell.centred:
        vectors = pooling.centred_by(vectors, [one.clip.aru for one in members])
    return Pooled(members, vectors, notes)


def _keep(kept: list[Embedded], of: list[Embedded], fault: str, notes: list[str]) -> list[Embedded]:
    sentence = f"{len(of) - len(kept)} of {len(of)} clips {fault}"
    if len(kept) < LEAST_SHARE * len(of):
        raise NotApplicableError(f"{sentence}.")
    if len(kept) < len(of):
        notes.append(f"{sentence}, and are left out.")
    return kept


def _can_weigh(members: list[Embedded], notes: list[str], as_report: bool) -> bool:
    if not (unboxed := sum(not one.boxed for one in members)):
        return True
    sentence = f"{unboxed} of {len(members)} clips have no frequency box that the encoder can hear"
    if as_report:
        notes.append(f"{sentence}, so the whole cell falls back to mean+std.")
        return False
    if unboxed == len(members):
        raise NotApplicableError(f"{sentence}.")
    notes.append(f"{sentence}; their windows are weighted by energy at all frequencies.")
    return True


def _pooled(one: Embedded, dbs: bool, by_energy: bool) -> Floats:
    vectors = one.vectors - one.background if dbs and one.background is not None else one.vectors
    return pooling.mean(vectors, one.energies) if by_energy else pooling.mean_std(vectors)
