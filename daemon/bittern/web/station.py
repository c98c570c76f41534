"""What every request has at hand, and the parts of a request that many routes share."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Annotated, TypeVar

import msgspec
from flask import current_app, request
from msgspec import Meta
from werkzeug.exceptions import UnsupportedMediaType

from bittern.analysis.companion.results import Results
from bittern.base.detector.detectors import Detectors
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.cli.selecting import selection_from
from bittern.errors import BitternError
from bittern.records import Space
from bittern.settings import Settings

MAX_JSON_BYTES = 1_000_000
Key = Annotated[int, Meta(ge=-1, lt=2**53)]
T = TypeVar("T")


@dataclass(frozen=True)
class Station:
    settings: Settings
    store: Store
    results: Results
    detectors: Detectors

    def spaces(self) -> list[Space]:
        """Those that hold windows, the fullest first."""
        counts = self.store.spaces()
        return sorted(filter(counts.get, counts), key=lambda space: -counts[space])


def station() -> Station:
    found: Station = current_app.extensions["bittern"]
    return found


def asked_space() -> Space:
    if wanted := request.args.get("space"):
        return station().store.space(wanted)
    return next(iter(station().spaces()), None) or station().store.space()


def asked_selection() -> Selection:
    given = {key: request.args.get(key) for key in ("since", "until")}
    named = Namespace(space=asked_space().id, aru=request.args.getlist("aru"), **given)
    return selection_from(named, station().store)


def asked(kind: type[T]) -> T:
    """The query string, checked."""
    try:
        return msgspec.convert(request.args.to_dict(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise BitternError(f"the query is wrong: {error}") from error


def posted(kind: type[T]) -> T:
    """The JSON body, checked. A form on another site cannot send this content type."""
    if not request.is_json:
        raise UnsupportedMediaType("send application/json")
    request.max_content_length = MAX_JSON_BYTES
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BitternError(f"the body is wrong: {error}") from error
