import getpass
import random
import stat
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgpack
import numpy as np
import zmq
from msgspec.structs import replace

from bittern.base.store import Store
from bittern.link.keys import Keyring, read_credentials
from bittern.link.messages import MAX_MESSAGE_BYTES, Receipt, pack, unpack
from bittern.link.publisher import Publisher
from bittern.link.sockets import client
from tests.link.parcels import HEALTH, RECORDING, SPACE, shipment, windows
from tests.rigs import program, root
from tools import harness


def enrol(data, name, role="gateways"):
    Keyring(data, role).enrol(name, data / f"{name}.key")
    return read_credentials(data / f"{name}.key")


@contextmanager
def connected(endpoint, credentials, kind=zmq.DEALER):
    with zmq.Context() as context, client(context, kind, endpoint, credentials) as socket:
        socket.sndtimeo = 1000
        socket.connect(endpoint)
        yield socket


def ask(socket, message, timeout=10_000):
    socket.send(message if isinstance(message, bytes) else pack(message))
    return unpack(socket.recv(), Receipt) if socket.poll(timeout) else None


def good(name, start=0):
    return shipment(SPACE, RECORDING, windows([start]), gateway=name)


def test_strangers_store_nothing_and_the_base_keeps_serving(apart):
    ridge, marsh = enrol(apart.base_data, "ridge"), enrol(apart.base_data, "marsh")
    public, secret = (key.decode() for key in zmq.curve_keypair())
    with apart.base(), connected(apart.endpoint, ridge) as known:
        for stranger in (replace(ridge, public_key=public, secret_key=secret), None):
            with connected(apart.endpoint, stranger) as socket:
                assert ask(socket, good("ridge"), 500) is None
        with connected(apart.endpoint, marsh) as socket:
            assert "belongs to marsh" in ask(socket, good("ridge")).refusal
            assert ask(socket, shipment(HEALTH, gateway="marsh")).stored == (0,)
            harness.bittern("enrol", "marsh", "--revoke", "--data", apart.base_data)
            assert "revoked" in ask(socket, good("marsh")).refusal
        with connected(apart.endpoint, marsh) as socket:
            assert ask(socket, good("marsh"), 500) is None
        assert harness.stored_count(apart.base_data) == 0
        assert ask(known, good("ridge")).stored == (0, 1, 2)
    secrets = [apart.base_data / "ridge.key", *apart.base_data.glob("keys/*.json")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secrets} == {0o600}


def test_the_first_enrolment_shuts_out_keyless_gateways_without_a_restart(field):
    with connected(field.endpoint, None) as keyless:
        assert ask(keyless, good("local")).stored
        ridge = enrol(field.base_data, "ridge")
        time.sleep(1.5)
        with connected(field.endpoint, None) as again:
            assert ask(again, good("local"), 500) is None
    with connected(field.endpoint, ridge) as keyed:
        assert ask(keyed, shipment(HEALTH, gateway="ridge")).stored


def malformed(chance):
    """A message that is wrong in one way, in its envelope or in its one parcel."""
    item = msgpack.unpackb(pack(chance.choice([SPACE, RECORDING, windows([0, 5]), HEALTH])))
    envelope = msgpack.unpackb(pack(shipment(gateway="local")))
    wrong = chance.choice([[[]], {"a": 1}, msgpack.ExtType(1, b""), float("nan"), -(2**63)])
    match chance.randrange(7):
        case 0:
            return chance.randbytes(chance.randrange(200))
        case 1:
            whole = pack(good("local"))
            return whole[: chance.randrange(len(whole))]
        case 2:
            envelope[chance.choice(list(envelope))] = wrong
        case 3:
            envelope["parcels"] = [[1, msgpack.packb(item | {chance.choice(list(item)): wrong})]]
        case 4:
            envelope["parcels"] = [[1, msgpack.packb(item)[: -chance.randrange(1, 20)]]]
        case 5:
            whole, column = windows([0, 5]), chance.choice(["vectors", "levels", "activity"])
            cut = getattr(whole, column)[: chance.randrange(4)]
            envelope["parcels"] = [[1, pack(replace(whole, **{column: cut}))]]
        case 6:
            whole, bad = (
                windows([0, 5]),
                np.float32(chance.choice([np.nan, np.inf, 1e30])).tobytes(),
            )
            envelope["parcels"] = [[1, pack(replace(whole, vectors=bad + whole.vectors[4:]))]]
    return msgpack.packb(envelope)


