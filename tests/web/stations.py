"""A small planted station."""

import json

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
