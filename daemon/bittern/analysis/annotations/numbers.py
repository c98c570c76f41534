"""Numbers as they are written in different countries."""

import math
import re
import unicodedata
from collections.abc import Iterable

from bittern.errors import BitternError

SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "min": 60.0}
HERTZ = {"hz": 1.0, "khz": 1e3}

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}"})
_NUMBER = re.compile(r"(?P<digits>[-+]?[\d.,:]*\d[.,]?(e[-+]?\d+)?)(?P<unit>[a-z]*)")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
}
_OTHER = {".": ",", ",": "."}
_LONGEST = 40


def looks_numeric(text: str) -> bool:
    return _match(text) is not None


class Numbers:
    """Reads one table's numbers. Whether `1,250` is over a thousand depends on the others."""

    def __init__(self, cells: Iterable[str]) -> None:
        found = (match["digits"] for match in map(_match, cells) if match)
        self._marks = {_decimal_mark(digits) for digits in found} - {""}

    def read(
        self, text: str, where: str, units: dict[str, float], scale: float = 1
    ) -> float | None:
        """None for an empty cell. `scale` is for the column's unit, if the cell has none."""
        if text.casefold() in _MISSING:
            return None
        match = _match(text)
        if match and (not match["unit"] or match["unit"] in units):
            *clock, last = match["digits"].split(":")
            mark = _decimal_mark(match["digits"]) or self._mark_for(last, text, where)
            value = _value(last, mark)
            if clock:
                value, scale = _on_the_clock(clock, value) if units is SECONDS else math.nan, 1
            if math.isfinite(value := value * units.get(match["unit"], scale)):
                return value
        wanted = "seconds, such as 75.5 or 1:15.5" if units is SECONDS else "hertz, such as 2500"
        raise BitternError(f"{where}: {text[:_LONGEST]!r} is not a number of {wanted}")

    def _mark_for(self, digits: str, text: str, where: str) -> str:
        if len(self._marks) == 1:
            return next(iter(self._marks))
        if "," in digits or ("." in digits and self._marks):
            raise BitternError(
                f"{where}: the mark in {text!r} could be for decimals or for thousands; "
                "write every number with a decimal point and no thousands separator"
            )
        return "."


def _match(text: str) -> re.Match[str] | None:
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text)
    plain = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s(?=[a-z]+\Z)", "", text.casefold())
    return _NUMBER.fullmatch(plain.replace("\N{MINUS SIGN}", "-"))


def _decimal_mark(digits: str) -> str:
    """The mark that this number proves its writer to use, if it proves one."""
    marks = re.findall(r"[.,]", digits)
    if not marks or (len(marks) == 1 and _GROUPED[marks[0]].fullmatch(digits)):
        return ""
    return str(marks[-1]) if marks.count(marks[-1]) == 1 else _OTHER[marks[-1]]


def _value(digits: str, mark: str) -> float:
    if _OTHER[mark] in digits and not _GROUPED[_OTHER[mark]].fullmatch(digits):
        return math.nan
    try:
        return float(digits.replace(_OTHER[mark], "").replace(mark, "."))
    except ValueError:
        return math.nan


def _on_the_clock(leading: list[str], seconds: float) -> float:
    if len(leading) > 2 or seconds >= 60 or not all(part.isdecimal() for part in leading):
        return math.nan
    return seconds + sum(int(part) * 60.0**n for n, part in enumerate(reversed(leading), 1))
