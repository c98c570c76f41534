"""How other threads wake the loop that sleeps on the link's sockets."""

import socket
from contextlib import suppress
from typing import Self

import zmq

from bittern.link.sockets import Socket


class Alarm:
    def __enter__(self) -> Self:
        self._ear, self._bell = socket.socketpair()
        self._ear.setblocking(False)
        self._bell.setblocking(False)
        return self

    def __exit__(self, *_: object) -> None:
        self._ear.close()
        self._bell.close()

    def ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or the loop has ended
            self._bell.send(b"!")

    def wait(self, seconds: float, sockets: list[Socket]) -> None:
        zmq.select([self._ear, *sockets], [], [], max(0.001, seconds))
        with suppress(BlockingIOError):
            self._ear.recv(4096)
