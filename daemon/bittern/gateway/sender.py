"""What to send and when. It takes messages and times as arguments, and touches no socket."""

import itertools
import logging
import math
import secrets
from collections import Counter, deque
from collections.abc import Callable

from msgspec.structs import replace

from bittern.gateway.budget import Budget
from bittern.gateway.outbox import Outbox, Ticket
from bittern.link.messages import Health, Receipt, pack

log = logging.getLogger(__name__)

# As much is kept in flight as the last few seconds delivered: enough to fill a long link, and
# little enough that fresh windows do not queue for long behind a backlog on a slow one.
FLIGHT_SECONDS, LEAST_FLIGHT, MOST_FLIGHT = 5.0, 100_000, 4_000_000
SHIPMENTS_IN_FLIGHT = 8
ENVELOPE_BYTES, BYTES_PER_PARCEL = 200, 12
ASK_AGAIN_SECONDS = 2.0
MOST_TRIES = 3
BROKE = "today's byte budget is spent"


class Sender:
    def __init__(
        self, outbox: Outbox, name: str, budget: Budget, health: Callable[[], Health]
    ) -> None:
        self._outbox, self._name, self._budget, self._health = outbox, name, budget, health
        self._session, self._numbers = secrets.token_hex(8), itertools.count(1)
        self._delivered: deque[tuple[float, int]] = deque()
        self._tries: Counter[int] = Counter()
        self._refusals = 0
        self.refusal, self.is_broke = "", False  # too poor even for a heartbeat
        self.restart(0.0)

    def restart(self, now: float) -> None:
        """For a new connection. Whatever was in flight on the last will be sent again."""
        self._flights: dict[int, list[Ticket]] = {}
        self._welcome = False  # no vector is sent until a heartbeat has been acknowledged
        self._heartbeat_due = self._last_heard = now

    def silence(self, now: float) -> float:
        """For how long an answer has been awaited."""
        return now - self._last_heard if self._flights else 0.0

    def beat_soon(self) -> None:
        self._heartbeat_due = -math.inf

    @property
    def is_idle(self) -> bool:
        return self._welcome and not self._flights and self._heartbeat_due > -math.inf

    def next_message(self, now: float, utc: float) -> bytes | None:
        tickets: list[Ticket] = []
        if now >= self._heartbeat_due:
            self._heartbeat_due = now + self._budget.heartbeat_seconds
            parcels = [(0, pack(self._health()))]
            size = len(parcels[0][1]) + ENVELOPE_BYTES
            self.is_broke = size > self._budget.allowance(utc, heartbeat=True)
            if self.is_broke:
                return None
        elif self._welcome and (tickets := self._choose(now, utc)):
            parcels = self._outbox.parcels(tickets)
        else:
            return None
        number = next(self._numbers)
        message = self._outbox.shipment(self._name, self._session, number, parcels)
        self._budget.spend(len(message), utc)
        self._last_heard = self._last_heard if self._flights else now
        self._flights[number] = tickets
        return message

    def _choose(self, now: float, utc: float) -> list[Ticket]:
        while self._delivered and self._delivered[0][0] < now - FLIGHT_SECONDS:
            self._delivered.popleft()
        window = min(MOST_FLIGHT, max(LEAST_FLIGHT, sum(size for _, size in self._delivered)))
        flying = [ticket for tickets in self._flights.values() for ticket in tickets]
        if sum(ticket.bytes for ticket in flying) >= window:
            return []
        allowed, chosen, size = self._budget.allowance(utc), [], ENVELOPE_BYTES
        rationed = self._budget.limit < math.inf
        for ticket in self._outbox.waiting([t.number for t in flying], by_activity=rationed):
            if ticket.bytes > self._budget.limit / 2:
                continue  # it would hold up the rest for ever
            if size >= window / SHIPMENTS_IN_FLIGHT:
                break
            size += ticket.bytes + BYTES_PER_PARCEL
            if size > allowed:
                break
            chosen.append(ticket)
        return chosen

    def receive(self, receipt: Receipt, now: float) -> None:
        self._last_heard = now
        if receipt.refusal:
            log.error("the base is storing nothing: %s", receipt.refusal)
            self._refusals += self._welcome or bool(self._flights)
            self.restart(now)
            pause = ASK_AGAIN_SECONDS * 2 ** min(self._refusals - 1, 10)
            self._heartbeat_due = now + min(pause, self._budget.heartbeat_seconds)
            self.refusal = receipt.refusal
        elif (tickets := self._flights.get(receipt.number)) is not None:
            self._outbox.settle(self._with_lost_causes(receipt, tickets))
            del self._flights[receipt.number]
            self._delivered.append((now, sum(ticket.bytes for ticket in tickets)))
            self._welcome, self.refusal, self._refusals = True, "", 0
            for number, reason in receipt.rejected:
                log.error("the base rejected parcel %d, which is kept: %s", number, reason)
            if receipt.rewind:
                log.warning("the base has lost vectors that it had; sending those that are kept")
                self.restart(now)

    def _with_lost_causes(self, receipt: Receipt, tickets: list[Ticket]) -> Receipt:
        """Windows whose description the base will not take must not go round for ever."""
        if not receipt.unknown:
            return receipt
        left = {t.number for t in tickets} - {*receipt.stored, *dict(receipt.rejected)}
        self._tries.update(left)
        cause = "the base has no description of its recording"
        lost = tuple((number, cause) for number in left if self._tries[number] >= MOST_TRIES)
        return replace(receipt, rejected=receipt.rejected + lost)
