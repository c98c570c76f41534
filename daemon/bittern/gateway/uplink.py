"""The gateway's connection to the base, made again whenever it fails or falls silent."""

import logging
import sqlite3
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import zmq
from zmq.utils.monitor import recv_monitor_message

from bittern.errors import BitternError
from bittern.gateway.sender import BROKE, Sender
from bittern.link.keys import Credentials, read_credentials
from bittern.link.messages import ClipRequest, MalformedError, Receipt, unpack
from bittern.link.sockets import Context, Socket, client, require_key
from bittern.records import LOCAL_GATEWAY
from bittern.settings import USB, Settings

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 120.0
PATIENCE_SECONDS = 10.0
FAILURES = {
    zmq.Event.HANDSHAKE_FAILED_AUTH: "the base does not know this key, or has revoked it",
    zmq.Event.HANDSHAKE_FAILED_PROTOCOL: "the base wants another key, or none; check --key",
    zmq.Event.HANDSHAKE_FAILED_NO_DETAIL: "the base hung up at once; check --key and --base",
    zmq.Event.DISCONNECTED: "the connection to the base was lost",
}
NO_ANSWER = "the base has not answered"


@dataclass(frozen=True)
class Link:
    """Who this gateway is, and where it sends to if anywhere."""

    name: str
    endpoint: str | None
    credentials: Credentials | None
    has_base: bool  # without one, the outbox is a ring


def link_from(settings: Settings) -> Link:
    credentials = read_credentials(settings.key) if settings.key else None
    if credentials and settings.name not in (None, credentials.name):
        raise BitternError(f"{settings.key} is the key of {credentials.name}; drop --name")
    base = settings.base or (credentials.base if credentials else None)
    endpoint = base if base and base.lower() != USB else None
    if endpoint:
        require_key(endpoint, credentials)
    name = credentials.name if credentials else settings.name or LOCAL_GATEWAY
    return Link(name, endpoint, credentials, has_base=bool(base or credentials))


class Uplink:
    def __init__(
        self,
        endpoint: str,
        credentials: Credentials | None,
        sender: Sender,
        timeout: float,
        on_request: Callable[[ClipRequest], None],
    ) -> None:
        self._endpoint, self._credentials, self.sender = endpoint, credentials, sender
        self._timeout, self._on_request = timeout, on_request
        self._context: Context = zmq.Context()
        self.sockets: list[Socket] = []  # the connection and its monitor, if there is one
        self._ready, self._retry_at, self._failures, self._silences = False, 0.0, 0, 0
        self._problem = NO_ANSWER

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.destroy(linger=0)

    @property
    def problem(self) -> str:
        return BROKE if self.sender.is_broke else self._problem or self.sender.refusal

    def pause(self, now: float) -> float:
        """How long the caller may sleep if no socket stirs."""
        return float("inf") if self.sockets else max(0, self._retry_at - now)

    def step(self, now: float) -> None:
        if not self.sockets and now >= self._retry_at:
            socket = client(self._context, zmq.DEALER, self._endpoint, self._credentials)
            events = sum(FAILURES, zmq.Event.HANDSHAKE_SUCCEEDED)
            self.sockets = [socket, socket.get_monitor_socket(events)]
            socket.connect(self._endpoint)
            self._dialled = now
        if not self.sockets:
            return None
        socket, monitor = self.sockets
        if not self._ready and now > self._dialled + PATIENCE_SECONDS:
            log.warning("cannot reach the base at %s; vectors wait in the outbox", self._endpoint)
        try:
            while socket.poll(0):
                self._receive(socket.recv(), now)
            while monitor.poll(0):
                event = recv_monitor_message(monitor)["event"]
                if event in FAILURES:
                    return self._drop(FAILURES[zmq.Event(event)], now)
                self._ready = True
                self.sender.restart(now)
            # A link too slow for one shipment in the time allowed gets longer at each try.
            if self.sender.silence(now) > self._timeout * 2 ** min(self._silences, 3):
                self._silences += 1
                return self._drop(NO_ANSWER, now)
            while self._ready and (message := self.sender.next_message(now, time.time())):
                socket.send(message, zmq.DONTWAIT)
        except zmq.Again:
            self._drop(NO_ANSWER, now)
        except sqlite3.Error:
            self._drop("the outbox cannot be written", now)
            raise

    def _receive(self, packed: bytes, now: float) -> None:
        try:
            receipt = unpack(packed, Receipt)
        except MalformedError as error:
            self._problem = f"the base's answer cannot be read: {error}"
            return
        self.sender.receive(receipt, now)
        if self._problem:
            log.info("connected to the base at %s", self._endpoint)
        self._problem, self._failures = "", 0
        if any(receipt.stored):  # more than a heartbeat, which is parcel 0
            self._silences = 0
        for request in receipt.requests:
            self._on_request(request)

    def _drop(self, problem: str, now: float) -> None:
        log.warning("%s; vectors wait in the outbox", problem)
        self.sockets[0].disable_monitor()
        for socket in self.sockets:
            socket.close(linger=0)
        self.sockets, self._ready, self._problem = [], False, problem
        self.sender.restart(now)
        self._retry_at = now + min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(self._failures, 20))
        self._failures += 1
