"""Shipments and receipts as files on a USB stick: a SHA-256 HMAC, then the message."""

import hmac
from pathlib import Path

from bittern.disk import write_whole
from bittern.link.messages import MAX_MESSAGE_BYTES, MalformedError

FOLDER = "bittern"  # with one folder in it for each gateway
SHIPMENT, RECEIPT, REWIND = ".shipment", ".receipt", ".rewind"
SEAL_BYTES = 32


def write_sealed(path: Path, message: bytes, seal: str) -> None:
    write_whole(path, _digest(path, message, seal) + message)


def read_sealed(path: Path, seal: str) -> bytes:
    with path.open("rb") as file:
        digest, message = file.read(SEAL_BYTES), file.read(MAX_MESSAGE_BYTES)
    if not hmac.compare_digest(digest, _digest(path, message, seal)):
        raise MalformedError("it is damaged, or was not written with this gateway's key")
    return message


def _digest(path: Path, message: bytes, seal: str) -> bytes:
    # The name is covered too, so that a receipt answers only its own outbox.
    return hmac.digest(seal.encode(), path.name.lower().encode() + message, "sha256")


def files(folder: Path, suffix: str, outbox: str = "") -> list[Path]:
    return sorted(folder.glob(f"{outbox or '[0-9a-f]'}*{suffix}"))
