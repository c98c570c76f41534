"""The checks to make before walking away from a gateway."""

import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import zmq

from bittern.errors import BitternError
from bittern.gateway.live.clock import WallClock
from bittern.gateway.live.meter import Meter
from bittern.gateway.live.pipes import SourceError, opened
from bittern.gateway.live.schedule import Schedule
from bittern.gateway.live.sources import Source, live_sources
from bittern.gateway.outbox import Outbox, gateway_folder, outbox_path
from bittern.gateway.status import gateway_status
from bittern.gateway.uplink import Link, link_from
from bittern.link.codecs import row_type
from bittern.link.messages import (
    VERSION,
    MalformedError,
    Receipt,
    Shipment,
    SourceHealth,
    pack,
    unpack,
)
from bittern.link.sockets import Context, client
from bittern.pipeline import Plan
from bittern.plans import make_plan
from bittern.process import is_running
from bittern.settings import Settings
from bittern.text import as_time
from bittern.timeline import DAY

BYTES_BESIDE_A_VECTOR = 90  # levels, activity and framing, in a live source's small parcels
LEAST_MARGIN = 1 / 0.7
LEAST_OFFLINE_DAYS = 14
UNDERVOLTAGE = 0x10001  # now, or since boot
REMEDIES = {
    "down": "check the cable, and the name or address",
    "flat": "check that the microphone is plugged in, powered and not muted in alsamixer",
    "clipping": "lower the gain",
}


@dataclass(frozen=True)
class Finding:
    check: str
    found: str
    fix: str = ""  # empty if all is well


def examine(settings: Settings, days: float) -> Iterator[Finding]:
    link, sources = link_from(settings), live_sources(settings)
    Schedule(settings.schedule, settings.zone, settings.latitude, settings.longitude)
    if not sources and not settings.watch:
        yield Finding("sources", "there are none", "set mic, stream or watch")
    for folder in settings.watch:
        yield Finding("folder", str(folder), "" if folder.is_dir() else "mount or create it")
    for health in _listen(settings, sources):
        level = "" if health.level_db is None else f"{health.level_db:.0f} dBFS"
        found = ", ".join(filter(None, [f"{health.name} is {health.state}", health.problem, level]))
        yield Finding("microphone", found, REMEDIES.get(health.state, ""))
    if sources:
        wrong = "" if WallClock.read().synchronised else "connect it to NTP or GPS before leaving"
        yield Finding("clock", f"{as_time(time.time())}, {'not ' * bool(wrong)}synchronised", wrong)
    yield from _power()
    yield _round_trip(link, min(settings.link_timeout, 20))
    try:
        plan = make_plan(settings)
    except BitternError as error:
        yield Finding("model", str(error), "run `bittern models prepare`")
        return
    arus = max(1, len(sources))
    yield _margin(plan, arus)
    yield from _capacity(settings, plan, arus, days)


def _listen(settings: Settings, sources: list[Source]) -> list[SourceHealth]:
    if outbox_path(settings.data).exists() and is_running(gateway_folder(settings.data)):
        with Outbox(outbox_path(settings.data)) as outbox:  # the daemon holds the cards
            health = gateway_status(outbox, time.time())["health"] or {}
        reported = {source["name"]: SourceHealth(**source) for source in health.get("sources", ())}
        absent = "the running gateway does not have it; restart that"
        return [reported.get(s.aru) or SourceHealth(s.aru, "down", absent) for s in sources]
    return [_sample(source) for source in sources if source.kind != "stdin"]


def _sample(source: Source) -> SourceHealth:
    meter = Meter()
    try:
        with opened(source, threading.Event()) as pipe:
            while meter.level_db is None:
                meter.add(pipe.read(), pipe.rate)
    except SourceError as error:
        return SourceHealth(source.aru, "down", str(error))
    return meter.health(source.aru)


def _power() -> Iterator[Finding]:
    if shutil.which("vcgencmd"):
        asked = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True)
        if asked.returncode:
            yield Finding("power", "the Pi's flags cannot be read", "join the group `video`")
        elif int(asked.stdout.partition("=")[2], 16) & UNDERVOLTAGE:
            yield Finding("power", "undervoltage since boot", "use a stronger supply or cable")
        else:
            yield Finding("power", "no undervoltage since boot")


def _round_trip(link: Link, timeout: float) -> Finding:
    if link.endpoint is None:
        if link.has_base:
            return Finding("base", "vectors wait for a USB stick")
        return Finding(
            "base", "none is set, so old vectors will be dropped", "set key, or base = 'usb'"
        )
    context: Context = zmq.Context()
    with context, client(context, zmq.DEALER, link.endpoint, link.credentials) as socket:
        socket.connect(link.endpoint)
        began, fix = time.monotonic(), "check the link, the key, and `bittern status` at the base"
        socket.send(pack(Shipment(VERSION, link.name, "0" * 16, secrets.token_hex(8), 1, 0, [])))
        if not socket.poll(round(timeout * 1000)):
            return Finding("base", f"no answer from {link.endpoint} in {timeout:.0f} s", fix)
        try:
            refusal = unpack(socket.recv(), Receipt).refusal
        except MalformedError as error:
            refusal = str(error)
    if refusal:
        return Finding("base", refusal, fix)
    return Finding("base", f"{link.endpoint} answered in {time.monotonic() - began:.2f} s")


def _margin(plan: Plan, arus: int) -> Finding:
    encoder = plan.encoder
    windows = np.random.default_rng(0).normal(0, 0.05, (4, encoder.space.window)).astype(np.float32)
    encoder.run(windows[:1])
    began = time.perf_counter()
    encoder.run(windows)
    per_second = encoder.workers * len(windows) / (time.perf_counter() - began)
    margin = per_second * plan.hop / encoder.space.rate / arus
    found = f"{encoder.manifest.title} ({encoder.variant}) runs at {margin:.1f} times real time"
    return Finding(
        "model", found, "" if margin >= LEAST_MARGIN else "raise hop, or use fewer sources"
    )


def _capacity(settings: Settings, plan: Plan, arus: int, days: float) -> Iterator[Finding]:
    """For recording round the clock; a schedule or `skip_quiet` needs less."""
    space = plan.encoder.space
    window = row_type(settings.codec, space.dimensions).itemsize + BYTES_BESIDE_A_VECTOR
    daily = arus * DAY * space.rate / plan.hop * window / 1e6
    existing = next(folder for folder in (settings.data, *settings.data.parents) if folder.exists())
    offline = max(0, shutil.disk_usage(existing).free / 1e6 - settings.reserve_mb) / daily
    needed = LEAST_OFFLINE_DAYS if link_from(settings).endpoint else days
    fix = "" if offline >= needed else "free some space, use a larger card, or raise hop"
    yield Finding("disk", f"holds {offline:.0f} days of unsent vectors", fix)
    found = (
        f"up to {daily:.0f} MB a day from {arus} ARU{'s' * (arus > 1)}, so "
        f"{daily * days / 1000:.1f} GB over the link and on the base in {days:g} days"
    )
    if settings.daily_mb and settings.daily_mb < daily:
        found += f"; daily_mb lets the most active {settings.daily_mb / daily:.0%} through"
    yield Finding("season", found)
