import json
import socket
from base64 import b64encode

import pytest
from werkzeug.test import Client
from werkzeug.wrappers import Response

from bittern.cli.dashboard import child_for
from bittern.errors import BitternError
from bittern.serving import open_door
from bittern.settings import Settings
from tests.rigs import shared
from tools.harness import daemon, free_port, get, stored_count, wait_until

PASSWORD = "correct hörse battery"
LOGIN = {"Authorization": f"Basic {b64encode(f'anyone:{PASSWORD}'.encode()).decode()}"}


@pytest.fixture
def password_file(tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    return tmp_path / "password"


def status(door, path="/api", **headers):
    return Client(door.guard(Response("in"))).get(path, headers=headers).status_code


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8577", "Origin": "http://[::1]:8577"}, 200),
        ({"Host": "rebound.example:8577"}, 421),
        ({"Host": "localhost.example"}, 421),
        ({"Host": "[broken"}, 421),
        ({"Host": "localhost:8577", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:8577", "Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "path": "/"}, 200),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe", "path": "/"}, 403),
    ],
)
def test_other_sites_are_kept_out(headers, expected):
    assert status(open_door("8577", None), **headers) == expected


def test_any_other_address_needs_a_login(password_file):
    for address, names in ("0.0.0.0:8577", ()), ("[::]:8577", ()), ("8577", ["proxy.example"]):
        with pytest.raises(BitternError, match="--password-file"):
            open_door(address, None, names)
    door = open_door("0.0.0.0:8577", password_file, ["Station.example"])
    assert status(door, Host="station.example") == 401
    assert status(door, Host="station.example", Authorization="Basic é") == 401
    assert status(door, Host="station.example", **LOGIN) == 200
    assert status(door, Host="192.0.2.7:8577", **LOGIN) == 200
    assert status(door, Host="rebound.example", **LOGIN) == 421
    password_file.write_text("short")
    with pytest.raises(BitternError, match="at least 12"):
        open_door("8577", password_file)


def test_a_base_starts_no_dashboard_unasked_and_refuses_mistakes():
    assert child_for(Settings(no_analyse=True)) is None
    assert child_for(Settings(http="off")) is None
    for wrong in {"http": "localhost"}, {"http": "http://localhost:80"}, {"webhook": "file:///x"}:
        with pytest.raises(BitternError):
            child_for(Settings(**wrong))


def test_a_taken_port_stops_nothing_and_both_daemons_give_metrics(tmp_path, password_file):
    link, metrics = f"ipc://{tmp_path}/s", free_port()
    taken = socket.create_server(("127.0.0.1", 0))
    port = taken.getsockname()[1]
    base = "--listen", link, "--http", port, "--password-file", password_file
    gateway = "--watch", shared("corpus/recordings/songmeter_day"), "--encoder", "logmel"
    gateway += "--settle", 0
    with (
        daemon("base", "--no-analyse", "--data", tmp_path, *base),
        daemon("gateway", *gateway, "--base", link, "--data", tmp_path, "--metrics", metrics),
    ):
        wait_until(lambda: get(metrics, "/health")[0] == 200)
        assert "bittern_gateway_backlog_windows{" in get(metrics, "/metrics")[1]
        assert get(metrics, "/metrics", Host="rebound.example")[0] == 421
        wait_until(lambda: stored_count(tmp_path))
        taken.close()
        wait_until(lambda: get(port, "/health")[0] == 401)
        assert json.loads(get(port, "/health", **LOGIN)[1])["ok"]
        wait_until(
            lambda: 'bittern_aru_windows{aru="S4A03895"} 72.0' in get(port, "/metrics", **LOGIN)[1]
        )
    wait_until(lambda: get(port, "/health")[0] == get(metrics, "/health")[0] == 0, 5)
