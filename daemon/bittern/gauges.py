"""Prometheus metrics, and the ones that both daemons give about a gateway."""

from collections.abc import Iterable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Reading = tuple[str, str, dict[str, str], float | None]  # name, meaning, labels and value
HEALTH = {
    "utc": ("reported_timestamp_seconds", "The gateway's clock at its last report"),
    "clock_synchronised": ("clock_synchronised", "1 if the clock is synchronised"),
    "free_bytes": ("disk_free_bytes", "Free disk space"),
    "disk_full_utc": ("disk_full_timestamp_seconds", "When the disk will be full at this rate"),
    "backlog_windows": ("backlog_windows", "Windows that the base has not yet committed"),
    "backlog_bytes": ("backlog_bytes", "Bytes that the base has not yet committed"),
    "bytes_today": ("sent_today_bytes", "Bytes sent in this UTC day"),
    "files_waiting": ("files_waiting", "Files not yet embedded"),
    "files_refused": ("files_refused", "Files set aside"),
    "celsius": ("temperature_celsius", "The processor's temperature"),
}


def exposition(readings: Iterable[Reading]) -> bytes:
    """A value that is not known is left out."""
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()
    for name, meaning, labels, value in readings:
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"bittern_{name}", meaning, labels, registry=registry)
            (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return generate_latest(registry)


def gateway_readings(gateway: dict[str, Any]) -> Iterator[Reading]:
    """`gateway` is as either daemon's status describes one."""
    named, health = {"gateway": gateway["name"] or ""}, gateway["health"] or {}
    yield "gateway_problems", "Problems that need attention", named, len(gateway["problems"])
    for key, (name, meaning) in HEALTH.items():
        yield f"gateway_{name}", meaning, named, health.get(key)
    for source in health.get("sources", ()):
        labels = named | {"source": source["name"]}
        yield "source_up", "1 if a live source is giving sound", labels, source["state"] == "up"
        yield "source_level_dbfs", "A live source's level", labels, source["level_db"]
        yield "source_behind_seconds", "Audio not yet embedded", labels, source["behind_seconds"]
