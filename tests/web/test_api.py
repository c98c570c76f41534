import io
import re
import time
import zipfile

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from scipy.spatial.distance import pdist

from bittern.analysis.companion.results import POINT
from bittern.base.deployments import set_deployments
from bittern.base.placement import Deployment
from bittern.base.store import Store
from bittern.link.messages import Health, SourceHealth
from bittern.records import GapReason, Recording
from bittern.settings import Settings
from bittern.web import downloads
from bittern.web.app import make_app
from bittern.web.coverage import coverage
from bittern.web.server import open_station
from bittern.web.viewpoint import flattened
from tests.rigs import ROOT
from tests.web.stations import HOSTILE
from tools.filling import send, send_windows
from tools.planted import FIRST_UTC, HOP, Field

API = "/api/v1"
READS = (
    *("overview", "fleet", "coverage", "clusters", "clusters/1", "map", "events", "new-sounds"),
    *("runs", "labels", "search", "detectors", "detectors/1", "exports/events/check"),
)
KEYS = "space aru since until days event window count colour limit cluster after id label order"


def label(client, name, **more):
    return client.post(f"{API}/labellings", json={"label": name, **more})


def events_of(client, cluster):
    return client.get(f"{API}/events?cluster={cluster}&limit=1000").json["sounds"]


def test_an_empty_station_answers_every_route(tmp_path):
    Store(tmp_path, create=True).close()
    client = make_app(open_station(Settings(data=tmp_path))).test_client()
    for path in READS:
        reply = client.get(f"{API}/{path}")
        assert reply.status_code == 200 or "no windows yet" in reply.json["error"]
    assert client.get("/health").status_code == 503  # nothing is receiving


def test_every_route_is_documented(client):
    manual = (ROOT / "docs" / "api.md").read_text()
    for rule in client.application.url_map.iter_rules():
        if rule.rule.startswith(API):
            path = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule.removeprefix(API))
            for method in rule.methods - {"HEAD", "OPTIONS"}:
                assert f"`{method} {path}`" in manual


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(READS),
    st.dictionaries(
        st.sampled_from(KEYS.split()),
        st.text(max_size=8)
        | st.integers().map(str)
        | st.sampled_from(["1", "0001-01-01", "9999-12-31", "²"]),
        max_size=2,
    ),
)
def test_no_query_breaks_the_server(client, path, query):
    reply = client.get(f"{API}/{path}", query_string=query)
    assert reply.status_code == 200 or (reply.status_code in (400, 404) and reply.json["error"])


def test_coverage_has_one_row_for_the_hour_in_which_a_recorder_moved(tmp_path):
    with Store(tmp_path, create=True) as store:
        field = Field(dimensions=8, arus=1, windows_per_file=100, file_every=1800)
        field.record(store, 200)
        moved = FIRST_UTC + 900
        sites = (
            Deployment("ARU0", "North", end_utc=moved),
            Deployment("ARU0", "South", start_utc=moved),
        )
        set_deployments(store, list(sites))
        (hour,) = coverage(store, field.space)["hours"]
    assert hour.seconds == {"analysed": 505, "no audio": 3095}


