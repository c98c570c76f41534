"""The base's side of a USB stick: store its shipments, and leave receipts to carry back."""

import logging
import time
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from bittern.base.clips import pending_requests
from bittern.base.intake import take_in
from bittern.base.store import Store
from bittern.errors import BitternError
from bittern.link import stick
from bittern.link.keys import Keyring
from bittern.link.messages import MalformedError, Shipment, pack, unpack

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    shipments: int
    new_windows: int
    refused: int


def import_stick(store: Store, root: Path) -> Imported:
    keyring, before = Keyring(store.data, "gateways"), sum(store.spaces().values())
    seals = {name: keyring.seal(key) for key, name in keyring.names().items()}
    folders = sorted((root / stick.FOLDER).glob("*/"))
    paths = [path for folder in folders for path in stick.files(folder, stick.SHIPMENT)]
    if not paths:
        raise BitternError(f"{root} holds nothing from `bittern usb export`")
    refused = 0
    for path in paths:
        try:
            if keyring.in_use and path.parent.name not in seals:
                raise MalformedError(f"the gateway {path.parent.name} is not enrolled")
            refused += _import(store, path, seals.get(path.parent.name, ""))
        except MalformedError as error:
            log.error("refused %s: %s", path, error)
            refused += 1
    return Imported(len(paths), sum(store.spaces().values()) - before, refused)


def _import(store: Store, path: Path, seal: str) -> bool:
    """True if any parcel was rejected."""
    shipment = unpack(stick.read_sealed(path, seal), Shipment)
    if shipment.gateway != path.parent.name:
        raise MalformedError(f"it is from {shipment.gateway}, but in another gateway's folder")
    receipt = take_in(store, shipment, time.time()).receipt
    if receipt.rewind:  # the stick is stored all the same, rather than waste the walk
        rewind = path.with_name(shipment.outbox + stick.REWIND)
        if not rewind.exists():
            stick.write_sealed(rewind, pack(receipt), seal)
        receipt = take_in(store, replace(shipment, mark=0, store=""), time.time()).receipt
    requests = tuple(request for request, _ in pending_requests(store).get(shipment.gateway, []))
    stick.write_sealed(
        path.with_suffix(stick.RECEIPT), pack(replace(receipt, requests=requests)), seal
    )
    for _, reason in receipt.rejected:
        log.error("rejected part of %s: %s", path, reason)
    return bool(receipt.rejected)
