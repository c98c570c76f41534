"""What needs someone's attention, for the fleet page, the health check and the webhook."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bittern.audio.activity import SILENT_DB
from bittern.base.status import LATEST_HEARD, gateways
from bittern.base.store import Store
from bittern.link.codecs import decode_levels
from bittern.process import is_running
from bittern.text import as_duration
from bittern.web.station import Station

SILENT_GATEWAY, DEAD_MICROPHONE, FILLING_DISK = "silent_gateway", "dead_microphone", "filling_disk"
BASE, OTHER = "base", "other"
DISK_WARNING_SECONDS = 7 * 86_400
LEVEL_WINDOWS = 24


@dataclass(frozen=True)
class Problem:
    kind: str
    subject: str
    text: str


def problems(station: Station, now: float) -> list[Problem]:
    store, found = station.store, []
    if not is_running(store.path.parent):
        found.append(Problem(BASE, BASE, "The base is not running, so nothing is being received."))
    free, reserve = shutil.disk_usage(store.data).free, station.settings.reserve_mb * 1e6
    if free < 5 * reserve:
        left = f"{free / 1e6:,.0f} MB free, and stops storing at {reserve / 1e6:,.0f} MB"
        found.append(
            Problem(FILLING_DISK if free > reserve else BASE, BASE, f"The base has {left}.")
        )
    for gateway in gateways(store, now):
        found += _of_gateway(gateway)
    for aru, (level, live) in levels(store).items():
        if level <= SILENT_DB and not live:  # a gateway watches its live sources itself
            text = f"The latest audio from {aru} is pure silence; check its microphone."
            found.append(Problem(DEAD_MICROPHONE, aru, text))
    return found


def levels(store: Store) -> dict[str, tuple[float, bool]]:
    """Each ARU's level in dBFS at the end of its latest recording, and whether that is live."""
    found = {}
    for aru, track, recording in store.rows(
        f"""SELECT aru, id, recording FROM arus
        CROSS JOIN tracks ON id = (SELECT tracks.id {LATEST_HEARD.format("")}) WHERE recordings"""
    ):
        last = "SELECT levels FROM windows WHERE track = ? ORDER BY start DESC LIMIT ?"
        bands = decode_levels(b"".join(row[0] for row in store.rows(last, track, LEVEL_WINDOWS)))
        power = np.where(bands > SILENT_DB, 10 ** (bands / 10), 0).sum() / max(1, len(bands))
        described = store.recording(recording)
        level = round(float(10 * np.log10(power)), 1) if power else SILENT_DB
        found[aru] = level, bool(described and described.live)
    return found


def _of_gateway(gateway: dict[str, Any]) -> Iterator[Problem]:
    name, health = gateway["name"], gateway["health"] or {}
    dead = [s["name"] for s in health.get("sources", ()) if s["state"] in ("down", "flat")]
    kinds = {f"{source} is ": (DEAD_MICROPHONE, f"{name}/{source}") for source in dead}
    kinds |= {"silent for ": (SILENT_GATEWAY, name), "the disk is full": (FILLING_DISK, name)}
    for text in gateway["problems"]:
        kind, subject = next(
            (k for start, k in kinds.items() if text.startswith(start)), (OTHER, name)
        )
        yield Problem(kind, subject, f"Gateway {name}: {text}.")
    if (full := health.get("disk_full_utc")) and 0 < full - health["utc"] < DISK_WARNING_SECONDS:
        when = as_duration(full - health["utc"])
        yield Problem(FILLING_DISK, name, f"Gateway {name}: the disk will be full in about {when}.")
    if refused := health.get("files_refused"):
        advice = "`bittern status` there says why"
        yield Problem(OTHER, name, f"Gateway {name}: files set aside: {refused}; {advice}.")
