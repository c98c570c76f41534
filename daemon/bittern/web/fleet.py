"""Gateways, ARUs and their coverage."""

import time
from typing import Annotated, Any

from flask import Blueprint
from msgspec import Meta, Struct

from bittern.base.labels import label_counts
from bittern.base.status import base_status
from bittern.web.coverage import coverage
from bittern.web.problems import levels, problems
from bittern.web.station import asked, asked_selection, station

routes = Blueprint("fleet", __name__)


class Span(Struct):
    days: Annotated[int, Meta(ge=1, le=31)] = 7


@routes.get("/overview")
def overview() -> dict[str, Any]:
    store = station().store
    counts = store.spaces()
    spaces = [
        {"id": s.id, "encoder": s.encoder, "windows": counts[s], "arus": sorted(store.places(s))}
        for s in station().spaces()
    ]
    return {"spaces": spaces, "labels": list(filter(None, label_counts(store)))}


@routes.get("/fleet")
def fleet() -> dict[str, Any]:
    store, now = station().store, time.time()
    status, heard = base_status(store, now), levels(store)
    latest = (
        "SELECT gateway, site, id FROM recordings WHERE aru = ? ORDER BY start_utc DESC LIMIT 1"
    )
    for aru in status["arus"]:
        aru["gateway"], aru["site"], key = store.row(latest, aru["aru"])
        aru["level_db"], aru["live"] = heard.get(aru["aru"], (None, False))
        aru["time_source"] = getattr(store.recording(key), "time_source", None)
    return status | {"now": now, "problems": problems(station(), now)}


@routes.get("/coverage")
def hours() -> dict[str, object]:
    selection = asked_selection()
    return coverage(station().store, selection.space, asked(Span).days, selection.until)
