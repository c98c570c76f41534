"""The gateway's side of a USB stick: take the receipts from it, then write what is unsent."""

import itertools
import logging
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bittern.errors import BitternError
from bittern.gateway import clips
from bittern.gateway.health import Snapshot
from bittern.gateway.live.archive import Archive
from bittern.gateway.outbox import Outbox, Ticket, gateway_folder, outbox_path
from bittern.gateway.uplink import link_from
from bittern.link import stick
from bittern.link.messages import (
    MAX_MESSAGE_BYTES,
    MAX_PARCELS,
    MalformedError,
    Receipt,
    pack,
    unpack,
)
from bittern.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Written:
    acknowledged: int  # windows
    windows: int
    bytes: int


def write_stick(settings: Settings, root: Path) -> Written:
    if not outbox_path(settings.data).exists():
        raise BitternError(f"there is no outbox in {settings.data}; check --data")
    with Outbox(outbox_path(settings.data)) as outbox:
        key = settings.key or (outbox.get("key") and Path(os.fsdecode(outbox.get("key"))))
        withhold = settings.withhold_audio or bool(outbox.get("withhold"))
        named = None if key else outbox.get("name")
        settings = replace(settings, key=key, name=named, withhold_audio=withhold)
        link = link_from(settings)
        folder, seal = (
            root / stick.FOLDER / link.name,
            link.credentials.seal if link.credentials else "",
        )
        name, before = outbox.get("outbox"), outbox.backlog().windows
        _take_receipts(outbox, folder, seal, settings)
        backlog, batch = outbox.backlog(), secrets.token_hex(8)
        tickets = outbox.all_waiting()
        # Once it is on the stick, a parcel's number must survive a power cut.
        outbox.script("PRAGMA wal_checkpoint(FULL)")
        for suffix in (stick.SHIPMENT, stick.RECEIPT, stick.REWIND):
            for path in stick.files(folder, suffix, name):
                path.unlink()
        loads = itertools.chain(_descriptions(outbox), map(outbox.parcels, _loads(tickets)))
        for number, parcels in enumerate(loads, 1):
            path = folder / f"{name}-{batch}-{number:06}{stick.SHIPMENT}"
            stick.write_sealed(path, outbox.shipment(link.name, batch, number, parcels), seal)
    return Written(max(0, before - backlog.windows), backlog.windows, backlog.bytes)


def _take_receipts(outbox: Outbox, folder: Path, seal: str, settings: Settings) -> None:
    archive = Archive(gateway_folder(settings.data) / "archive", settings.archive_mb * 1e6)
    for suffix in (stick.REWIND, stick.RECEIPT):
        for path in stick.files(folder, suffix, outbox.get("outbox")):
            try:
                receipt = unpack(stick.read_sealed(path, seal), Receipt)
            except MalformedError as error:
                log.warning("ignored %s: %s", path, error)
                continue
            outbox.settle(receipt)
            for request in receipt.requests:
                if not outbox.is_answered(request.id):
                    withhold = settings.withhold_audio
                    outbox.add_clip(clips.answer(outbox, request, archive.read, withhold=withhold))


def _descriptions(outbox: Outbox) -> Iterator[list[tuple[int, bytes]]]:
    """Of all that is sent, as a base that lacks one cannot ask until the next visit."""
    needed = outbox.rows(
        """SELECT 0, packed FROM descriptions WHERE length(id) = 16
        OR id IN (SELECT subject FROM tickets WHERE mark IS NULL)"""
    )
    if snapshot := outbox.get("snapshot"):
        needed.append((0, pack(msgspec.json.decode(snapshot, type=Snapshot).health)))
    sized = [Ticket(index, 0, len(packed)) for index, (_, packed) in enumerate(needed)]
    return ([needed[ticket.number] for ticket in load] for load in _loads(sized))


def _loads(tickets: list[Ticket]) -> Iterator[list[Ticket]]:
    load: list[Ticket] = []
    size = 0
    for ticket in tickets:
        if load and (len(load) == MAX_PARCELS or size + ticket.bytes > MAX_MESSAGE_BYTES * 0.9):
            yield load
            load, size = [], 0
        load.append(ticket)
        size += ticket.bytes
    if load:
        yield load
