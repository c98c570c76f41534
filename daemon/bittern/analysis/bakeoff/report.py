"""One printable HTML file that needs nothing else."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np

from bittern.analysis.bakeoff import findings, ranking
from bittern.analysis.bakeoff.dataset import Dropped
from bittern.analysis.bakeoff.results import Cell, ClipRow, Results
from bittern.analysis.clustering import NOISE, SEED

MOST_DOTS = 2000
PLOT, MARGIN = 300, 10
FIRST_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#3b2f2f")
NOISE_COLOUR = "#c4c4c0"


@dataclass(frozen=True)
class ClassRow:
    label: str
    colour: str
    n: int
    mean: float
    percentiles: list[float]  # 10, 50, 90 and 100


def render(results: Results) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = _figure
    cells, clips = results.cells, results.clips
    classes = _classes(clips)
    colours = {row.label: row.colour for row in classes}
    return templates.get_template("report.html").render(
        results=results,
        classes=classes,
        total=_class_row("All", "", clips),
        arus=len({clip.aru for clip in clips} - {None}),
        files=len({clip.file for clip in clips}),
        dates=sorted(clip.time[:10] for clip in clips if clip.time),
        gates=Counter(clip.gate for clip in clips).most_common(),
        findings=findings.findings(results),
        winners=findings.class_winners(cells),
        classification=ranking.for_classification(cells, results.protocol),
        clustering=ranking.for_clustering(cells),
        held_out=ranking.uses_held_out(cells, results.protocol),
        controls=[c for c in findings.CONTROLS if any(x.ami.get(c) is not None for x in cells)],
        meanings=findings.CONTROLS,
        strong_ami=findings.STRONG_AMI,
        plots=[(cell, _dots(cell, clips, colours)) for cell in cells if cell.applicable],
        dropped=_dropped(results),
        plot_size=PLOT,
    )


def _figure(value: float | None, places: int = 2) -> str:
    return "\N{EN DASH}" if value is None else f"{value:z.{places}f}"


def _colour(number: int) -> str:
    if number == NOISE:
        return NOISE_COLOUR
    if number < len(FIRST_COLOURS):
        return FIRST_COLOURS[number]
    return f"hsl({number * 137.5 % 360:.0f},65%,{32 + number % 3 * 13}%)"


def _classes(clips: list[ClipRow]) -> list[ClassRow]:
    by_label = defaultdict(list)
    for clip in clips:
        by_label[clip.label].append(clip)
    ordered = sorted(by_label.items(), key=lambda item: (-len(item[1]), item[0]))
    return [_class_row(label, _colour(n), some) for n, (label, some) in enumerate(ordered)]


def _class_row(label: str, colour: str, clips: list[ClipRow]) -> ClassRow:
    seconds = np.array([clip.end - clip.start for clip in clips])
    percentiles = np.percentile(seconds, [10, 50, 90, 100]).tolist()
    return ClassRow(label, colour, len(clips), float(seconds.mean()), percentiles)


def _dots(
    cell: Cell, clips: list[ClipRow], colours: dict[str, str]
) -> list[tuple[int, int, str, str]]:
    """Each point's place, with its colour by cluster and by label."""
    points = np.array(cell.points)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    places = np.rint(PLOT / 2 + points * (PLOT / 2 - MARGIN) / (np.abs(points).max() or 1))
    return [
        (x, y, _colour(cell.assignments[row]), colours[clips[cell.clips[row]].label])
        for row in np.random.default_rng(SEED).permutation(len(points))[:MOST_DOTS]
        for x, y in [places[row].astype(int).tolist()]
    ]


def _dropped(results: Results) -> dict[tuple[str, str], list[Dropped]]:
    """By whom they were dropped for, and the kind of reason."""
    groups = defaultdict(list)
    lists = [("every encoder", results.dropped), *((e.name, e.dropped) for e in results.encoders)]
    for scope, some in lists:
        for one in some:
            groups[scope, one.kind].append(one)
    return groups
