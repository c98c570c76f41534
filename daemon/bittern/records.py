"""The field's nouns, as both ends of the link know them."""

import hashlib
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

MAX_RATE = 768_000
MAX_CHANNELS = 32
MAX_DIMENSIONS = 8192
BANDS = 16  # of the coarse levels that come with each window
LAST_UTC = 2**33  # the year 2242

Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16,32}\Z")]
Name = Annotated[str, Meta(min_length=1, max_length=255)]
Text = Annotated[str, Meta(max_length=4096)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Rate = Annotated[int, Meta(ge=1, le=MAX_RATE)]
Utc = Annotated[float, Meta(ge=-LAST_UTC, le=LAST_UTC)]


class TimeSource(StrEnum):
    """How a recording's time is known."""

    HEADER = "header"
    NAME = "name"
    ASSUMED_ZONE = "assumed zone"
    IMPLAUSIBLE = "implausible"
    CLOCK = "clock"
    UNSYNCHRONISED = "unsynchronised clock"
    UNKNOWN = "unknown"


class GapReason(StrEnum):
    SOURCE_DOWN = "source down"
    OVERLOAD = "overload"
    SCHEDULE = "schedule"
    QUIET = "quiet"
    DISK = "disk"


class Space(Struct, frozen=True, tag="space", tag_field="kind"):
    """What makes vectors comparable. Vectors from two spaces never mix."""

    encoder: Name
    weights: Text  # sha256 of the model file as published or given
    rate: Rate
    window: Annotated[int, Meta(ge=1, le=2**26)]  # in samples at `rate`
    preprocessing: Name
    dimensions: Annotated[int, Meta(ge=1, le=MAX_DIMENSIONS)]

    @property
    def id(self) -> str:
        return hashlib.sha256(msgspec.json.encode(msgspec.structs.astuple(self))).hexdigest()[:16]

    @property
    def seconds(self) -> float:
        return self.window / self.rate


class Recording(Struct, frozen=True, omit_defaults=True, tag="recording", tag_field="kind"):
    """One file, or one unbroken live capture. The highest revision is the true one."""

    id: Id
    aru: Name
    rate: Rate
    # A live source's time without audio is a recording of no channels, so that a clock
    # correction moves its gap as it moves windows.
    channels: Annotated[int, Meta(ge=0, le=MAX_CHANNELS)]
    frames: Count
    revision: Count = 0
    serial: bool = False  # the ARU's name is unique beyond its gateway
    live: bool = False
    path: Text = ""
    head: Text = ""  # a digest of its first audio, by which a copy of the file is known
    anchors: Annotated[tuple[tuple[Count, Utc], ...], Meta(max_length=4096)] = ()  # (frame, UTC)
    time_source: TimeSource = TimeSource.UNKNOWN
    # The start on the recorder's own clock, in seconds as if that were UTC, where it wrote no
    # zone. A deployment's zone is applied to this.
    wall_clock: Utc | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None


LOCAL_GATEWAY = "local"  # a gateway that shares a machine with its base and was given no name


def aru_name(aru: str, channel: int) -> str:
    """A single channel of a recorder is an ARU of its own."""
    return f"{aru}:{channel}" if channel else aru
