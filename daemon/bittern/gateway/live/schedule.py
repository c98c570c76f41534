"""When live sources listen: spans of local time, or around sunrise and sunset."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from bittern.errors import BitternError

CLOCK = re.compile(r"(\d\d?)(?:[:.h](\d\d))?(?::00)?(am|pm)?")
SUN = re.compile(r"(sunrise|sunset)(?:([+-])(?=\d)(?:(\d\d?(?:\.\d+)?)h)?(?:(\d{1,3})m(?:in)?)?)?")
HORIZON = -0.833  # degrees, with refraction


@dataclass(frozen=True)
class Moment:
    event: str  # sunrise, sunset, or empty for the local midnight
    after: timedelta


def _moment(text: str) -> Moment:
    if (clock := CLOCK.fullmatch(text)) and int(clock[2] or 0) < 60:
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
        after = timedelta(hours=hour, minutes=int(clock[2] or 0))
        if after <= timedelta(days=1) and int(clock[1]) <= (12 if clock[3] else 24):
            return Moment("", after)
    if sun := SUN.fullmatch(text):
        after = timedelta(hours=float(sun[3] or 0), minutes=int(sun[4] or 0))
        return Moment(sun[1], -after if sun[2] == "-" else after)
    raise ValueError(text)


class Schedule:
    def __init__(
        self,
        spans: Sequence[str],
        zone: tzinfo | None,
        latitude: float | None,
        longitude: float | None,
    ) -> None:
        self._spans = [_span(text) for text in spans]
        events = {moment.event for span in self._spans for moment in span}
        if events - {""} and (latitude is None or longitude is None):
            raise BitternError("a schedule by the sun needs --latitude and --longitude")
        if "" in events and zone is None:
            raise BitternError("a schedule by the clock needs --timezone")
        self._zone, self._position = zone, (latitude or 0.0, longitude or 0.0)
        self._day: date | None = None
        self._today: list[tuple[float, float]] = []

    def is_on(self, utc: float) -> bool:
        day = datetime.fromtimestamp(utc, UTC).date()
        if day != self._day:
            days = [day + timedelta(days=n) for n in range(-2, 2)]
            self._today = [self._on(span, each) for span in self._spans for each in days]
            self._day = day
        return not self._spans or any(start <= utc < stop for start, stop in self._today)

    def _on(self, span: tuple[Moment, Moment], day: date) -> tuple[float, float]:
        first, last = span
        overnight = _is_overnight(first, last)
        return self._utc(first, day), self._utc(last, day + timedelta(days=overnight))

    def _utc(self, moment: Moment, day: date) -> float:
        if not moment.event:
            return (datetime.combine(day, time(), self._zone) + moment.after).timestamp()
        from astral import Observer, sun

        observer = Observer(*self._position)
        solar_time = timezone(timedelta(hours=round(self._position[1] / 15)))
        noon = datetime.combine(day, time(12), self._zone or solar_time)
        noon = sun.noon(observer, noon.astimezone(solar_time).date(), solar_time)
        rising = moment.event == "sunrise"
        try:
            when = (sun.sunrise if rising else sun.sunset)(observer, noon.date(), solar_time)
        except ValueError:  # the polar day lasts from midnight to midnight, and the night likewise
            half = timedelta(hours=12 * (sun.elevation(observer, noon, False) > HORIZON))
            when = noon - half if rising else noon + half
        return (when + moment.after).timestamp()


def _is_overnight(first: Moment, last: Moment) -> bool:
    """Decided without the date, or a late sunrise would turn sunrise..07:00 into a whole day."""
    if first.event == last.event:
        return last.after <= first.after

    def is_morning(moment: Moment) -> bool:
        return moment.event == "sunrise" or (
            not moment.event and moment.after < timedelta(hours=12)
        )

    return is_morning(last) and not is_morning(first)


def _span(text: str) -> tuple[Moment, Moment]:
    compact = "".join(text.lower().split())
    for join in re.finditer(r"\.\.|to|[-\N{EN DASH}]", compact):
        with suppress(ValueError):
            return _moment(compact[: join.start()]), _moment(compact[join.end() :])
    raise BitternError(f"the schedule {text!r} is not like 04:30..09:00 or sunset-1h..sunrise+30m")
