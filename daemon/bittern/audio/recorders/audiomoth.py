"""AudioMoth: its comment, its file names and the CONFIG.TXT beside them."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bittern.audio.recorders.clues import OFFSET, Clue, decode, matched_time, parse_offset

SHARED_ID = "0FE081F80FE081F0"  # every unit reports this up to firmware 1.1.0

_ID = "[0-9A-F]{16}"
_DEVICE = re.compile(rf"AudioMoth ({_ID})")
_RECORDED = re.compile(
    r"Recorded at (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:\.(?P<fraction>\d+))? "
    rf"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{{4}})(?: \((?P<offset>UTC(?:{OFFSET})?)\))?"
)
_FIRMWARE_1_2_2 = re.compile(r"\(UTC[+-]\d+:\d\d\) by AudioMoth \w+ at gain setting")
# Seconds from 2012 to 2029, or from an unset clock. A catalogue number has no letter or `.WAV`.
_HEXADECIMAL_NAME = re.compile(r"(?=\d*[A-Fa-f]|.*\.WAV)((?:[56][\dA-F]|00)[\dA-F]{6})\.(?i:wav)")
_DATED_NAME = re.compile(rf"(?:{_ID}_)?(?:\d{{8}}_)?\d{{6}}(?:_\d{{3}})?T?(?:_SYNC)?", re.I)
DAILY_FOLDER = re.compile(r"\d{8}")
_CONFIG_ID = re.compile(rf"^Device ID *: *({_ID})", re.MULTILINE)
_CONFIG_ZONE = re.compile(rf"^(?:Time zone|Device time) *:.*?UTC({OFFSET})?", re.MULTILINE)
_MAX_CONFIG_BYTES = 2**14


def read_comment(text: str, named_start: datetime | None) -> Clue:
    """`text` is all of a file's tags, since editors move the comment about and wrap it."""
    device = _DEVICE.search(text)
    start = matched_time(_RECORDED.search(text))
    if start:
        zone = start.tzinfo or UTC  # firmware 1.0 names no zone and knows only UTC
        if named_start and not named_start.tzinfo and _FIRMWARE_1_2_2.search(text):
            start = named_start  # that firmware leaves the offset's minutes out of the time
        start = start.replace(tzinfo=zone)
    return Clue(device[1] if device else "", serial=bool(device), start=start)


def hexadecimal_start(name: str) -> datetime | None:
    match = _HEXADECIMAL_NAME.fullmatch(name)
    return datetime.fromtimestamp(int(match[1], 16), UTC) if match else None


def with_config(named: Clue, path: Path) -> Clue:
    """The name's clue with the id and zone from CONFIG.TXT, if an AudioMoth gave the name."""
    if not _DATED_NAME.fullmatch(path.stem):
        return named
    config = _read_config(path.parent)
    if not config and DAILY_FOLDER.fullmatch(path.parent.name):
        config = _read_config(path.parent.parent)
    device = _CONFIG_ID.search(config)
    # A prefix is the device's id or the deployment's. Any other means another unit's file.
    if not device or named.recorder_id not in config:
        return named
    start, zone = named.start, _CONFIG_ZONE.search(config)
    if start and zone:
        start = start.replace(tzinfo=parse_offset(zone[1] or ""))
    return replace(named, recorder_id=device[1], serial=True, start=start)


def _read_config(folder: Path) -> str:
    for name in ("CONFIG.TXT", "config.txt"):  # FAT mounts can show short names in lower case
        if (folder / name).is_file():
            with (folder / name).open("rb") as file:
                return decode(file.read(_MAX_CONFIG_BYTES))
    return ""
