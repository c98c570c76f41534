"""The deployments table, in and out as CSV. Changing it moves what is already stored."""

import csv
import itertools
import logging
import math
import re
from dataclasses import astuple
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TextIO

from bittern.base.placement import Deployment, place
from bittern.base.store import Store
from bittern.errors import BitternError
from bittern.link.messages import unpack
from bittern.records import Recording
from bittern.tables import Row, column_key, read_table
from bittern.text import as_cell
from bittern.timeline import parse_time
from bittern.zones import parse_zone

log = logging.getLogger(__name__)

COLUMNS = {
    "recorder": ("recorder", "aru", "aru id", "recorder id", "serial", "device", "device id"),
    "site": ("site", "site id", "site name", "location", "station"),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "long", "lng"),
    "zone": ("zone", "timezone", "tz", "utc offset"),
    "clock_offset": ("clock offset", "clock offset s", "clock offset seconds"),
    "start": (
        "start",
        "start date",
        "start datetime",
        "from",
        "deployed",
        "date deployed",
        "deployment date",
        "begin",
    ),
    "end": (
        "end",
        "end date",
        "end datetime",
        "to",
        "until",
        "retrieved",
        "date retrieved",
        "retrieval date",
        "pickup date",
    ),
    "start time": ("start time",),
    "end time": ("end time",),
}
LARGEST_OFFSET = 100 * 366 * 86400  # enough to mend a clock that was reset to 1970


def deployments(store: Store) -> list[Deployment]:
    return [Deployment(*row) for row in store.rows("SELECT * FROM deployments ORDER BY rowid")]


def set_deployments(store: Store, table: list[Deployment]) -> None:
    with store.transaction() as db:
        changed = {each.recorder.casefold() for each in {*table} ^ {*deployments(store)}}
        db.execute("DELETE FROM deployments")
        db.executemany(
            "INSERT INTO deployments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, table)
        )
        for aru in store.arus():
            if changed & recorder_names(aru):
                query = "SELECT gateway, description FROM recordings WHERE aru = ?"
                for gateway, packed in store.rows(query, aru):
                    place(db, gateway, unpack(packed, Recording))


def recorder_names(aru: str) -> set[str]:
    """What a table may call an ARU, folded: with its gateway's name, or without."""
    return {aru.casefold(), aru.partition("/")[2].casefold()}


def read_deployments(path: Path) -> list[Deployment]:
    table = read_table(path, [name for names in COLUMNS.values() for name in names])
    columns = {field: table.column(*names) for field, names in COLUMNS.items()}
    if columns["recorder"] is None:
        raise BitternError(f"{path} has no recorder column")
    known = {column_key(name) for names in COLUMNS.values() for name in names}
    for key, header in table.headers.items():
        # Other columns are the user's own, but one that is nearly ours must not be lost silently.
        for field in list(COLUMNS)[:8]:
            is_like = key.startswith(column_key(field)[:6]) or key.endswith(
                field.rpartition("_")[2]
            )
            if key not in known and columns[field] is None and is_like:
                raise BitternError(
                    f"{path}: name the column {header!r} either {field} or something unlike it"
                )
    if others := [header for key, header in table.headers.items() if key not in known]:
        log.warning("not using the columns %s; ours are %s", others, ", ".join(list(COLUMNS)[:8]))
    read = []
    for row in table.rows:
        try:
            read.append((_deployment({f: row.get(column) for f, column in columns.items()}), row))
        except BitternError as error:
            raise BitternError(f"{row.where}: {error}") from error
    _refuse_overlaps(read)
    return [deployment for deployment, _ in read]


def _deployment(cells: dict[str, str]) -> Deployment:
    if not cells["recorder"]:
        raise BitternError("the recorder is missing")
    zone = parse_zone(cells["zone"]) if cells["zone"] else None
    latitude, longitude = _number(cells, "latitude", 90), _number(cells, "longitude", 180)
    if (latitude is None) != (longitude is None):
        raise BitternError("give both latitude and longitude, or neither")
    began, ended = (f"{cells[side]} {cells[f'{side} time']}".strip() for side in ("start", "end"))
    start = parse_time(began, zone or UTC) if began else None
    end = parse_time(ended, zone or UTC, whole_day=True) if ended else None
    if start is not None and end is not None and end <= start:
        raise BitternError("it ends before it starts")
    offset = _number(cells, "clock_offset", LARGEST_OFFSET) or 0.0
    place_and_zone = cells["site"], latitude, longitude, str(zone) if zone else ""
    return Deployment(cells["recorder"], *place_and_zone, offset, start, end)


def _number(cells: dict[str, str], name: str, limit: float) -> float | None:
    text = cells[name].replace("\N{MINUS SIGN}", "-").removesuffix("°")
    if not text:
        return None
    if name == "clock_offset" and re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", text):
        raise BitternError(f"{name} {text!r} may be thousands or a fraction; write whole seconds")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        raise BitternError(f"{name} {text!r} is not a plain number") from None
    if not abs(number) <= limit:
        raise BitternError(f"{name} {text} is not between -{limit} and {limit}")
    return number


def _refuse_overlaps(read: list[tuple[Deployment, Row]]) -> None:
    def order(each: tuple[Deployment, Row]) -> tuple[str, float]:
        return each[0].recorder.casefold(), -math.inf if each[0].start_utc is None else each[
            0
        ].start_utc

    for first, second in itertools.pairwise(sorted(read, key=order)):
        end = math.inf if first[0].end_utc is None else first[0].end_utc
        if order(first)[0] == order(second)[0] and order(second)[1] < end:
            raise BitternError(
                f"{second[1].where}: {second[0].recorder} is still in another deployment "
                f"then ({first[1].where}). An end with no time of day includes that whole day, so "
                "give the time at which it was moved"
            )


def write_deployments(table: list[Deployment], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(list(COLUMNS)[:8])
    for each in table:
        zone = parse_zone(each.zone or "UTC")
        span = (_written(utc, zone) for utc in (each.start_utc, each.end_utc))
        position = each.latitude, each.longitude
        names = as_cell(each.recorder), as_cell(each.site)
        offset = f"{each.clock_offset:.4f}".removesuffix(".0000")
        writer.writerow([*names, *position, each.zone, offset, *span])


def _written(utc: float | None, zone: tzinfo) -> str:
    return "" if utc is None else datetime.fromtimestamp(utc, zone).isoformat(" ", "seconds")
