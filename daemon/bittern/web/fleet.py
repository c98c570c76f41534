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
    places = store.rows(
        """SELECT DISTINCT space, aru || iif(channel, ':' || channel, ''), site
        FROM tracks JOIN recordings ON recordings.id = recording WHERE windows"""
    )
    spaces = [
        {"id": s.id, "encoder": s.encoder, "windows": counts[s]}
        | {
            "arus": sorted(
                {name for key, *names in places if key == s.id for name in names if name}
            )
        }
        for s in station().spaces()
    ]
    return {"spaces": spaces, "labels": list(filter(None, label_counts(store)))}


@routes.get("/fleet")
def fleet() -> dict[str, Any]:
    store, now = station().store, time.time()
    status, heard = base_status(store, now), levels(store)
    latest = {
        aru: (gateway, site, recording)
        for aru, gateway, site, recording, _ in store.rows(
            """SELECT aru, gateway, site, id, max(coalesce(start_utc, 0))
            FROM recordings GROUP BY aru"""
        )
    }
    for aru in status["arus"]:
        aru["gateway"], aru["site"], key = latest[aru["aru"]]
        aru["level_db"], aru["live"] = heard.get(aru["aru"], (None, False))
        aru["time_source"] = getattr(store.recording(key), "time_source", None)
    return status | {"now": now, "problems": problems(station(), now)}


@routes.get("/coverage")
def hours() -> dict[str, object]:
    selection = asked_selection()
    return coverage(station().store, selection.space, asked(Span).days, selection.until)
