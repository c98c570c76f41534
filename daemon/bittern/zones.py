"""Time zones as people write them. `str` of one gives text that parses back."""

import re
from datetime import timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from bittern.errors import BitternError, did_you_mean

OFFSET = re.compile(r"(?:utc|gmt)?_*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")


@cache
def parse_zone(text: str) -> tzinfo:
    name = text.strip().replace(" ", "_").replace("\N{MINUS SIGN}", "-").casefold()
    if name in ("utc", "z"):
        return timezone(timedelta())
    if offset := OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    if name not in _zones():
        raise BitternError(f"no time zone {text!r}{did_you_mean(name, _zones().values())}")
    return ZoneInfo(_zones()[name])


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}
