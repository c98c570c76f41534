"""The base: receives until it is told to stop."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable

import zmq

from bittern.base.receiver import Receiver
from bittern.base.retention import Retention
from bittern.base.store import Store
from bittern.database import FULL, failed_with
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
        retention = Retention(store, settings.keep_days)
        while not stop.is_set():
            with server(zmq.ROUTER, settings.listen, keyring) as socket:
                receiver = Receiver(store, socket, keyring, publisher, settings.reserve_mb * 1e6)
                keys = "enrolled gateways" if socket.curve_server else "this machine"
                log.info("listening on %s for %s", settings.listen, keys)
                notify("READY=1")
                while not stop.is_set() and receiver.step(0.05 if _expiring(retention) else 0.5):
                    notify("WATCHDOG=1")
                    tick()


def _expiring(retention: Retention) -> bool:
    try:
        return retention.step(time.time())
    except sqlite3.Error as error:
        if not failed_with(error, FULL):
            raise
        return False  # the receiver reports a full disk
