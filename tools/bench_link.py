"""The link and the base: bytes for a window, intake from 100 gateways, and a long, lossy path.

    python -m tools.bench_link [size] [intake] [lossy]

Vectors are random, in Perch's 1,536 dimensions. `lossy` needs root, iproute2 and nftables.
"""

import collections
import fcntl
import itertools
import os
import secrets
import select
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import zmq
from msgspec.structs import replace

from bittern.gateway.outbox import Outbox, outbox_path
from bittern.link.codecs import encode_activity, encode_vectors
from bittern.link.keys import Keyring, read_credentials
from bittern.link.messages import VERSION, Receipt, Shipment, Windows, pack, unpack
from bittern.link.sockets import client
from bittern.records import BANDS, Recording, Space
from tools import harness
from tools.proxy import Proxy

SPACE = Space("perch", "0" * 64, 32000, 160_000, "peak", 1536)
PARCEL = 32
VECTORS = encode_vectors(np.random.default_rng(0).normal(size=(PARCEL, 1536)).astype("f4"), "int8")
DELAY, LOSS_PERCENT, SECONDS = 0.3, 5, 120


def hour_of_items():
    recording = Recording(secrets.token_hex(16), "S4A03895", 48000, 1, 3600 * 48000, 700_000_000)
    yield replace(
        recording, anchors=((0, time.time()),), path="/media/card/Data/S4A03895_20260501_040000.wav"
    )
    for first in range(0, 1440, PARCEL):
        yield Windows(
            *(SPACE.id, recording.id, 80_000, "onnx-int8", 0, recording.revision),
            starts=tuple(range(first * 80_000, (first + PARCEL) * 80_000, 80_000)),
            vectors=VECTORS,
            activity=encode_activity(np.zeros(PARCEL)),
            levels=bytes(BANDS * PARCEL),
        )


def fill_outbox(data, hours):
    with Outbox(outbox_path(data)) as outbox, outbox.transaction():
        outbox.describe(SPACE)
        for item in itertools.chain(*(hour_of_items() for _ in range(hours))):
            outbox.describe(item) if isinstance(item, Recording) else outbox.add_windows(
                item, live=False
            )
        return outbox.backlog()


def enrolled(root, name):
    Keyring(root / "base", "gateways").enrol(name, root / name)
    return root / name


def gateway_command(root, endpoint, key):
    (root / "none").mkdir(exist_ok=True)
    options = "--watch", root / "none", "--encoder", "logmel", "--once", "--data", root / "gateway"
    return [*harness.BITTERN, "gateway", "--base", endpoint, "--key", key, *options]


def size(root):
    """Counted outside the gateway, with CURVE's overhead and the receipts."""
    backlog, key, port = (
        fill_outbox(root / "gateway", 2),
        enrolled(root, "ridge"),
        harness.free_port(),
    )
    listen = "--listen", f"tcp://127.0.0.1:{port}", "--no-analyse", "--data", root / "base"
    with harness.daemon("base", *listen).said("listening"), Proxy(port) as proxy:
        harness.measured(gateway_command(root, proxy.endpoint, key))
    print(f"{proxy.relayed / backlog.windows:.0f} bytes for a window, both ways, above TCP")


def intake(root, gateways=100, stage=100_000):
    keys = [read_credentials(enrolled(root, f"g{number}")) for number in range(gateways)]
    endpoint = harness.free_endpoint()
    with ExitStack() as stack:
        stack.enter_context(
            harness.daemon("base", "--listen", endpoint, "--no-analyse", "--data", root / "base")
        )
        context, poller, senders = stack.enter_context(zmq.Context()), zmq.Poller(), {}
        for key in keys:
            socket = stack.enter_context(client(context, zmq.DEALER, endpoint, key))
            socket.connect(endpoint)
            poller.register(socket, zmq.POLLIN)
            senders[socket] = (
                key.name,
                itertools.chain([SPACE], itertools.chain.from_iterable(iter(hour_of_items, None))),
            )

        def send(socket):
            name, items = senders[socket]
            item = next(items)
            parcels = [(len(getattr(item, "starts", ())), pack(item))]  # numbered by its size
            socket.send(pack(Shipment(VERSION, name, "0" * 16, "0" * 16, 1, 0, parcels)))

        for socket in [*senders] * 2:
            send(socket)
        stored, marks = 0, []
        while len(marks) < 12:
            ready = poller.poll(60_000)
            assert ready, "the base has stopped answering"
            for socket, _ in ready:
                stored += sum(unpack(socket.recv(), Receipt).stored)
                send(socket)
            if stored > len(marks) * stage:
                marks.append((stored, time.monotonic()))
    assert harness.stored_count(root / "base") >= stored
    for (before, began), (after, ended) in (marks[1:3], marks[10:12]):
        print(f"{(after - before) / (ended - began):.0f} windows/s with {before} stored")