def test_coverage_tells_silence_from_downtime_and_follows_new_windows(planted, client):
    station, field = planted

    def hours():
        found = client.get(f"{API}/coverage").json["hours"]
        return {(h["hour"] - FIRST_UTC) // 3600: h for h in found if h["aru"] == "ARU0"}

    assert hours()[0]["active_windows"] > 0
    assert 12 not in hours()

    live = Recording(
        "a" * 16, "ARU0", 32_000, 1, 0, live=True, anchors=((0, FIRST_UTC + 12 * 3600),)
    )
    send(station.store, [live])
    down = ((1440 * HOP, 20 * 1440 * HOP, GapReason.SOURCE_DOWN),)
    for starts, more in (np.arange(10), {"gaps": down}), (np.arange(10, 20), {}):
        vectors = np.ones((10, 64))
        send_windows(
            station.store, field.space, live, HOP, starts * HOP, vectors, np.zeros(10), **more
        )
        quiet = hours()[12]
        assert (quiet["seconds"]["analysed"], quiet["active_windows"]) == (starts[-1] * 2.5 + 5, 0)
    assert hours()[13]["seconds"] == {"source down": 3600}


def test_spread_labels_stay_apart_from_heard_ones_and_can_be_undone(client):
    first, *rest = events_of(client, 2)
    assert label(client, "owl", cluster=2, heard=True).status_code == 400
    spread = label(client, "owl", cluster=2).json
    label(client, HOSTILE, events=[first["event"]], heard=True)
    counts = client.get(f"{API}/labels").json["labels"]
    assert counts["owl"] == {"heard": 0, "spread": len(rest) + 1, "negative": 0}
    assert set(client.get(f"{API}/map?colour=label").json["colour"]) == {
        *(None, "owl (spread)", f"{HOSTILE}, owl (spread)")
    }
    assert (
        "needs 2 sounds heard"
        in client.post(f"{API}/detectors", json={"label": "owl"}).json["error"]
    )
    assert client.delete(f"{API}/labellings/{spread['id']}").status_code == 200
    assert (events_of(client, 2)[0]["heard"], events_of(client, 2)[0]["spread"]) == (
        {HOSTILE: True},
        {},
    )
    assert set(client.get(f"{API}/map?colour=label").json["colour"]) == {None, HOSTILE}


def test_a_detector_finds_old_and_arriving_calls(planted, client):
    station, field = planted
    for cluster, present in (2, True), (1, False), (3, False):
        events = [sound["event"] for sound in events_of(client, cluster)[::12]]
        label(client, "owl", events=events, heard=True, present=present)
    made = client.post(f"{API}/detectors", json={"label": "owl"}).json
    assert made["nights"] == 4
    assert min(made["held_out"]["precision"], made["held_out"]["recall"]) >= 0.9
    field.record(station.store, 2000, types=3)
    while station.detectors.score(field.space, chunks=1):
        pass
    found = client.get(f"{API}/detectors/{made['id']}?count=1000").json
    slots = {(s["recording"], int(s["offset"] // 25)) for s in found["sounds"]}
    calls = {
        (key, slot) for key, kinds in field.truth.items() for slot in np.flatnonzero(kinds == 1)
    }
    assert found["progress"] == 1
    assert len(slots & calls) >= 0.9 * len(slots | calls)


def test_held_out_nights_expose_labels_that_mean_nothing(client):
    events = [sound["event"] for sound in events_of(client, 1)[::4]]
    label(client, "noise", events=events[::2], heard=True)
    label(client, "noise", events=events[1::2], heard=True, present=False)
    assert (
        client.post(f"{API}/detectors", json={"label": "noise"}).json["held_out"]["precision"]
        < 0.75
    )


def test_bad_and_large_bodies_are_refused(client):
    assert client.post(f"{API}/search", data=b"not audio").status_code == 400
    assert client.post(f"{API}/search", data=bytes(20_000_001)).status_code == 413
    assert label(client, "x" * 1_000_000).status_code == 413
    assert label(client, " ", cluster=1).status_code == 400
    assert client.post(f"{API}/labellings", data={"label": "owl"}).status_code == 415
    assert client.get(f"{API}/labels").json["labellings"] == []


def test_a_download_has_its_provenance_and_leaves_nothing(planted, client, monkeypatch):
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{API}/exports/events?cluster=1").data))
    assert archive.namelist() == ["bittern-events.csv", "bittern-events.csv.provenance.json"]
    assert not list((planted[0].store.data / "base" / "downloads").iterdir())
    monkeypatch.setattr(downloads, "MAX_BYTES", 1000)
    assert "filter it" in client.get(f"{API}/exports/npz").json["error"]


def test_metrics_parse_and_problems_are_told(planted, client):
    now, flat = time.time(), SourceHealth("pond", "flat", "check the microphone")
    send(
        planted[0].store,
        [Health(now, "logmel", "v", True, 5, 7, disk_full_utc=now + 9000, sources=(flat,))],
    )
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["bittern_aru_windows", HOSTILE] == 2000
    assert values["bittern_gateway_backlog_windows", "local"] == 7
    assert values["bittern_source_up", "local", "pond"] == 0
    kinds = {(p["kind"], p["subject"]) for p in client.get(f"{API}/fleet").json["problems"]}
    assert kinds >= {
        ("silent_gateway", "local"),
        ("dead_microphone", "local/pond"),
        ("filling_disk", "local"),
    }


def test_the_map_keeps_apart_clusters_that_differ_only_in_depth():
    points = np.zeros(3, POINT)
    points["cluster"], points["x"], points["z"] = (1, 2, 3), (0, 0, 10), (0, 10, 0)
    assert pdist(flattened(points, points)).min() > 9
    assert flattened(points[:0], points[:0]).shape == (0, 2)
