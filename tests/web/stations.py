"""A small planted station, and real Bittern processes on ports of their own."""

import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

from msgspec.structs import replace

from bittern.analysis.companion.events import read_new_windows
from bittern.base.store import Store
from bittern.settings import Settings
from bittern.web.server import open_station
from tools.filling import send
from tools.planted import Field

HOSTILE = "=SUM(1) <img src=x onerror=alert(1)> '; --/../é"


def planted_station(data, windows=4000):
    """Two ARUs over four nights, of which one has a hostile name. Each type is one cluster."""
    field = Field(dimensions=64, arus=2, windows_per_file=200)
    with Store(data, create=True) as store:
        field.record(store, windows, types=3)
        for number, key in enumerate(field.truth):
            recording = store.recording(key)
            anchors = ((0, recording.anchors[0][1] + number // 6 * 86_400),)
            aru = HOSTILE if recording.aru == "ARU1" else recording.aru
            send(store, [replace(recording, aru=aru, anchors=anchors, revision=1)])
    station = open_station(Settings(data=data))
    read_new_windows(station.store, station.results)
    # In place of a reclustering, which has its own tests and compiles for a long time.
    with station.results.transaction() as db:
        for kind in range(3):
            ids = [e.id for e in station.results.events(field.space) if field.type_of(e) == kind]
            cluster = kind + 1, field.space.id, json.dumps(ids[:4])
            db.execute("INSERT INTO clusters VALUES (?, ?, 1, NULL, ?)", cluster)
            db.executemany(
                "UPDATE events SET cluster = ?1, x = ?1, y = id, z = 0 WHERE id = ?2",
                [(kind + 1, event) for event in ids],
            )
    return station, field


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@contextmanager
def running(*words):
    process = subprocess.Popen([sys.executable, "-m", "bittern", *map(str, words)])
    try:
        yield process
    finally:
        process.terminate()
        process.wait(30)


def get(port, path, **headers):
    """The status and the body; status 0 if nothing listens yet."""
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return 0, ""


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found
