"""The report's headlines, as a lead and a sentence each."""

from collections.abc import Iterator
from dataclasses import dataclass

from bittern.analysis.bakeoff import ranking
from bittern.analysis.bakeoff.results import Cell, Results

STRONG_AMI = 0.3
CONTROLS = {
    "aru": "the recorder",
    "hour": "the hour",
    "month": "the month",
    "year": "the year",
    "windows": "whether a clip has one window or several",
    "gate": "whether a clip's context passed the DBS gates",
    "subtracted": "whether a clip was subtracted",
}


@dataclass(frozen=True)
class Finding:
    lead: str
    text: str
    warning: bool = False


def findings(results: Results) -> list[Finding]:
    found = [_classification(results), _clustering(results.cells), *_speed(results)]
    return [*found, *_controls(results.cells), *_doubts(results)]


def class_winners(cells: list[Cell]) -> dict[str, tuple[float, list[str]]]:
    """For each class, the best F1 and the cells that reach it."""
    scores: dict[str, dict[str, float]] = {}
    for cell in cells:
        for score in cell.probe.classes if cell.probe else ():
            scores.setdefault(score.label, {})[cell.name] = round(score.f1, 2)
    best = {label: max(by_cell.values()) for label, by_cell in scores.items()}
    return {
        label: (best[label], [name for name, f1 in by_cell.items() if f1 == best[label]])
        for label, by_cell in scores.items()
    }


def _classification(results: Results) -> Finding:
    scored = ranking.for_classification(results.cells, results.protocol)
    if not scored or not (probe := scored[0][0].probe):
        return Finding("No probe", "It needs two classes with five clips each.", warning=True)
    measure = "accuracy" if results.protocol == "report" else "balanced accuracy"
    if ranking.uses_held_out(results.cells, results.protocol):
        measure += f" with whole {results.held_out_by}s held out"
    text = (
        f"{_leader(scored, measure)} It labels {probe.accuracy:.0%} of clips rightly in ordinary "
        f"folds; always answering the commonest class would get {probe.majority_baseline:.0%}."
    )
    return Finding("Best for classifying", text)


def _clustering(cells: list[Cell]) -> Finding:
    scored = ranking.for_clustering(cells)
    if not scored or not any(cell.clusters for cell in cells):
        return Finding("No clustering", "There are too few clips or classes.", warning=True)
    best = scored[0][0]
    shape = f"It finds {best.clusters} clusters and leaves {best.noise_share or 0:.0%} as noise."
    return Finding("Best for clustering", f"{_leader(scored, 'V-measure')} {shape}")


def _leader(scored: ranking.Scored, measure: str) -> str:
    (cell, score, (low, high)), *others = scored
    sentence = f"{cell.name} scores {score:.2f} ({low:.2f} to {high:.2f}) in {measure}."
    if tied := ranking.with_ties(scored).count(1) - 1:
        whom = f"{tied} of the {len(others)} other cells" if tied < len(others) else "all the rest"
        return f"{sentence} That is a tie with {whom}."
    return sentence


def _speed(results: Results) -> Iterator[Finding]:
    times = [(e.uncached_ms_per_clip, e.name) for e in results.encoders if e.uncached_ms_per_clip]
    if times:
        milliseconds, name = min(times)
        yield Finding("Fastest", f"{name} takes {milliseconds:.0f} ms per clip without the cache.")


def _controls(cells: list[Cell]) -> Iterator[Finding]:
    for control, meaning in CONTROLS.items():
        scores = [(ami, cell.name) for cell in cells if (ami := cell.ami.get(control)) is not None]
        if not scores:
            continue
        (ami, name), strong = max(scores), sum(ami >= STRONG_AMI for ami, _ in scores)
        if strong:
            text = f"In {strong} of {len(scores)} cells; most in {name}, with an AMI of {ami:.2f}."
            yield Finding(f"Clusters follow {meaning}", text, warning=True)
        elif control == "aru":
            yield Finding(
                "Strongest site signature", f"{name} has an AMI of {ami:.2f} with the ARU."
            )


def _doubts(results: Results) -> Iterator[Finding]:
    if collapsed := [cell.name for cell in results.cells if cell.collapsed]:
        text = f"Vectors are almost one point in {', '.join(collapsed)}; distrust the silhouette."
        yield Finding("Collapse", text, warning=True)
    for encoder in results.encoders:
        if encoder.own_weights:
            text = f"{encoder.name} ran on weights not known to be the published {encoder.title}."
            yield Finding("Other weights", text, warning=True)
    if len({tuple(cell.clips) for cell in results.cells if cell.applicable}) > 1:
        text = "Some cells leave clips out, so their figures are not on quite the same data."
        yield Finding("Unequal cells", text, warning=True)
