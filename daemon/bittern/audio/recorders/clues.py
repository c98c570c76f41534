"""What one header, name or sidecar says about a recording, and the notations they share."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

Position = tuple[float, float]

OFFSET = r"Z|[+-]\d{4}|[+-]\d\d?(?::\d\d)?"
_OFFSET_PARTS = re.compile(r"([+-])(\d\d?):?(\d\d)?")
_WIDEST_OFFSET = timedelta(hours=14)
_YEARS = range(1900, 2200)  # within what a recording's anchors can hold
_TIMESTAMP = re.compile(
    r"(?P<year>\d{4})-?(?P<month>\d\d)-?(?P<day>[ \d]\d)[T ]"
    r"(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)(?:\.(?P<fraction>\d+))?"
    rf" ?(?P<offset>{OFFSET})?"
)
_DEGREES = r"[+-]?\d{1,3}(?:\.\d+)?"
_POSITION = re.compile(
    rf"(?<![\w.])({_DEGREES})(?:[, ]*([NS]))?(?:[, _]+|(?=[+-]))({_DEGREES})(?:[, ]*([EW]))?"
)


@dataclass(frozen=True)
class Clue:
    recorder_id: str = ""
    serial: bool = False
    start: datetime | None = None  # naive if the recorder wrote no zone
    position: Position | None = None


def decode(data: bytes) -> str:
    return data.decode(errors="replace").strip("\0 \t\r\n")


def parse_offset(text: str) -> timezone | None:
    """`Z`, `+1000`, `-3:00` or `+1` as a zone; None if no place on Earth has it."""
    parts = _OFFSET_PARTS.fullmatch(text)
    if not parts:
        return UTC if text in ("", "Z") else None
    offset = timedelta(hours=int(parts[2]), minutes=int(parts[3] or 0))
    return timezone(-offset if parts[1] == "-" else offset) if offset <= _WIDEST_OFFSET else None


def matched_time(match: re.Match[str] | None) -> datetime | None:
    """The time in a match's named groups, if there is such a time."""
    fields = {name: text for name, text in match.groupdict().items() if text} if match else {}
    if "year" not in fields:
        return None
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    month, day, hour, minute, second = (
        int(fields.get(name, 0)) for name in ("month", "day", "hour", "minute", "second")
    )
    microsecond = int(fields.get("fraction", "")[:6].ljust(6, "0"))
    zone = parse_offset(fields["offset"].removeprefix("UTC")) if "offset" in fields else None
    try:
        time = datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
    return time if year in _YEARS else None


def parse_timestamp(text: str) -> datetime | None:
    """ISO 8601 as recorders write it, which `fromisoformat` does not always accept."""
    return matched_time(_TIMESTAMP.match(text))


def parse_position(text: str) -> Position | None:
    match = _POSITION.search(text)
    if not match:
        return None
    latitude = -abs(float(match[1])) if match[2] == "S" else float(match[1])
    longitude = -abs(float(match[3])) if match[4] == "W" else float(match[3])
    if abs(latitude) > 90 or abs(longitude) > 180 or latitude == longitude == 0:  # 0, 0 is no fix
        return None
    return latitude, longitude
