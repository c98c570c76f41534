"""Metadata inside the file: GUANO, `wamd`, Frontier Labs' tags and the AudioMoth comment."""

import struct
from collections.abc import Iterable
from datetime import datetime
from typing import BinaryIO

from bittern.audio.flac import read_comments
from bittern.audio.recorders import audiomoth
from bittern.audio.recorders.clues import Clue, decode, parse_position, parse_timestamp
from bittern.audio.riff import read_wave

_WAMD_RECORD = struct.Struct("<HI")
_VERSION, _SERIAL, _PREFIX, _START, _POSITION, _GPS_POSITION = 0, 2, 4, 5, 6, 0x14


def read_headers(file: BinaryIO, named_start: datetime | None) -> tuple[list[Clue], list[Clue]]:
    """The clues from before the audio and those from after it, each with the best first."""
    if wave := read_wave(file):
        return _read_chunks(wave.leading, named_start), _read_chunks(wave.trailing, named_start)
    comments = [decode(comment) for comment in read_comments(file)]
    return [read_frontier(comments), audiomoth.read_comment("\n".join(comments), named_start)], []


def _read_chunks(chunks: dict[bytes, bytes], named_start: datetime | None) -> list[Clue]:
    if not chunks.keys() & {b"guan", b"wamd", b"LIST"}:
        return []
    return [
        read_guano(chunks.get(b"guan", b"")),
        read_wamd(chunks.get(b"wamd", b"")),
        audiomoth.read_comment(decode(chunks.get(b"LIST", b"")), named_start),
    ]


def read_guano(chunk: bytes) -> Clue:
    fields = _fields(decode(chunk).split("\n"), ":")
    serial = fields.get("serial", "")
    return Clue(
        serial,
        serial=bool(serial),
        start=parse_timestamp(fields.get("timestamp", "")),
        position=parse_position(fields.get("loc position", "")),
    )


def read_wamd(chunk: bytes) -> Clue:
    records, at = {}, 0
    while at + _WAMD_RECORD.size <= len(chunk):
        tag, size = _WAMD_RECORD.unpack_from(chunk, at)
        at += _WAMD_RECORD.size + size
        if at <= len(chunk):
            records[tag] = chunk[at - size : at]
    if int.from_bytes(records.get(_VERSION, b""), "little") != 1:
        return Clue()
    serial, prefix, start, position, gps_position = (
        decode(records.get(tag, b""))
        for tag in (_SERIAL, _PREFIX, _START, _POSITION, _GPS_POSITION)
    )
    return Clue(
        serial or prefix,
        serial=bool(serial),
        start=parse_timestamp(start),
        position=parse_position(gps_position) or parse_position(position),
    )


def read_frontier(comments: list[str]) -> Clue:
    fields = _fields(comments, "=")
    serial = fields.get("sensoruid", "").lstrip("0")  # names give it without the zeros
    return Clue(
        serial,
        serial=bool(serial),
        start=parse_timestamp(fields.get("recordingstart", "")),
        position=parse_position(fields.get("sensorlocation", "")),
    )


def _fields(lines: Iterable[str], separator: str) -> dict[str, str]:
    pairs = (line.partition(separator) for line in lines)
    return {key.strip().lower(): value.strip() for key, _, value in pairs}
