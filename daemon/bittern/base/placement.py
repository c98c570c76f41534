"""Where and when a recording was made, once its deployment is taken into account."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from bittern.link.messages import pack
from bittern.records import LAST_UTC, LOCAL_GATEWAY, Recording, TimeSource
from bittern.timeline import utc_at
from bittern.zones import parse_zone


@dataclass(frozen=True)
class Deployment:
    """One ARU at one site for a span of time."""

    recorder: str
    site: str = ""
    latitude: float | None = None
    longitude: float | None = None
    zone: str = ""
    clock_offset: float = 0.0  # seconds to add to the recorder's clock
    start_utc: float | None = None
    end_utc: float | None = None


def place(db: sqlite3.Connection, gateway: str, described: Recording) -> None:
    """Stores a recording's description with all that follows from it."""
    # Only the base knows for certain who sent it, so only the base can qualify the name.
    unique = described.serial or gateway == LOCAL_GATEWAY
    aru = described.aru if unique else f"{gateway}/{described.aru}"[:255]
    placed, deployment = _deployed(db, replace(described, aru=aru), described.aru)
    start, end = _span(placed)
    db.execute(
        """INSERT INTO recordings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, NULL)
        ON CONFLICT (id) DO UPDATE SET revision = ?3, description = ?4, aru = ?5, placed = ?6,
            site = ?7, zone = ?8, start_utc = ?9, end_utc = ?10""",
        (
            *(described.id, gateway, described.revision, pack(described)),
            *(aru, pack(placed), deployment.site, deployment.zone, start, end),
        ),
    )


def _deployed(db: sqlite3.Connection, named: Recording, short: str) -> tuple[Recording, Deployment]:
    rows = db.execute(
        """SELECT * FROM deployments WHERE recorder COLLATE NOCASE IN (?1, ?2)
        ORDER BY recorder COLLATE NOCASE = ?1 DESC, start_utc""",
        (named.aru, short),
    )
    for deployment in (Deployment(*row) for row in rows.fetchall()):
        placed = _corrected(named, deployment)
        if _overlaps(placed, deployment):
            return placed, deployment
    return named, Deployment(named.aru)


def _corrected(recording: Recording, deployment: Deployment) -> Recording:
    shift, source = deployment.clock_offset, recording.time_source
    if deployment.zone and recording.wall_clock is not None and recording.anchors:
        written = datetime.fromtimestamp(recording.wall_clock, UTC)
        start = written.replace(tzinfo=parse_zone(deployment.zone)).timestamp()
        shift += start - recording.anchors[0][1]
        source = TimeSource.NAME if source == TimeSource.ASSUMED_ZONE else source
    anchors = tuple(
        (frame, min(max(utc + shift, -LAST_UTC), LAST_UTC)) for frame, utc in recording.anchors
    )
    recording = replace(recording, anchors=anchors, time_source=source)
    if deployment.latitude is None:
        return recording
    return replace(recording, latitude=deployment.latitude, longitude=deployment.longitude)


def _overlaps(recording: Recording, deployment: Deployment) -> bool:
    start, end = _span(recording)
    if start is None:
        return deployment.start_utc is None and deployment.end_utc is None
    ends_before = (
        end is not None and deployment.start_utc is not None and end <= deployment.start_utc
    )
    return not ends_before and (deployment.end_utc is None or start < deployment.end_utc)


def _span(recording: Recording) -> tuple[float | None, float | None]:
    if not recording.anchors:
        return None, None
    start, end = utc_at(recording.anchors, recording.rate, [0, recording.frames / recording.rate])
    return float(start), float(end) if recording.frames else None
