"""A slow loopback link that fails when it is told to."""

import select
import socket
import threading
import time
from contextlib import suppress


class Proxy(threading.Thread):
    """`order` cuts its connections, or leaves them half-open. While `down`, it takes no more."""

    def __init__(self, target, bytes_per_second=400_000):
        super().__init__(daemon=True)
        self._speed, self.down = bytes_per_second, False
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._peers, self._deaf = {}, []
        self.order, self.relayed = None, 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.order = "end"
        self.join()

    def run(self):
        while (order := self.order) != "end":
            if order:
                self._deaf += self._peers if order == "half-open" else []
                for end in self._peers if order == "cut" else []:
                    end.close()
                self._peers, self.order = {}, None
            for end in select.select([self._listener, *self._peers], [], [], 0.02)[0]:
                self._accept() if end is self._listener else self._relay(end)
        for end in (self._listener, *self._peers, *self._deaf):
            end.close()

    def _accept(self):
        near, _ = self._listener.accept()
        if self.down:
            near.close()
            return
        try:
            far = socket.create_connection(("127.0.0.1", self._target), timeout=2)
        except OSError:
            near.close()
        else:
            near.settimeout(2)
            self._peers |= {near: far, far: near}

    def _relay(self, end):
        if end not in self._peers:
            return
        with suppress(OSError):
            if data := end.recv(4096):
                time.sleep(len(data) / self._speed)  # so that faults find shipments in flight
                self._peers[end].sendall(data)
                self.relayed += len(data)
                return
        other = self._peers.pop(end)
        del self._peers[other]
        end.close()
        other.close()
