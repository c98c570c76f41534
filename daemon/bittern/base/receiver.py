"""The base's end of the link: commit, then acknowledge."""

import logging
import shutil
import sqlite3
import time
from collections import deque
from dataclasses import dataclass

from bittern.base.clips import pending_requests
from bittern.base.intake import Outcome, take_in
from bittern.base.store import Store
from bittern.database import FULL, failed_with
from bittern.link.keys import Keyring
from bittern.link.messages import (
    VERSION,
    ClipRequest,
    Health,
    MalformedError,
    Receipt,
    Shipment,
    Windows,
    pack,
    unpack,
)
from bittern.link.publisher import Publisher
from bittern.link.sockets import Socket
from bittern.records import Recording, Space

log = logging.getLogger(__name__)

SHIPMENTS_PER_COMMIT = 64
DISK_FULL = "the base's disk is full"


@dataclass
class _Peer:
    """A gateway's latest connection."""

    address: bytes
    sessions: deque[str]  # each change of process behind the name
    asked: set[tuple[ClipRequest, float]]  # on this connection, and when they were requested


class Receiver:
    def __init__(
        self,
        store: Store,
        socket: Socket,
        keyring: Keyring | None,
        publisher: Publisher,
        reserve: float,
    ) -> None:
        self._store, self._socket, self._keyring = store, socket, keyring
        self._publisher, self._reserve = publisher, reserve
        self._keyed = bool(socket.curve_server)
        self._peers: dict[str, _Peer] = {}
        self._next_requests = 0.0

    def step(self, timeout: float) -> bool:
        """Handles what has arrived. False once the socket must be made again, with keys."""
        if self._socket.poll(round(timeout * 1000)):
            self._answer(self._read())
        if time.monotonic() >= self._next_requests:
            self._next_requests = time.monotonic() + 1
            self._ask_for_clips()
        return self._keyed or not (self._keyring and self._keyring.in_use)

    def _holders(self) -> dict[str, str]:
        return self._keyring.names() if self._keyring else {}

    def _read(self) -> list[tuple[bytes, Shipment]]:
        names, shipments = self._holders(), []
        for _ in range(SHIPMENTS_PER_COMMIT):
            if not self._socket.poll(0):
                break
            address, *frames = self._socket.recv_multipart(copy=False)
            try:
                if len(frames) != 1:
                    raise MalformedError("a shipment is one frame")
                holder = names.get(str(frames[0].get("User-Id"))) if self._keyed else None
                if self._keyed and holder is None:
                    raise MalformedError("this key has been revoked")
                shipment = unpack(frames[0].bytes, Shipment)
                if self._keyed and holder != shipment.gateway:
                    raise MalformedError(f"this key belongs to {holder}, not {shipment.gateway}")
                shipments.append((address.bytes, shipment))
            except MalformedError as error:
                log.warning("refused a message: %s", error)
                self._send(address.bytes, Receipt(VERSION, 0, refusal=str(error)))
        return shipments

    def _answer(self, shipments: list[tuple[bytes, Shipment]]) -> None:
        full = shutil.disk_usage(self._store.path).free < self._reserve
        try:
            with self._store.transaction():
                outcomes = [self._take_in(*each, DISK_FULL if full else "") for each in shipments]
        except sqlite3.Error as error:
            if not failed_with(error, FULL):
                raise
            full = True
            outcomes = [
                Outcome(Receipt(VERSION, s.number, refusal=DISK_FULL)) for _, s in shipments
            ]
        if full:
            log.error("%s, so gateways are keeping their vectors; free some space", DISK_FULL)
        for (address, shipment), outcome in zip(shipments, outcomes, strict=True):
            self._send(address, outcome.receipt)
            self._publish(shipment.gateway, outcome)

    def _take_in(self, address: bytes, shipment: Shipment, refusal: str) -> Outcome:
        outcome = take_in(self._store, shipment, time.time(), refusal)
        if not shipment.parcels:  # `doctor`, beside the gateway's own connection
            return outcome
        peer = self._peers.setdefault(shipment.gateway, _Peer(address, deque(maxlen=8), set()))
        if peer.address != address:
            peer.address, peer.asked = address, set()
        if not peer.sessions or peer.sessions[-1] != shipment.session:
            if shipment.session in peer.sessions:  # a process that had been replaced is back
                with self._store.transaction() as db:
                    db.execute(
                        "UPDATE gateways SET clone_seen = last_contact WHERE name = ?",
                        (shipment.gateway,),
                    )
            peer.sessions.append(shipment.session)
        for number, reason in outcome.receipt.rejected:
            log.warning("rejected parcel %d from %s: %s", number, shipment.gateway, reason)
        return outcome

    def _ask_for_clips(self) -> None:
        admitted = self._holders().values() if self._keyed else self._peers
        for gateway, requests in pending_requests(self._store).items():
            peer = self._peers.get(gateway)
            if peer and gateway in admitted:
                if new := tuple(each[0] for each in requests if each not in peer.asked):
                    self._send(peer.address, Receipt(VERSION, 0, requests=new))
                peer.asked = set(requests)

    def _publish(self, gateway: str, outcome: Outcome) -> None:
        for item in outcome.news if self._publisher.active else ():
            if isinstance(item, Health):
                self._publisher.send(f"health/{gateway}/", pack(item))
            elif isinstance(item, Recording) and (placed := self._store.recording(item.id)):
                self._publisher.send(f"recordings/{placed.aru}/", pack(placed))
            elif isinstance(item, Windows) and (placed := self._store.recording(item.recording)):
                space = self._store.value("SELECT description FROM spaces WHERE id = ?", item.space)
                self._publisher.windows(unpack(space, Space), placed, item)

    def _send(self, address: bytes, receipt: Receipt) -> None:
        self._socket.send_multipart([address, pack(receipt)])