def test_ten_thousand_malformed_messages_store_nothing(field):
    def contents():
        with Store(field.base_data) as store:
            tables = "spaces", "recordings", "tracks", "windows", "vectors", "gaps"
            return [store.rows(f"SELECT * FROM {t}") for t in tables], store.rows(
                "SELECT health FROM gateways"
            )

    chance = random.Random(0)
    with connected(field.endpoint, None) as socket:
        ask(socket, shipment(SPACE, RECORDING))
        before = contents()
        for _ in range(200):
            for _ in range(50):
                socket.send(malformed(chance))
            for _ in range(50):
                assert socket.poll(20_000)
                receipt = unpack(socket.recv(), Receipt)
                assert not receipt.stored
                assert receipt.refusal or receipt.rejected
        assert "version" in ask(socket, replace(good("local"), v=2)).refusal
        socket.send_multipart([pack(good("local"))] * 2)
        assert "one frame" in unpack(socket.recv(), Receipt).refusal
        assert ask(socket, bytes(MAX_MESSAGE_BYTES + 1), 300) is None
    assert contents() == before
    with connected(field.endpoint, None) as socket:
        assert ask(socket, good("local")).stored == (0, 1, 2)


def test_two_machines_with_one_name_are_reported(field):
    with connected(field.endpoint, None) as socket:
        for session in "aba":
            assert "two machines" not in str(harness.status(field.base_data))
            ask(socket, replace(shipment(HEALTH), session=session * 16))
    assert "two machines" in str(harness.status(field.base_data))


def test_other_addresses_are_refused_without_keys(tmp_path):
    """Each is refused before any socket is opened."""
    options = "--data", tmp_path, "--watch", tmp_path, "--encoder", "logmel", "--once"
    for words in (
        ("base", "--listen", "tcp://*:5577", "--no-analyse", "--data", tmp_path),
        ("gateway", "--base", "tcp://base.invalid:5577", *options),
        ("gateway", "--publish", "tcp://0.0.0.0:5578", *options),
    ):
        assert "bittern enrol" in harness.bittern(*words, ok=False).stderr


def test_a_pub_socket_serves_only_subscribers_that_are_still_enrolled(tmp_path):
    def hears(socket):
        while socket.poll(0):
            socket.recv_multipart()
        return any(publisher.send("topic", b"") or socket.poll(50) for _ in range(30))

    keys = [enrol(tmp_path, name, "subscribers") for name in ("lab", "visitor")]
    endpoint = harness.free_endpoint()
    with ExitStack() as stack:
        publisher = stack.enter_context(Publisher(endpoint, tmp_path))
        everyone = [*keys, enrol(tmp_path, "ridge"), None]
        sockets = [stack.enter_context(connected(endpoint, key, zmq.SUB)) for key in everyone]
        for socket in sockets:
            socket.subscribe("")
        assert list(map(hears, sockets)) == [True, True, False, False]
        Keyring(tmp_path, "subscribers").revoke("visitor")
        time.sleep(0.2)
        assert list(map(hears, sockets[:2])) == [True, False]


def test_keys_are_enforced_through_an_ssh_tunnel_by_way_of_a_third_host(apart, tmp_path):
    root("run an SSH server")
    sshd, ssh_port, relay_port, near_port = (
        program("sshd"),
        *(harness.free_port() for _ in range(3)),
    )
    Path("/run/sshd").mkdir(exist_ok=True)
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{ssh_port}\nHostKey {tmp_path}/host\nPidFile none\n"
        f"StrictModes no\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "PasswordAuthentication no\nUsePAM yes\nForceCommand false\n"
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{ssh_port} {(tmp_path / 'host.pub').read_text()}")
    ssh = (
        "ssh",
        "-vN",
        "-F",
        "none",
        "-p",
        ssh_port,
        "-i",
        tmp_path / "user",
        "-o",
        f"UserKnownHostsFile={tmp_path}/known",
    )
    relay = f"{getpass.getuser()}@127.0.0.1"
    enrol(apart.base_data, "ridge")
    harness.write_recording(apart.cards / "a.wav", 20)
    near = f"tcp://127.0.0.1:{near_port}"
    with (
        apart.base(),
        harness.Process([sshd, "-De", "-f", tmp_path / "sshd_config"]).said("listening"),
        harness.Process([*ssh, "-R", f"{relay_port}:{apart.endpoint[6:]}", relay]).said(
            "forward success", 20
        ),
        harness.Process([*ssh, "-L", f"{near_port}:127.0.0.1:{relay_port}", relay]).said(
            "interactive session", 20
        ),
    ):
        with connected(near, None) as keyless:
            assert ask(keyless, good("ridge"), 1000) is None
        apart.run(base=near, key=str(apart.base_data / "ridge.key"))
    apart.assert_as_embedded()
