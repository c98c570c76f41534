"""What the makers put in file names."""

import re
from pathlib import PurePath

from bittern.audio.recorders import audiomoth
from bittern.audio.recorders.clues import Clue, matched_time, parse_position

# One form covers most makers, who differ only in punctuation. BAR-LT 3.08 pads days with a space.
_STAMP = re.compile(
    r"(?<!\d)(?P<year>(?:19|20|21)\d\d)[-_]?(?P<month>\d\d)[-_]?(?P<day>[ \d]\d)"
    r"(?P<joint>_T|[T_$ -]|-birdnet-(?:(?P<stream>RTSP_\d+)-)?|)"
    r"(?P<hour>\d\d)[-_:.]?(?P<minute>\d\d)[-_:.]?(?P<second>\d\d)"
    r"(?:[._](?P<fraction>(?<=\.)\d{1,9}|\d{3})(?![\d.]))?"
    r"(?:_?(?P<offset>Z(?![A-Za-z])|[+-][01]\d:?(?:00|30|45)))?(?!\d)"
)
_SOUNDTRAP = re.compile(
    r"(?P<serial>\d+)\.(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
)
_TIME_ONLY = re.compile(r"\d{6}T?")
_COORDINATES = re.compile(r"[+-]?\d{1,2}\.\d{3,}[ _]?[+-]?\d{1,3}\.\d{3,}")
_CHANNEL_MARK = re.compile(r"(?:_0\+1|__[01]_|_AC)_\Z")
_SONG_METER_SERIAL = re.compile(r"(?:SM3|S[45][A-Z]|[S2]M[AMU])\d{5}")
_OWLSENSE_ID = re.compile(r"(?<=_)\d+\Z")


def read_name(path: PurePath) -> Clue:
    stem = path.stem
    if start := audiomoth.hexadecimal_start(path.name):
        return Clue(start=start)
    if (soundtrap := _SOUNDTRAP.fullmatch(stem)) and (start := matched_time(soundtrap)):
        return Clue(soundtrap["serial"], serial=True, start=start)
    if _TIME_ONLY.fullmatch(stem) and audiomoth.DAILY_FOLDER.fullmatch(path.parent.name):
        stem = f"{path.parent.name}_{stem}"
    for stamp in _STAMP.finditer(stem):
        if start := matched_time(stamp):
            coordinates = _COORDINATES.search(stem, stamp.end())
            position = parse_position(coordinates[0]) if coordinates else None
            return Clue(*_identify(stem[: stamp.start()], stamp), start, position)
    return Clue()


def _identify(prefix: str, stamp: re.Match[str]) -> tuple[str, bool]:
    """The id in what comes before the time, and whether it is a serial."""
    if prefix == "S":  # the mark of the start, in names that give the end too
        return "", False
    prefix = _CHANNEL_MARK.sub("", prefix).rstrip("_-. ")
    if stamp["joint"] == "T" and stamp["offset"] and prefix.isdecimal():  # Frontier Labs
        return prefix.lstrip("0"), True
    if stamp["joint"] == "_T" and (owlsense := _OWLSENSE_ID.search(prefix)):
        return owlsense[0], False
    return prefix or stamp["stream"] or "", bool(_SONG_METER_SERIAL.fullmatch(prefix))
