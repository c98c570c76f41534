"""The clusters at a glance: for each space its map, and its largest clusters hour by hour."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from bittern.analysis.companion.overview import Profile, shortened
from bittern.analysis.companion.results import Points, Results
from bittern.analysis.companion.wording import counted, headline
from bittern.disk import replacing
from bittern.records import Space
from bittern.text import as_time

MAP_EVENTS = 20_000
FEWEST_ROWS = 9
COLOURS = (
    *("#3b6fb6", "#e8862e", "#3d9a63", "#cf4a52", "#8a63b8", "#2aa5b3"),
    *("#c9a227", "#d871ab", "#8c6244", "#7fae3a", "#274472", "#8f2d56"),
)
INK, FAINT, SMALLER, UNCLUSTERED, PANEL = "#22272e", "#6b7480", "#8f9baa", "#cfd4da", "#f6f7f9"
STYLE: dict[Any, Any] = {"text.parse_math": False, "text.color": INK, "font.size": 10}


def draw(results: Results, shown: dict[Space, list[Profile]], path: Path) -> None:
    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure = Figure(figsize=(13, 7.2 * len(shown)), dpi=130, facecolor="white")
        panels = figure.subfigures(len(shown), squeeze=False)[:, 0]
        for panel, (space, profiles) in zip(panels, shown.items(), strict=True):
            _draw_space(panel, results, space, profiles)
        with replacing(path) as temporary:
            figure.savefig(temporary, format="png")


def _draw_space(panel: SubFigure, results: Results, space: Space, profiles: list[Profile]) -> None:
    (run,) = results.runs(space, limit=1)
    panel.text(
        0.03, 0.94, f"Clusters of sounds · {shortened(space.encoder)}", size=18, weight="bold"
    )
    panel.text(0.03, 0.9, headline(run), size=11, color=FAINT)
    panel.text(0.97, 0.945, as_time(run["time"]), color=FAINT, ha="right")
    notes = [f"Warning: {warning['text']}" for warning in run["warnings"][:2]]
    panel.text(0.03, 0.05, "\n".join(notes), color="#a3541a", va="top", size=9)
    _draw_map(
        panel.add_axes((0.03, 0.07, 0.57 if profiles else 0.94, 0.8)), results, space, profiles
    )
    if profiles:
        _draw_list(panel.add_axes((0.62, 0.07, 0.35, 0.8)), profiles)


def _draw_map(axes: Axes, results: Results, space: Space, profiles: list[Profile]) -> None:
    axes.set(xticks=[], yticks=[], facecolor=PANEL)
    axes.spines[:].set_visible(False)
    axes.margins(0.08)
    points = results.points(space, limit=MAP_EVENTS)
    points = points[np.isfinite(points["x"])]
    if not len(points):
        axes.text(
            0.5, 0.5, "No map yet", color=FAINT, size=14, ha="center", transform=axes.transAxes
        )
        return
    size = float(np.clip(9000 / len(points) ** 0.85, 3, 70))

    def scatter(chosen: Points, colour: str) -> None:
        edge = 0.6 if size > 20 else 0
        axes.scatter(chosen["x"], chosen["y"], size, colour, alpha=0.85, lw=edge, ec="white")

    listed = np.isin(points["cluster"], [profile.cluster.id for profile in profiles])
    scatter(points[points["cluster"] < 0], UNCLUSTERED)
    scatter(points[(points["cluster"] >= 0) & ~listed], SMALLER)
    halo = [patheffects.withStroke(linewidth=3, foreground="white")]
    for profile, colour in zip(profiles, COLOURS, strict=False):
        if len(members := points[points["cluster"] == profile.cluster.id]):
            scatter(members, colour)
            top = float(np.median(members["x"])), float(np.quantile(members["y"], 0.98))
            name = axes.annotate(str(profile.cluster.id), top, (0, 8), textcoords="offset points")
            name.set(color=colour, weight="bold", size=12, ha="center", path_effects=halo)
    new = [sound.event.position for sound in results.new_sounds(space, 50) if sound.event.position]
    if new:
        x, y, _ = np.array(new).T
        axes.scatter(x, y, size * 2 + 25, "none", ec=INK, lw=0.8)
    key = "Each dot is an event, and near dots sound alike. Pale ones are in no cluster."
    key += " Rings mark new sounds." * bool(new)
    axes.text(0.015, 0.015, key, color=FAINT, size=8.5, transform=axes.transAxes)


def _draw_list(axes: Axes, profiles: list[Profile]) -> None:
    axes.set(xlim=(0, 1), ylim=(max(len(profiles), FEWEST_ROWS) + 0.1, -0.6))
    axes.axis("off")
    left, width = 0.74, 0.26
    axes.text(0, -0.35, "Largest clusters", color=FAINT, size=9)
    axes.text(left + width / 2, -0.35, "Hour of the day", color=FAINT, size=9, ha="center")
    for row, (profile, colour) in enumerate(zip(profiles, COLOURS, strict=False)):
        badge = {"boxstyle": "round,pad=0.3", "color": colour}
        name = axes.text(0.045, row + 0.45, str(profile.cluster.id), color="white", bbox=badge)
        name.set(weight="bold", ha="center", va="center")
        size = counted(profile.cluster.events, "event")
        title = axes.text(0.12, row + 0.4, size, weight="bold")
        axes.annotate(f"  {profile.label}", (1, 0), xycoords=title, va="bottom", size=9)
        axes.text(0.12, row + 0.72, profile.where, color=FAINT, size=8.5)
        axes.hlines(row + 0.8, left, left + width, UNCLUSTERED, lw=0.8)
        if counts := profile.hours:
            places = left + (np.array(list(counts)) + 0.5) * width / 24
            heights = -0.65 * np.array(list(counts.values())) / max(counts.values())
            axes.bar(places, heights, width / 28, row + 0.8, color=colour)
        else:
            axes.text(left + width / 2, row + 0.65, "unknown", color=FAINT, size=8, ha="center")
    for hour in range(0, 25, 6):
        place = left + hour * width / 24
        axes.text(place, len(profiles) + 0.1, str(hour), color=FAINT, size=8, ha="center")
