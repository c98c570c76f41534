"""The gateway's /metrics and /health. Imported only when they are asked for."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from bittern.gateway.outbox import Outbox, outbox_path
from bittern.gateway.status import gateway_status
from bittern.gauges import CONTENT_TYPE, exposition, gateway_readings
from bittern.serving import Door

log = logging.getLogger(__name__)

STALE_SECONDS = 300  # a working gateway reports each minute


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        log.debug("a metrics request failed", exc_info=True)


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: object) -> None:
        """A scrape is no news."""


@contextmanager
def serving_metrics(door: Door, data: Path) -> Iterator[None]:
    with _Server((door.host, door.port), _Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = door.listen()
        server.server_name, server.server_port = door.host, door.port
        server.setup_environ()
        server.set_app(door.guard(partial(_answer, data)))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log.info("metrics at %smetrics", door.url)
        try:
            yield
        finally:
            server.shutdown()


def _answer(data: Path, request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
    if request["PATH_INFO"] not in ("/metrics", "/health"):
        respond("404 Not Found", [("Content-Type", "text/plain")])
        return [b"There are /metrics and /health.\n"]
    now = time.time()
    try:
        with Outbox(outbox_path(data)) as outbox:
            status = gateway_status(outbox, now)
    except sqlite3.DatabaseError as error:
        status = {"name": None, "health": None, "problems": [f"the outbox is unusable: {error}"]}
    if request["PATH_INFO"] == "/metrics":
        respond("200 OK", [("Content-Type", CONTENT_TYPE)])
        return [exposition(gateway_readings(status))]
    ok = bool(status["health"]) and now - status["health"]["utc"] < STALE_SECONDS
    respond("200 OK" if ok else "503 Service Unavailable", [("Content-Type", "application/json")])
    return [json.dumps({"ok": ok, "problems": status["problems"]}).encode()]
