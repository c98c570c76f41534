"""The base's Prometheus metrics and health check."""

import shutil
import time
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response

from bittern.base.status import base_status
from bittern.gauges import CONTENT_TYPE, Reading, exposition, gateway_readings
from bittern.web.problems import BASE, problems
from bittern.web.station import station

routes = Blueprint("monitoring", __name__)


@routes.get("/health")
def health() -> tuple[dict[str, Any], int]:
    """A gateway's troubles are listed, but only the base's own make it unhealthy."""
    found = problems(station(), time.time())
    ok = all(problem.kind != BASE for problem in found)
    return {"ok": ok, "problems": [problem.text for problem in found]}, 200 if ok else 503


@routes.get("/metrics")
def metrics() -> Response:
    return Response(exposition(_readings()), content_type=CONTENT_TYPE)


def _readings() -> Iterator[Reading]:
    here = station()
    status = base_status(here.store, time.time())
    yield "base_up", "1 if the base is running", {}, status["running"]
    yield "base_disk_free_bytes", "Free disk space", {}, shutil.disk_usage(here.store.data).free
    yield "clips_pending", "Clips asked for and not yet received", {}, status["clips_pending"]
    for aru in status["arus"]:
        named = {"aru": aru["aru"]}
        yield "aru_windows", "Windows stored from an ARU", named, aru["windows"]
        yield "aru_audio_timestamp_seconds", "The end of its latest audio", named, aru["last"]
    for gateway in status["gateways"]:
        named, contact = {"gateway": gateway["name"]}, gateway["last_contact"]
        yield "gateway_contact_timestamp_seconds", "When it was last heard from", named, contact
        yield from gateway_readings(gateway)
    for space, windows in here.store.spaces().items():
        named = {"space": space.id, "encoder": space.encoder}
        yield "windows", "Windows stored", named, windows
        for run in here.results.runs(space, limit=1):
            yield "analysis_timestamp_seconds", "The last reclustering", named, run["time"]
            yield "events", "Events at the last reclustering", named, run["events"]
            yield "clusters", "Clusters at the last reclustering", named, run["clusters"]
        for one in here.detectors.described(space):
            labels = named | {"label": one["label"]}
            yield "detections", "Windows that a detector has found", labels, one["detections"]
