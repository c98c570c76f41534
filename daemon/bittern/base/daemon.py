"""The base: receives until it is told to stop."""

import logging
import threading
from collections.abc import Callable

import zmq

from bittern.base.receiver import Receiver
from bittern.base.store import Store
from bittern.link.keys import Keyring
from bittern.link.publisher import Publisher
from bittern.link.sockets import server
from bittern.process import notify, only_instance
from bittern.settings import Settings

log = logging.getLogger(__name__)


def run_base(settings: Settings, stop: threading.Event, tick: Callable[[], object] = tuple) -> None:
    """`tick` is called often, once the base is listening."""
    # A Unix socket is guarded by its file's permissions.
    keyring = None if settings.listen.startswith("ipc://") else Keyring(settings.data, "gateways")
    with (
        only_instance(settings.data / "base", "base"),
        Store(settings.data, create=True) as store,
        Publisher(settings.publish, settings.data) as publisher,
    ):
        while not stop.is_set():
            with server(zmq.ROUTER, settings.listen, keyring) as socket:
                receiver = Receiver(store, socket, keyring, publisher, settings.reserve_mb * 1e6)
                keys = "enrolled gateways" if socket.curve_server else "this machine"
                log.info("listening on %s for %s", settings.listen, keys)
                notify("READY=1")
                while not stop.is_set() and receiver.step(timeout=0.5):
                    notify("WATCHDOG=1")
                    tick()
