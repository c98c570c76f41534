"""More like this."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from flask import Blueprint, request
from msgspec import Struct

from bittern.base.search.queries import Query, clip_query, event_query, search, window_query
from bittern.base.tracks import Selection
from bittern.errors import BitternError
from bittern.web.cards import cards
from bittern.web.station import Key, asked, asked_selection, station

routes = Blueprint("searching", __name__)

MAX_UPLOAD_BYTES = 20_000_000


class Search(Struct):
    event: Key | None = None
    window: Key | None = None
    count: int = 12
    overlapping: bool = False


@routes.get("/search")
def by_stored() -> dict[str, Any]:
    selection, wanted, here = asked_selection(), asked(Search), station()
    if wanted.event is not None:
        return _answer(
            event_query(here.store, here.results, selection.space, wanted.event), selection
        )
    if wanted.window is not None:
        return _answer(window_query(here.store, selection.space, wanted.window), selection)
    raise BitternError("give an event or a window, or post a clip")


@routes.post("/search")
def by_clip() -> dict[str, Any]:
    selection = asked_selection()
    with tempfile.NamedTemporaryFile(prefix="bittern-upload-") as file:
        shutil.copyfileobj(request.stream, file)
        file.flush()
        query = clip_query(station().settings, selection.space, Path(file.name))
    return _answer(query, selection)


def _answer(query: Query, selection: Selection) -> dict[str, Any]:
    wanted, store = asked(Search), station().store
    hits = search(store, query, selection, wanted.count, overlapping=wanted.overlapping)
    return {"query": query.sound and cards(store, [query.sound])[0], "sounds": cards(store, hits)}
