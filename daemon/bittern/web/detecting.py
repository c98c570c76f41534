"""Training detectors, and what they find."""

import time
from typing import Annotated, Any, Literal

from flask import Blueprint, abort
from msgspec import Meta, Struct

from bittern.web.cards import cards
from bittern.web.station import asked, asked_selection, asked_space, posted, station

routes = Blueprint("detecting", __name__)

ONE = "/detectors/<int:detector>"


class Training(Struct, forbid_unknown_fields=True):
    label: str


class Listing(Struct):
    order: Literal["best", "latest", "doubtful"] = "best"
    count: Annotated[int, Meta(ge=1, le=1000)] = 12


@routes.get("/detectors")
def listed() -> dict[str, Any]:
    return {"detectors": station().detectors.described(asked_space())}


@routes.post("/detectors")
def train() -> tuple[dict[str, Any], int]:
    return _described(
        station().detectors.train(asked_space(), posted(Training).label, time.time())
    ), 201


@routes.get(ONE)
def detections(detector: int) -> dict[str, Any]:
    described, listing = _described(detector), asked(Listing)
    found = station().detectors.detections(
        detector, asked_selection(), listing.count, listing.order
    )
    return described | {"sounds": cards(station().store, found)}


@routes.delete(ONE)
def remove(detector: int) -> dict[str, Any]:
    described = _described(detector)
    station().detectors.remove(detector)
    return described


def _described(detector: int) -> dict[str, Any]:
    found = {each["id"]: each for each in station().detectors.described(asked_space())}
    return found.get(detector) or abort(404, "there is no such detector in this space")
