"""A gateway and a base in this process, joined by a real socket."""

import threading
from contextlib import contextmanager

import bittern
from bittern.base.daemon import run_base
from bittern.base.store import Store
from bittern.gateway.daemon import run_gateway
from bittern.gateway.outbox import Outbox, outbox_path
from bittern.gateway.status import gateway_status
from bittern.plans import make_plan
from bittern.settings import load_settings
from tools.harness import assert_same_windows, free_endpoint


class Field:
    def __init__(self, folder):
        self.cards, self.gateway_data, self.base_data = (folder / n for n in ("cards", "g", "b"))
        self.cards.mkdir()
        self.endpoint = free_endpoint()

    def settings(self, **changes):
        usual = {"data": str(self.gateway_data), "watch": str(self.cards), "base": self.endpoint}
        return load_settings(None, usual | {"encoder": "logmel", "once": True} | changes)

    @contextmanager
    def base(self, **changes):
        settings = self.settings(data=str(self.base_data), listen=self.endpoint, **changes)
        stop, listening = threading.Event(), threading.Event()
        thread = threading.Thread(target=run_base, args=(settings, stop, listening.set))
        thread.start()
        try:
            assert listening.wait(30)
            yield
        finally:
            stop.set()
            thread.join()

    def run(self, **changes):
        settings = self.settings(**changes)
        assert run_gateway(settings, lambda: make_plan(settings))

    def stored(self):
        with Store(self.base_data) as store:
            return list(store.read())

    def outbox(self):
        return Outbox(outbox_path(self.gateway_data))

    def status(self):
        with self.outbox() as outbox:
            return gateway_status(outbox, 0)

    def windows_made(self):
        with self.outbox() as outbox:
            return outbox.value("SELECT sum(windows) FROM tickets")

    def assert_as_embedded(self, paths=None, **options):
        expected = bittern.embed_files(
            bittern.load_encoder("logmel"), paths or self.cards, **options
        )
        assert_same_windows(self.stored(), expected)
