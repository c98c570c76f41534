"""The web application: the page, its assets and the routes of the API."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, send_file
from flask.json.provider import JSONProvider
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from bittern.errors import BitternError
from bittern.web import (
    clusters,
    detecting,
    downloads,
    fleet,
    labelling,
    listening,
    monitoring,
    searching,
)
from bittern.web.station import Station

ROUTES = fleet, clusters, listening, labelling, searching, detecting, downloads
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Json(JSONProvider):
    """Writes dataclasses as objects, and NaN as null."""

    def dumps(self, obj: Any, **_: Any) -> str:
        return msgspec.json.encode(obj).decode()

    def loads(self, s: str | bytes, **_: Any) -> Any:
        return msgspec.json.decode(s)


def make_app(station: Station) -> Flask:
    app = Flask(__name__)
    app.json, app.extensions["bittern"] = _Json(app), station
    app.config["MAX_CONTENT_LENGTH"] = searching.MAX_UPLOAD_BYTES
    app.register_blueprint(monitoring.routes)
    for module in ROUTES:
        app.register_blueprint(module.routes, url_prefix="/api/v1")

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/plotly.js")
    def plotly() -> Response:
        package = Path(getattr(find_spec("plotly"), "origin", ""))
        return send_file(package.with_name("package_data") / "plotly.min.js", max_age=86_400)

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(BitternError)
    def refuse(error: BitternError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> tuple[dict[str, str | None], int]:
        large = isinstance(error, RequestEntityTooLarge)
        return {
            "error": "the request is too large" if large else error.description
        }, error.code or 500

    return app
