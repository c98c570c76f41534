"""The user's own naming scheme, such as `{aru}-%Y%m%d-%H%M%S`."""

import re
from pathlib import PurePath

from bittern.audio.recorders.clues import OFFSET, Clue, matched_time
from bittern.errors import BitternError

_FIELDS = {
    "{aru}": ("aru", "[^/]+?"),
    "%Y": ("year", r"\d{4}"),
    "%y": ("year", r"\d\d"),
    "%m": ("month", r"\d\d"),
    "%d": ("day", r"\d\d"),
    "%H": ("hour", r"\d\d"),
    "%M": ("minute", r"\d\d"),
    "%S": ("second", r"\d\d"),
    "%f": ("fraction", r"\d{1,9}"),
    "%z": ("offset", OFFSET),
}
_WILDCARDS = {"*": "[^/]*", "?": "[^/]", "%%": "%"}
_TOKEN = re.compile(r"\{[^}]*\}?|%.?|.", re.DOTALL)
_DATE = {"year", "month", "day"}


def compile_pattern(text: str) -> re.Pattern[str]:
    parts, seen = [], set()
    for token in _TOKEN.findall(re.sub(r"\*+", "*", text)):
        if token in _FIELDS:
            name, expression = _FIELDS[token]
            if name in seen:
                raise BitternError(
                    f"the name pattern {text!r} gives the {name} twice; write * for one of them"
                )
            seen.add(name)
            parts.append(f"(?P<{name}>{expression})")
        elif token in _WILDCARDS or token[0] not in "{%":
            parts.append(_WILDCARDS.get(token, re.escape(token)))
        else:
            known = " ".join([*_FIELDS, *_WILDCARDS])
            raise BitternError(f"the name pattern {text!r} has {token!r}; use only {known}")
    if seen != {"aru"} and not seen >= _DATE:
        raise BitternError(
            f"the name pattern {text!r} needs a whole date (%Y, %m and %d), or {{aru}} alone"
        )
    return re.compile(rf"(?:\A|/){''.join(parts)}(?:\.[^./]+)?\Z", re.IGNORECASE)


def read_pattern(pattern: re.Pattern[str], path: PurePath) -> Clue:
    match = pattern.search(path.as_posix())
    if not match:
        return Clue()
    return Clue(match.groupdict().get("aru") or "", start=matched_time(match))
