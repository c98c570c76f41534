"""ZeroMQ sockets set up safely: keys off loopback, bounded messages, no lingering."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import zmq

from bittern.errors import BitternError
from bittern.link.keys import Credentials, Keyring
from bittern.link.messages import MAX_MESSAGE_BYTES

Socket = zmq.Socket[bytes]
Context = zmq.Context[Socket]


def is_local(endpoint: str) -> bool:
    scheme, _, address = endpoint.partition("://")
    if scheme == "ipc":
        return True
    host, _, port = address.rpartition(":")
    if scheme != "tcp" or not host or not (port.isdecimal() and 0 < int(port) < 2**16):
        raise BitternError(f"{endpoint!r} is not an endpoint such as tcp://127.0.0.1:5577")
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def check_dialable(endpoint: str) -> None:
    if not is_local(endpoint) and not re.fullmatch(
        r"tcp://(?!0\.0\.0\.0)[A-Za-z0-9\[][\w.:\]-]*", endpoint, re.ASCII
    ):
        raise BitternError(f"nothing can connect to {endpoint}: give the machine's name or address")


def _socket(context: Context, kind: int, endpoint: str) -> Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.maxmsgsize = MAX_MESSAGE_BYTES
    socket.ipv6 = "[" in endpoint
    return socket


def client(context: Context, kind: int, endpoint: str, credentials: Credentials | None) -> Socket:
    """Not yet connected."""
    require_key(endpoint, credentials)
    socket = _socket(context, kind, endpoint)
    socket.reconnect_ivl_max = 30_000
    socket.handshake_ivl = 120_000
    if credentials:
        socket.curve_serverkey = credentials.server_key.encode()
        socket.curve_publickey = credentials.public_key.encode()
        socket.curve_secretkey = credentials.secret_key.encode()
    return socket


def require_key(endpoint: str, credentials: Credentials | None) -> None:
    check_dialable(endpoint)
    if not is_local(endpoint) and credentials is None:
        raise BitternError(
            f"{endpoint} is not on this machine, so it needs a key: run `bittern enrol NAME` "
            "there, and pass the file that it writes with --key"
        )


class _Admission:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def callback(self, domain: str, key: bytes) -> bool:
        return key.decode() in self._keyring.names()


@contextmanager
def server(kind: int, endpoint: str, keyring: Keyring | None) -> Iterator[Socket]:
    """Bound. Once anyone is enrolled it demands keys on loopback too, where a tunnel may end."""
    keyed = keyring is not None and keyring.in_use
    if not is_local(endpoint) and not keyed:
        option = " --subscriber" if kind == zmq.PUB else ""
        raise BitternError(
            f"other machines can reach {endpoint}, so it needs keys: first run "
            f"`bittern enrol NAME{option}` with the same --data"
        )
    with ExitStack() as stack:
        context: Context = stack.enter_context(zmq.Context())
        if keyring and keyed:
            from zmq.auth.thread import ThreadAuthenticator

            # Without an authenticator, CURVE admits anyone who knows the public key.
            authenticator = ThreadAuthenticator(context)
            authenticator.start()
            stack.callback(authenticator.stop)
            authenticator.configure_curve_callback("*", _Admission(keyring))
        socket = stack.enter_context(_socket(context, kind, endpoint))
        if keyring and keyed:
            socket.curve_secretkey = keyring.own()[1].encode()
            socket.curve_server = True
        socket.rcvhwm = 64
        socket.handshake_ivl = 120_000
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 900  # reaps vanished peers
        try:
            socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            raise BitternError(f"cannot listen on {endpoint}: {error.strerror}") from error
        yield socket
