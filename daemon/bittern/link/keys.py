"""CURVE keys: who may connect to this machine, and what a gateway needs to connect."""

import hmac
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from bittern.disk import locked, write_whole
from bittern.errors import BitternError, did_you_mean
from bittern.link.messages import GatewayName
from bittern.records import LOCAL_GATEWAY

SECRET = 0o600

Role = Literal["gateways", "subscribers"]
Key = Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class Credentials(Struct, frozen=True):
    """The one file that `enrol` writes. Keys are in Z85."""

    version: Literal[1]
    name: GatewayName
    public_key: Key
    secret_key: Key
    server_key: Key
    seal: str  # signs what travels by USB stick; the base derives it from the public key
    base: str = ""


def read_credentials(path: Path) -> Credentials:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Credentials)
    except msgspec.MsgspecError as error:
        raise BitternError(f"{path} is not a key file from `bittern enrol`: {error}") from error


class Keyring:
    """This machine's own key pair, and the public keys that it admits in one role."""

    def __init__(self, data: Path, role: Role) -> None:
        self.role = role
        self._own = data / "keys" / "server.json"
        self._admitted = data / "keys" / f"{role}.json"

    @property
    def in_use(self) -> bool:
        """True from the first enrolment on: revoking the last key must not open the door."""
        return self._admitted.exists()

    def own(self) -> tuple[str, str]:
        with locked(self._own.with_suffix(".lock")):
            if not self._own.exists():
                public, secret = _new_pair()
                own = {"version": 1, "public_key": public, "secret_key": secret}
                write_whole(self._own, msgspec.json.encode(own), SECRET)
        own = _read(self._own)
        return str(own["public_key"]), str(own["secret_key"])

    def seal(self, public_key: str) -> str:
        return hmac.new(self.own()[1].encode(), f"seal {public_key}".encode(), "sha256").hexdigest()

    def names(self) -> dict[str, str]:
        """Who holds each admitted public key. Read afresh, so that revoking needs no restart."""
        if not self.in_use:
            return {}
        return dict(_read(self._admitted)["names"])

    def enrol(self, name: str, out: Path, base: str = "") -> None:
        public, secret = _new_pair()
        try:
            msgspec.convert(name, GatewayName)
        except msgspec.ValidationError:
            raise BitternError(
                f"{name!r} cannot be a name: use up to 63 letters, digits, dots and dashes"
            ) from None
        if name == LOCAL_GATEWAY:
            raise BitternError(f"the name {name!r} is kept for the base's own machine")
        if out.exists():
            raise BitternError(f"{out} exists and may hold a key; choose another --out")
        credentials = Credentials(1, name, public, secret, self.own()[0], self.seal(public), base)
        with locked(self._admitted.with_suffix(".lock")):
            if name in self.names().values():
                raise BitternError(f"{name} is enrolled; to replace its key, first use --revoke")
            write_whole(out, msgspec.json.format(msgspec.json.encode(credentials)), SECRET)
            self._save(self.names() | {public: name})

    def revoke(self, name: str) -> None:
        with locked(self._admitted.with_suffix(".lock")):
            names = self.names()
            if name not in names.values():
                raise BitternError(f"{name!r} is not enrolled{did_you_mean(name, names.values())}")
            self._save({key: holder for key, holder in names.items() if holder != name})

    def _save(self, names: dict[str, str]) -> None:
        write_whole(self._admitted, msgspec.json.encode({"version": 1, "names": names}), SECRET)


def _read(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except msgspec.MsgspecError as error:
        raise BitternError(f"{path} is damaged ({error}); restore it from a backup") from error


def _new_pair() -> tuple[str, str]:
    import zmq

    public, secret = zmq.curve_keypair()
    return public.decode(), secret.decode()