@contextmanager
def long_lossy_path():
    """Two namespaces of our own, joined by TUN devices whose packets we hold back."""
    names, devices, done = [f"bittern{os.getpid()}{side}" for side in "ab"], [], threading.Event()

    def relay():
        held = collections.deque()
        while not done.is_set():
            for device in select.select(
                devices, [], [], max(0, held[0][0] - time.monotonic()) if held else 0.1
            )[0]:
                held.append(
                    (time.monotonic() + DELAY, sum(devices) - device, os.read(device, 2048))
                )
            while held and held[0][0] <= time.monotonic():
                os.write(*held.popleft()[1:])

    with ExitStack() as stack:
        for number, name in enumerate(names, 1):
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
            devices.append(os.open("/dev/net/tun", os.O_RDWR))
            stack.callback(os.close, devices[-1])
            fcntl.ioctl(
                devices[-1], 0x400454CA, struct.pack("16sH", name.encode(), 0x1001)
            )  # TUNSETIFF
            drop = "add table ip t; add chain ip t c { type filter hook input priority 0; }; "
            drop += f"add rule ip t c numgen random mod 100 < {LOSS_PERCENT} drop"
            for command in (
                f"ip link set {name} netns {name}".split(),
                f"ip -n {name} address add 192.0.2.{number}/24 dev {name}".split(),
                f"ip -n {name} link set {name} up".split(),
                ["ip", "netns", "exec", name, "nft", drop],
            ):
                subprocess.run(command, check=True)
        thread = threading.Thread(target=relay)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield [["ip", "netns", "exec", name] for name in names]


SINK = """
import socket, time
peer, total = socket.create_server(("192.0.2.2", 5000)).accept()[0], 0
while data := peer.recv(1 << 20):
    print(total := total + len(data), flush=True)
"""
FLOOD = """
import socket
peer = socket.create_connection(("192.0.2.2", 5000))
for _ in range(100_000):
    peer.sendall(bytes(1 << 16))
"""


def lossy(root):
    """Both run at once over a path with no bottleneck, so neither takes from the other."""
    backlog, key, endpoint = (
        fill_outbox(root / "gateway", 200),
        enrolled(root, "ridge"),
        "tcp://192.0.2.2:5577",
    )
    with long_lossy_path() as (field, station), ExitStack() as stack:

        def start(*command):
            return stack.enter_context(harness.Process(command))

        sink = start(*station, sys.executable, "-c", SINK)
        start(
            *station,
            *harness.BITTERN,
            "base",
            "--listen",
            endpoint,
            "--no-analyse",
            "--data",
            root / "base",
        ).said("listening")
        start(*field, sys.executable, "-c", FLOOD)
        start(*field, *gateway_command(root, endpoint, key))
        totals = []
        for pause in (20, SECONDS):  # past the handshakes and slow start
            time.sleep(pause)
            vectors = harness.stored_count(root / "base") * backlog.bytes / backlog.windows
            totals.append((int(sink.log.split()[-1]), vectors))
        assert totals[1][1] < backlog.bytes, "the backlog ran out"
    plain, ours = np.diff(totals, axis=0)[0] / SECONDS / 1000
    control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    print(f"{ours:.1f} kB/s, {ours / plain:.0%} of plain TCP's {plain:.1f} ({control})")


if __name__ == "__main__":
    benchmarks = {f.__name__: f for f in (size, intake, lossy)}
    print(harness.cpu_name())
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
