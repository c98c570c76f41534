"""Two rankings, for classifying and for clustering, in which ties read as ties."""

from bittern.analysis.bakeoff.results import Cell
from bittern.analysis.probe import Interval

Scored = list[tuple[Cell, float, Interval]]


def uses_held_out(cells: list[Cell], protocol: str) -> bool:
    """Only if it takes in every clip that the ordinary probe does."""
    whole = (cell.held_out and cell.held_out.n == cell.probe.n for cell in cells if cell.probe)
    return protocol != "report" and all(whole)


def for_classification(cells: list[Cell], protocol: str) -> Scored:
    """Best first: by balanced accuracy, or as in the report by accuracy. V-measure breaks ties."""
    scored, held_out = [], uses_held_out(cells, protocol)
    for cell in cells:
        if not (probe := cell.held_out if held_out else cell.probe):
            continue
        if protocol == "report":
            scored.append((cell, probe.accuracy, probe.accuracy_interval))
        else:
            scored.append((cell, probe.balanced_accuracy, probe.balanced_interval))
    return sorted(scored, key=lambda row: (-row[1], -(row[0].v_measure or 0)))


def for_clustering(cells: list[Cell]) -> Scored:
    scored = [(cell, cell.v_measure or 0, cell.v_interval) for cell in cells if cell.v_interval]
    return sorted(scored, key=lambda row: -row[1])


def rank(cells: list[Cell], protocol: str) -> None:
    scored = for_classification(cells, protocol)
    places = list(range(1, len(scored) + 1)) if protocol == "report" else with_ties(scored)
    for (cell, _, _), place in zip(scored, places, strict=True):
        cell.classification_rank = place
    scored = for_clustering(cells)
    for (cell, _, _), place in zip(scored, with_ties(scored), strict=True):
        cell.clustering_rank = place


def with_ties(scored: Scored) -> list[int]:
    """A cell shares the rank of the leader above it for as long as their intervals overlap."""
    places, leader = [], 0
    for position, (_, _, (_, high)) in enumerate(scored):
        if high < scored[leader][2][0]:
            leader = position
        places.append(leader + 1)
    return places
