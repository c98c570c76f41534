"""`bittern status`"""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

from bittern.cli.flags import add_json
from bittern.errors import BitternError
from bittern.text import as_duration, as_line, as_table, as_time

SETTINGS = ("data",)
MOST_LINES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from bittern.analysis.companion.results import summary, summary_lines
    from bittern.base.status import base_status
    from bittern.base.store import Store, store_path
    from bittern.gateway.outbox import Outbox, outbox_path
    from bittern.gateway.status import gateway_status

    data, now = args.settings.data, time.time()
    report: dict[str, Any] = {}
    lines: list[str] = []
    if outbox_path(data).exists():
        with Outbox(outbox_path(data)) as outbox:
            report["gateway"] = gateway_status(outbox, now)
        lines += _gateway_lines(report["gateway"])
    if store_path(data).exists():
        with Store(data) as store:
            report["base"] = base_status(store, now)
        report["analysis"] = summary(data)
        lines += [*_base_lines(report["base"], now), *summary_lines(report["analysis"])]
    if not report:
        raise BitternError(f"no gateway or base has run in {data}; check --data")
    print(json.dumps(report) if args.json else as_line("\n".join(lines).rstrip()))
    return 0


def _gateway_lines(gateway: dict[str, Any]) -> Iterator[str]:
    yield f"Gateway {gateway['name'] or ''}: {'running' if gateway['running'] else 'not running'}"
    yield from (f"  PROBLEM: {problem}" for problem in gateway["problems"])
    backlog = gateway["backlog"]
    yield f"  backlog: {backlog['windows']} windows ({backlog['bytes'] / 1e6:.1f} MB)"
    yield f"  sent today: {gateway['bytes_today'] / 1e6:.2f} MB"
    if gateway["health"]:
        yield from _health_lines(gateway["health"])
    if gateway["scanned"] and not gateway["running"]:
        yield f"  folders, as last seen at {as_time(gateway['scanned'])}:"
    cards = sorted(gateway["cards"], key=lambda card: card["safe"])
    yield from _some([f"  {card['folder']}: {_card_state(card)}" for card in cards])
    yield from _some(
        [f"  set aside {each['path']}: {each['reason']}" for each in gateway["refused"]]
    )
    yield ""


def _card_state(card: dict[str, Any]) -> str:
    if not card["safe"]:
        return f"{card['waiting']} files to embed, {card['unsent']} not yet at the base"
    but = f", but {card['refused']} more were set aside" if card["refused"] else ""
    return f"the vectors of all {card['files'] - card['refused']} files are safely at the base{but}"


def _health_lines(health: dict[str, Any]) -> Iterator[str]:
    baseline = ", not a learned model" if health["encoder"] == "logmel" else ""
    yield f"  encoder: {health['encoder']} ({health['variant']}{baseline})"
    full = health["disk_full_utc"]
    outlook = f"full by {as_time(full)[:10]} at this rate" if full else "not seen to be filling"
    yield f"  disk: {health['free_bytes'] / 1e9:.1f} GB free, {outlook}"
    yield f"  live audio retained: {health['audio_days']:.1f} days"
    if health["celsius"] is not None:
        yield f"  temperature: {health['celsius']:.0f} °C"
    for source in health["sources"]:
        level = "" if source["level_db"] is None else f", {source['level_db']:.0f} dBFS"
        behind = (
            f", {as_duration(source['behind_seconds'])} behind"
            if source["behind_seconds"] > 5
            else ""
        )
        yield f"  {source['name']}: {source['state']}{level}{behind}"


def _base_lines(base: dict[str, Any], now: float) -> Iterator[str]:
    yield f"Base: {'running' if base['running'] else 'not running'}"
    for gateway in base["gateways"]:
        backlog = gateway["health"]["backlog_windows"] if gateway["health"] else "unknown"
        age = as_duration(max(0, now - gateway["last_contact"]))
        yield f"  gateway {gateway['name']}: heard {age} ago, backlog {backlog}"
        yield from (f"    PROBLEM: {problem}" for problem in gateway["problems"])
    yield from (f"  gateway {name}: enrolled, but never heard from" for name in base["never_heard"])
    for space in base["spaces"]:
        yield f"  space {space['id']} ({space['encoder']}): {space['windows']} windows"
    if base["clips_pending"]:
        yield f"  clips requested and not yet received: {base['clips_pending']}"
    if base["arus"]:
        rows = [["ARU", "recordings", "windows", "first recorded"]]
        for aru in base["arus"]:
            first = "unknown" if aru["first"] is None else as_time(aru["first"])
            rows.append([aru["aru"], aru["recordings"], aru["windows"], first])
        yield from _some([f"  {line}" for line in as_table(rows).splitlines()])
    yield ""


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], f"  ...and {more} more; --json lists all"] if more > 0 else lines
