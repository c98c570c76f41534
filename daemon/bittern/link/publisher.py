"""A PUB socket for other programs. It promises nothing: a slow or absent subscriber misses out."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import zmq

from bittern.link.keys import Keyring
from bittern.link.messages import VERSION, Publication, Windows, pack
from bittern.link.sockets import server
from bittern.records import Recording, Space, aru_name
from bittern.timeline import utc_at


class Publisher:
    """Does nothing if there is no endpoint. Any thread may publish."""

    def __init__(self, endpoint: str | None, data: Path) -> None:
        self._endpoint, self._keyring = endpoint, Keyring(data, "subscribers")
        self._turn, self._stack = threading.Lock(), ExitStack()

    def __enter__(self) -> Self:
        if self._endpoint:
            self._admitted = self._admission()
            self._socket = self._stack.enter_context(server(zmq.PUB, self._endpoint, self._keyring))
            self._socket.linger = 500  # lets the last windows of a short run out
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._stack.close()
            self._endpoint = None

    @property
    def active(self) -> bool:
        return bool(self._endpoint)

    def windows(self, space: Space, recording: Recording, windows: Windows) -> None:
        if self._endpoint and windows.starts:
            offsets = np.array(windows.starts) / space.rate
            times = utc_at(recording.anchors, recording.rate, offsets).tolist()
            aru = aru_name(recording.aru, windows.channel)
            message = Publication(VERSION, aru, recording.path, space, times, windows)
            self.send(f"windows/{aru}/", pack(message))

    def send(self, topic: str, payload: bytes) -> None:
        with self._turn:
            if not self._endpoint:
                return
            admitted = self._admission()
            if self._admitted <= admitted and bool(self._admitted) == bool(admitted):
                self._admitted = admitted
            else:
                # PUB cannot drop one peer. Those who are still admitted reconnect by themselves.
                self._stack.close()
                self.__enter__()
            self._socket.send_multipart([topic.encode(), payload])

    def _admission(self) -> set[str]:
        """Empty while no key is needed."""
        return {"keys in use", *self._keyring.names()} if self._keyring.in_use else set()
