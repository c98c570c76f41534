"""Who recorded a file, when and where, weighed from every clue."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from bittern.audio.recorders import audiomoth
from bittern.audio.recorders.clues import Clue
from bittern.audio.recorders.headers import read_headers
from bittern.audio.recorders.names import read_name
from bittern.audio.recorders.patterns import read_pattern
from bittern.records import TimeSource
from bittern.text import printable

_MAX_NAME = 255
_PLAUSIBLE_YEARS = range(2001, 2100)  # clocks that were never set start in 1970, 1980 or 2000
# Ids that many units share: firmware faults, blanks and default prefixes.
_NO_ID = re.compile(
    rf"{audiomoth.SHARED_ID}|-\d+|[0\W_]*|swift(one)?|audiomoth|audio|rec(ording)?", re.IGNORECASE
)
_DATE_FOLDER = re.compile(
    r"(19|20)\d\d([-_. ]?(0[1-9]|1[0-2])([-_. ]?[0-3]\d([T_ -][-\d_:+Z]+)?)?)?"
    r"|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
)
_YEAR_THEN_MONTH_AND_DAY = re.compile(r"/(19|20)\d\d(/\d\d?){1,2}(?=/|\Z)")


@dataclass(frozen=True)
class Origin:
    aru: str
    serial: bool  # `aru` is a maker's serial, unique worldwide
    start: datetime | None
    written: str  # the recorder's clock at the start, to the second and without a zone
    wall_clock: float | None
    time_source: TimeSource
    latitude: float | None
    longitude: float | None
    recorder_id: str  # as parsed, even if it is of no use as a name


def describe(
    path: Path, *, zone: tzinfo | None = None, pattern: re.Pattern[str] | None = None
) -> Origin:
    """Damaged content is passed over. OSError is not, as a retry could give another answer."""
    path = Path(os.path.normpath(path.absolute()))
    own = read_pattern(pattern, path) if pattern else Clue()
    named = audiomoth.with_config(read_name(path), path)
    with path.open("rb") as file:
        leading, trailing = read_headers(file, named.start)
    headers = leading + trailing
    by_name = own if own.start else named

    ids = [clue for clue in (own, *headers, named) if clue.recorder_id]
    usable = [clue for clue in ids if clue is own or not _NO_ID.fullmatch(clue.recorder_id)]
    if not own.recorder_id:
        usable.sort(key=lambda clue: not clue.serial)
    recorder_id = _as_name(next((clue.recorder_id for clue in usable + ids), ""))

    start, source = _best_start(headers, by_name)
    wall_clock = None
    if start and not start.tzinfo:
        wall_clock = start.replace(tzinfo=UTC).timestamp()
        start = start.replace(tzinfo=zone or UTC)
        source = source if zone else TimeSource.ASSUMED_ZONE
    if start and start.year not in _PLAUSIBLE_YEARS:
        source = TimeSource.IMPLAUSIBLE

    # What follows the audio is copied last, so it gives `written` only if nothing else does.
    written = next((clue.start for clue in (*leading, by_name, *trailing) if clue.start), None)
    position = next((clue.position for clue in (*headers, named) if clue.position), (None, None))
    return Origin(
        aru=recorder_id if usable else _folder_name(path),
        serial=bool(usable) and usable[0].serial,
        start=start,
        written=f"{written:%Y-%m-%dT%H:%M:%S}" if written else "",
        wall_clock=wall_clock,
        time_source=source,
        latitude=position[0],
        longitude=position[1],
        recorder_id=recorder_id,
    )


def _best_start(headers: list[Clue], by_name: Clue) -> tuple[datetime | None, TimeSource]:
    """A time with a zone beats one without; then a header beats the name."""
    starts = [(clue.start, TimeSource.HEADER) for clue in headers if clue.start]
    if by_name.start:
        starts.append((by_name.start, TimeSource.NAME))
    if not starts:
        return None, TimeSource.UNKNOWN
    return min(
        starts, key=lambda found: (found[0].year not in _PLAUSIBLE_YEARS, not found[0].tzinfo)
    )


def _folder_name(path: Path) -> str:
    folders = _YEAR_THEN_MONTH_AND_DAY.sub("", path.parent.as_posix()).split("/")
    for name in reversed(folders):
        if name and name.lower() != "data" and not _DATE_FOLDER.fullmatch(name):
            return _as_name(name)
    return "unknown"


def _as_name(text: str) -> str:
    return printable(text)[:_MAX_NAME]
