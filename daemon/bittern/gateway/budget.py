"""The bytes sent today, and how many more may be."""

import math

from bittern.gateway.outbox import Outbox
from bittern.timeline import DAY

HEARTBEAT_SECONDS, HEARTBEAT_BYTES = 60.0, 800
HEARTBEAT_SHARE = 0.1  # kept back, so that a gateway that has spent its budget is still heard
HEAD_START = 3600
# What a modem counts beyond the message: TCP/IP, CURVE, and the receipt.
OVERHEAD_SHARE, OVERHEAD_BYTES = 0.06, 300


class Budget:
    """A paced budget is released through the day, so that dawn cannot use up the dusk's share."""

    def __init__(self, outbox: Outbox, daily_bytes: float | None, *, paced: bool = True) -> None:
        self._outbox, self._paced = outbox, paced
        self.limit = daily_bytes or math.inf

    @property
    def heartbeat_seconds(self) -> float:
        return max(HEARTBEAT_SECONDS, DAY * HEARTBEAT_BYTES / (HEARTBEAT_SHARE * self.limit))

    def spent(self, utc: float) -> int:
        # A clock that boots into the past must not earn a new day.
        same_day = utc // DAY <= (self._outbox.get("day") or 0)
        return int(self._outbox.get("bytes") or 0) if same_day else 0

    def trust_clock(self, utc: float) -> None:
        """Undoes a day that a wrong clock had put in the future."""
        if utc // DAY < (self._outbox.get("day") or 0):
            self._outbox.set("day", utc // DAY)

    def allowance(self, utc: float, *, heartbeat: bool = False) -> float:
        """The size of the largest message that may go now."""
        released = min(1, (utc % DAY + HEAD_START) / DAY) if self._paced else 1
        limit = self.limit if heartbeat else self.limit * (1 - HEARTBEAT_SHARE) * released
        return (limit - self.spent(utc) - OVERHEAD_BYTES) / (1 + OVERHEAD_SHARE)

    def spend(self, size: int, utc: float) -> None:
        with self._outbox.transaction():
            cost = int(size * (1 + OVERHEAD_SHARE)) + OVERHEAD_BYTES
            self._outbox.set("bytes", self.spent(utc) + cost)
            self._outbox.set("day", max(utc // DAY, self._outbox.get("day") or 0))
