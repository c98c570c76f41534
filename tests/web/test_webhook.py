import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bittern.analysis.companion.labelled import label_events
from bittern.base.labels import add_labels
from bittern.process import only_instance
from bittern.web.webhook import RETRY_SECONDS, Webhook


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages += [body] * (self.server.status == 200)
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def inbox(planted):
    running = only_instance(planted[0].store.path.parent, "base")
    with running, HTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.messages, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_a_problem_is_told_once_despite_failures_and_restarts(planted, inbox, caplog):
    station, now = planted[0], time.time()
    inbox.status = 500
    assert Webhook(station, inbox.url).round(now) == RETRY_SECONDS
    assert "secret" not in caplog.text
    inbox.status = 200
    for _ in range(2):
        Webhook(station, inbox.url).round(now)
    with station.store.transaction() as db:
        db.execute("UPDATE gateways SET last_contact = ?", (now,))
    Webhook(station, inbox.url).round(now)
    told = [(m["kind"], m["subject"], m["resolved"]) for m in inbox.messages]
    assert told == [("silent_gateway", "local", False), ("silent_gateway", "local", True)]


def test_only_arriving_detections_are_news(planted, inbox):
    (station, field), name = planted, "<!channel> owl"
    for cluster in 1, 2:
        events = station.results.events(field.space, cluster=cluster, limit=5)
        labels = label_events(station.store, events, name, present=cluster == 2)
        add_labels(station.store, labels, 0, heard=True, source="test")
    station.detectors.train(field.space, name, 0)
    webhook, counts = Webhook(station, inbox.url), []
    for now, arriving in (0, 0), (10, 400), (20, 400), (400, 0), (800, 0):
        if arriving:
            field.record(station.store, arriving, types=3)
        station.detectors.score(field.space)
        webhook.round(now)
        counts.append(len(inbox.messages))
    assert counts == [0, 1, 1, 2, 2]
    assert inbox.messages[0]["subject"] == name
    assert "<" not in inbox.messages[0]["text"]
    assert min(sound["window"] for sound in inbox.messages[1]["sounds"]) > 4400
