"""A run's metrics, and the warnings that follow from them."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from bittern.analysis.companion.labelled import event_labels, sole_labels
from bittern.analysis.companion.layout import Layout
from bittern.analysis.companion.origins import origins_of
from bittern.analysis.companion.results import Results, shuffled
from bittern.analysis.metrics import score_clusters, v_measure
from bittern.analysis.probe import FOLDS, linear_probe
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.records import Space

PROBE_EVENTS = 3000
FOLLOWS = 0.5  # AMI from which a control explains more of the clusters than it leaves
ENOUGH_LABELS = 50  # to show that clusters follow the sounds better than they follow a control
MOSTLY_NOISE = 0.5
_ADVICE = {
    "aru": (
        "the recorder",
        "; if recorders share sounds, try --centre aru or --subtract-background",
    ),
    "site": ("the site", "; if sites share sounds, try --centre site or --subtract-background"),
    "hour": ("the hour of the day", "; listen to whether they are calls or the background"),
    "month": ("the month", "; listen to whether they are calls or the background"),
}


def evaluate(store: Store, results: Results, space: Space, layout: Layout) -> dict[str, Any]:
    """On the events drawn at random, and on the labels that people heard."""
    drawn = layout.points[layout.drawn]
    origins = origins_of(store, space, drawn)
    times = [origin.local for origin in origins]
    controls: dict[str, list[object]] = {
        "aru": [origin.track.aru for origin in origins],
        "site": [origin.track.site or None for origin in origins],
        "hour": [time.hour if time else None for time in times],
        "month": [time.month if time else None for time in times],
    }
    scores = score_clusters(layout.vectors[: len(drawn)], drawn["cluster"], [], controls)
    return {**msgspec.to_builtins(scores), **_against_labels(store, results, space, layout)}


def _against_labels(store: Store, results: Results, space: Space, layout: Layout) -> dict[str, Any]:
    names = sole_labels(event_labels(store, results, space, heard=True))
    points = layout.points[np.isin(layout.points["id"], list(names))]
    probed = points[np.sort(np.argsort(shuffled(points["id"]))[:PROBE_EVENTS])]
    labels = [names[event] for event in probed["id"].tolist()]
    groups = held_out_groups([origin.track for origin in origins_of(store, space, probed)])
    grouped = len(set(groups)) >= FOLDS
    vectors = layout.map.features.of(probed)
    # Unit vectors would leave the probe's fixed regularisation far too strong.
    vectors *= np.sqrt(space.dimensions)
    probe = linear_probe(vectors, labels, groups if grouped else None) if labels else None
    return {
        "labelled": len(points),
        "v_measure": v_measure([names[n] for n in points["id"].tolist()], points["cluster"]),
        "probe": probe and {**msgspec.to_builtins(probe), "recordings_held_out": grouped},
    }


def warnings_about(metrics: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each warning's code and text."""
    explained = (metrics["v_measure"] or 0) if metrics["labelled"] >= ENOUGH_LABELS else 0
    for control, (name, advice) in _ADVICE.items():
        ami = metrics["ami"][control]
        if ami is not None and ami >= FOLLOWS and ami > explained:
            yield f"follows {control}", f"clusters largely follow {name} (AMI {ami:.2f}){advice}"
    if metrics["collapsed"]:
        yield (
            "collapsed",
            "each cluster's vectors are almost one point, which flatters the silhouette",
        )
    if metrics["clusters"] and metrics["noise_share"] > MOSTLY_NOISE:
        yield "mostly noise", f"{metrics['noise_share']:.0%} of the events are in no cluster"


def held_out_groups(tracks: list[Track]) -> list[str]:
    """Events of one site are alike, and of one recording more so. Sites, if there are enough."""
    sites = [track.site for track in tracks]
    return sites if all(sites) and len(set(sites)) >= FOLDS else [t.recording.id for t in tracks]
