"""The dashboard's process: it serves pages, and keeps up with the store meanwhile."""

import logging
import os
import threading
import time

import waitress

from bittern.analysis.companion.results import Results
from bittern.base.detector.detectors import Detectors
from bittern.base.search.index import Index
from bittern.base.store import Store
from bittern.serving import Door
from bittern.settings import Settings
from bittern.web.app import make_app
from bittern.web.coverage import coverage
from bittern.web.searching import MAX_UPLOAD_BYTES
from bittern.web.station import Station
from bittern.web.webhook import Webhook

log = logging.getLogger(__name__)

THREADS = 6
ROUND_SECONDS = 2.0
WARM_SECONDS = 60
RETRY_SECONDS = 10


def run_dashboard(settings: Settings, door: Door | None, webhook: str | None) -> None:
    """Until a signal ends the process. All that it writes survives being cut short."""
    station = open_station(settings)
    threading.excepthook = _give_up
    if webhook:
        threading.Thread(target=_report, args=(Webhook(station, webhook),), daemon=True).start()
    if door:
        threading.Thread(target=_serve, args=(station, door), daemon=True).start()
    try:
        _keep_up(station, searchable=bool(door))
    except (SystemExit, KeyboardInterrupt):
        os._exit(0)  # a request may be deep in a native library, which a tidy exit would unload


def open_station(settings: Settings) -> Station:
    store = Store(settings.data)
    return Station(settings, store, Results(settings.data), Detectors(store))


def _give_up(failure: threading.ExceptHookArgs) -> None:
    """The base starts a whole new dashboard, which is better than half of one."""
    log.error("the dashboard failed", exc_info=failure.exc_value)
    os._exit(1)


def _serve(station: Station, door: Door) -> None:
    app = door.guard(make_app(station))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    while True:
        try:
            listening = door.listen()
        except OSError as error:
            log.warning("no dashboard at %s yet (%s); see --http", door.url, error.strerror)
            time.sleep(RETRY_SECONDS)
        else:
            log.info("the dashboard is at %s", door.url)
            limits = {"max_request_body_size": MAX_UPLOAD_BYTES + 1, "threads": THREADS}
            waitress.serve(app, sockets=[listening], ident="Bittern", _quiet=True, **limits)  # type: ignore[arg-type]


def _keep_up(station: Station, *, searchable: bool) -> None:
    warmed = -float(WARM_SECONDS)
    while True:
        spaces = station.spaces()
        if searchable and spaces and time.monotonic() - warmed >= WARM_SECONDS:
            coverage(station.store, spaces[0])
            warmed = time.monotonic()
        for space in spaces if searchable else ():
            Index(station.store, space).update()
        if not sum(station.detectors.score(space) for space in spaces):
            time.sleep(ROUND_SECONDS)


def _report(webhook: Webhook) -> None:
    while True:
        time.sleep(webhook.round(time.time()))
