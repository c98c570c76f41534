"""Who may use the HTTP port of either daemon."""

import hmac
import ipaddress
import socket
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from bittern.errors import BitternError
from bittern.link.sockets import is_local

SHORTEST_PASSWORD = 12
CHALLENGE = "WWW-Authenticate", 'Basic realm="Bittern", charset="UTF-8"'


@dataclass(frozen=True)
class Door:
    """An address to listen on, with the rules for coming in by it."""

    host: str
    port: int
    password: bytes | None
    names: frozenset[str]

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        return socket.create_server((self.host, self.port), family=family)

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}/"

    def guard(self, app: WSGIApplication) -> WSGIApplication:
        def guarded(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            if refusal := self._refusal(request):
                status, reason = refusal
                headers = [("Content-Type", "text/plain"), *[CHALLENGE] * (status == 401)]
                respond(f"{status.value} {status.phrase}", headers)
                return [f"{reason}\n".encode()]
            return app(request, respond)

        return guarded

    def _refusal(self, request: WSGIEnvironment) -> tuple[HTTPStatus, str] | None:
        host = request.get("HTTP_HOST", "").lower()
        if not self._is_ours(host):
            return HTTPStatus.MISDIRECTED_REQUEST, "Unknown host name; add it with --http-name."
        own = (None, f"http://{host}", f"https://{host}")
        # A link from elsewhere may open the page, but nothing that the page is made from.
        linked = request["PATH_INFO"] == "/" and request.get("HTTP_SEC_FETCH_DEST") == "document"
        foreign = request.get("HTTP_SEC_FETCH_SITE", "none") not in ("none", "same-origin")
        if request.get("HTTP_ORIGIN") not in own or (foreign and not linked):
            return HTTPStatus.FORBIDDEN, "Other sites may not use this one."
        given = _password_in(request.get("HTTP_AUTHORIZATION", ""))
        if self.password and not hmac.compare_digest(given, self.password):
            return HTTPStatus.UNAUTHORIZED, "Log in with any name and this station's password."
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at us, but cannot make a number its own."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self.names:
                return True
            return ipaddress.ip_address(name).is_loopback or self.password is not None
        except ValueError:
            return False


def open_door(address: str, password_file: Path | None, names: Iterable[str] = ()) -> Door:
    """`address` is HOST:PORT, or a port alone for loopback."""
    host, _, port = (f"127.0.0.1:{address}" if address.isdecimal() else address).rpartition(":")
    if not host or "/" in host or not (port.isdecimal() and 0 < int(port) < 2**16):
        raise BitternError(f"{address!r} is not an address such as 127.0.0.1:8577")
    password = password_file.read_text("utf-8-sig", "replace").strip() if password_file else None
    if password is not None and len(password) < SHORTEST_PASSWORD:
        raise BitternError(f"{password_file} must hold at least {SHORTEST_PASSWORD} characters")
    known = {"localhost", *names}
    if password is None and (known != {"localhost"} or not is_local(f"tcp://{host}:{port}")):
        raise BitternError(
            f"other machines could reach {address}, so it needs a login: give --password-file"
        )
    if password:
        known |= {host, socket.gethostname(), f"{socket.gethostname()}.local"}
    secret = password.encode() if password else None
    return Door(host.strip("[]"), int(port), secret, frozenset(map(str.lower, known)))


def _password_in(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    with suppress(ValueError):
        return b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    return b""
