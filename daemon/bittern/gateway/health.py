"""What the gateway knows of its own state: sent as heartbeats, and kept for `status`."""

from collections import deque
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from bittern.link.messages import Health
from bittern.timeline import DAY

TREND_SECONDS = 600  # of watching, before the disk's future is guessed at
THERMOMETER = Path("/sys/class/thermal/thermal_zone0/temp")


class Snapshot(Struct, frozen=True):
    """Written to the outbox now and then, for other processes to read."""

    name: str
    link_problem: str
    health: Health
    waiting: dict[str, int]  # files not yet finished, by card
    scanned: float | None


def celsius() -> float | None:
    with suppress(OSError, ValueError):
        return int(THERMOMETER.read_text()) / 1000
    return None


class DiskTrend:
    """When the disk will fill, from how fast the part that cannot be evicted has been growing."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, float]] = deque(maxlen=DAY // TREND_SECONDS)

    def seconds_left(self, spare_bytes: float, now: float) -> float | None:
        """`spare_bytes` counts what could be evicted as free."""
        if not self._seen or now - self._seen[-1][0] >= TREND_SECONDS:
            self._seen.append((now, spare_bytes))
        then, before = self._seen[0]
        if spare_bytes <= 0:
            return 0.0
        if now - then < TREND_SECONDS or before <= spare_bytes:
            return None
        left = spare_bytes * (now - then) / (before - spare_bytes)
        return left if left < 3650 * DAY else None
