"""Labelling, and taking it back."""

import time
from typing import Annotated, Any

from flask import Blueprint
from msgspec import Meta, Struct

from bittern.analysis.companion.labelled import label_events
from bittern.base.labels import add_labels, label_counts, label_span, labellings, undo
from bittern.errors import BitternError
from bittern.web.listening import Span
from bittern.web.station import Key, asked_space, posted, station

routes = Blueprint("labelling", __name__)

SOURCE = "dashboard"
LISTED = 20


class Labelling(Struct, forbid_unknown_fields=True):
    label: str
    present: bool = True
    heard: bool = False
    events: Annotated[list[Key], Meta(max_length=50_000)] = []
    spans: Annotated[list[Span], Meta(max_length=1000)] = []
    cluster: Annotated[int, Meta(ge=1, lt=2**53)] | None = None


@routes.get("/labels")
def listed() -> dict[str, Any]:
    store = station().store
    return {"labels": label_counts(store), "labellings": labellings(store, LISTED)}


@routes.post("/labellings")
def add() -> tuple[dict[str, Any], int]:
    act, space = posted(Labelling), asked_space()
    store, results = station().store, station().results
    if not act.label.strip():
        raise BitternError("a label needs a name")
    if act.heard and act.cluster:
        raise BitternError("a cluster's label is spread, not heard; label what was heard by itself")
    events = results.events(space, ids=list(set(act.events)))
    events += results.events(space, cluster=act.cluster) if act.cluster else []
    labels = label_events(store, events, act.label, present=act.present) + [
        label_span(
            s.found(), s.offset, s.seconds, act.label, present=act.present, channel=s.channel
        )
        for s in act.spans
    ]
    if not labels:
        raise BitternError("there is nothing to label; the events may have been found afresh")
    made = add_labels(store, labels, time.time(), heard=act.heard, source=SOURCE)
    return {"id": made, "label": labels[0].label, "labels": len(labels), "heard": act.heard}, 201


@routes.delete("/labellings/<int:labelling>")
def take_back(labelling: int) -> dict[str, int]:
    return {"undone": undo(station().store, labelling)}
