"""To UTC, from a position in a recording or a time as people write it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import ArrayLike

from bittern.arrays import Doubles
from bittern.errors import BitternError

HOUR, DAY = 3600, 86_400


def utc_at(anchors: Sequence[Sequence[float]], rate: int, offsets: ArrayLike) -> Doubles:
    """UTC at offsets in seconds: linear between (frame, UTC) anchors, NaN if there are none."""
    seconds = np.asarray(offsets, np.float64)
    if not anchors:
        return np.full_like(seconds, np.nan)
    frames, utc = np.array(anchors, np.float64).T
    times: Doubles = seconds + np.interp(seconds, frames / rate, utc - frames / rate)
    return times


def offset_at(anchors: Sequence[Sequence[float]], rate: int, utc: float) -> float:
    if len(anchors) == 1:  # as every file has, and many times quicker
        return utc - anchors[0][1] + anchors[0][0] / rate
    frames, times = np.array(anchors, np.float64).T
    return utc - float(np.interp(utc, times, times - frames / rate))


def parse_time(text: str, zone: tzinfo = UTC, *, whole_day: bool = False) -> float:
    """A time with no zone is in `zone`. With `whole_day`, a bare date means the end of that day."""
    from dateutil import parser

    readings: set[datetime] = set()
    year_first = bool(re.match(r"\s*\d{4}", text))
    # Read with two sets of assumptions; it is clear only if they agree.
    for day_first, default in (False, (2000, 1, 1, 0)), (not year_first, (2004, 3, 2, 1)):
        try:
            moment = parser.parse(
                re.sub(r"(?:UTC|GMT)(?=[+-])", "", text),  # dateutil would flip the sign
                default=datetime(*default),  # noqa: DTZ001
                dayfirst=day_first,
                tzinfos=_named_zone,
            )
        except (ValueError, OverflowError):
            raise BitternError(f"{text!r} is not a date; write it as 2026-05-31 18:30") from None
        readings.add(moment)
    first, last = min(readings), max(readings)
    if first.date() != last.date() or not re.search(r"\d{4}", text):
        raise BitternError(f"{text!r} could be more than one date; write it as 2026-05-31 18:30")
    first += timedelta(days=whole_day and first != last)
    return (first if first.tzinfo else first.replace(tzinfo=zone)).timestamp()


def _named_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # such as BST, which is more than one zone
    return offset
