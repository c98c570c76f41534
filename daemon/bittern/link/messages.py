"""Everything that crosses the link. docs/wire-format.md describes it for other programs."""

from typing import Annotated, Any, Literal, TypeVar

import msgpack
import msgspec
from msgspec import Meta, Struct

from bittern.records import MAX_CHANNELS, Count, GapReason, Id, Name, Recording, Space, Text, Utc

VERSION = 1
MAX_MESSAGE_BYTES = 4 << 20
MAX_WINDOWS = 256
MAX_PARCELS = 512
MAX_CLIP_SECONDS = 60

Codec = Literal["int8", "float32"]
GatewayName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\Z")]
Number = Annotated[float, Meta(ge=-1e15, le=1e15)]
Sample = Annotated[int, Meta(ge=0, lt=2**46)]
Scores = Annotated[list[tuple[Name, Number]], Meta(max_length=100)]
T = TypeVar("T")


class MalformedError(Exception):
    """A message that cannot be used as it is."""


class Windows(Struct, frozen=True, omit_defaults=True, tag="windows", tag_field="kind"):
    """Some windows and gaps of one channel of one recording. Samples are at the space's rate."""

    space: Id
    recording: Id
    hop: Annotated[int, Meta(ge=1, lt=2**46)]
    variant: Name
    channel: Annotated[int, Meta(ge=0, le=MAX_CHANNELS)] = 0  # 0 is the mean of all
    # What an earlier revision gave from `since` on is void: the file has changed.
    revision: Count = 0
    since: Sample = 0
    starts: Annotated[tuple[Sample, ...], Meta(max_length=MAX_WINDOWS)] = ()
    codec: Codec = "int8"
    vectors: bytes = b""
    activity: bytes = b""
    levels: bytes = b""
    species: Annotated[tuple[Scores, ...], Meta(max_length=MAX_WINDOWS)] = ()
    gaps: Annotated[tuple[tuple[Sample, Sample, GapReason], ...], Meta(max_length=4096)] = ()


class SourceHealth(Struct, frozen=True, omit_defaults=True):
    name: Text
    state: Literal["up", "down", "scheduled off", "flat", "clipping", "ended"]
    problem: Text = ""
    level_db: Number | None = None
    behind_seconds: Number = 0


class Health(Struct, frozen=True, omit_defaults=True, tag="health", tag_field="kind"):
    utc: Utc
    encoder: Name
    variant: Name
    clock_synchronised: bool
    free_bytes: Count
    backlog_windows: Count = 0
    backlog_bytes: Count = 0
    bytes_today: Count = 0
    files_waiting: Count = 0
    files_refused: Count = 0
    audio_days: Number = 0
    disk_full_utc: Utc | None = None
    celsius: Number | None = None
    sources: Annotated[tuple[SourceHealth, ...], Meta(max_length=256)] = ()
    problems: Annotated[tuple[Text, ...], Meta(max_length=64)] = ()

    def troubles(self) -> list[str]:
        """All that needs someone's attention, in plain words."""
        ailing = [f"{s.name} is {s.state}: {s.problem}" for s in self.sources if s.problem]
        if self.sources and not self.clock_synchronised:
            ailing.append("the clock is not synchronised, so live times may be wrong")
        return [*self.problems, *ailing]

    def as_dict(self) -> dict[str, Any]:
        """With the fields that the wire leaves out when they have their defaults."""
        sources = [msgspec.structs.asdict(source) for source in self.sources]
        return msgspec.structs.asdict(self) | {"sources": sources}


class ClipRequest(Struct, frozen=True):
    """Frames are at the recording's own rate. It names no path, so it can reach no other file."""

    id: Id
    recording: Id
    start: Sample
    end: Sample


class Clip(Struct, frozen=True, tag="clip", tag_field="kind"):
    request: Id
    outcome: Literal["ready", "expired", "withheld"]
    audio: bytes = b""  # Ogg Opus


Item = Space | Recording | Windows | Health | Clip


class Shipment(Struct, frozen=True):
    """Gateway to base. Each parcel is a packed item, so that a bad one spoils no other."""

    v: int
    gateway: GatewayName
    outbox: Id
    session: Id
    number: Count
    mark: Count  # the highest that this outbox has been given
    parcels: Annotated[list[tuple[Count, bytes]], Meta(max_length=MAX_PARCELS)]
    store: Text = ""  # the store that gave that mark


class Receipt(Struct, frozen=True, omit_defaults=True):
    """Base to gateway, after the commit."""

    v: int
    number: Count  # the shipment's, or 0 if it answers none
    mark: Count = 0
    stored: tuple[Count, ...] = ()
    rejected: tuple[tuple[Count, Text], ...] = ()
    unknown: tuple[Id, ...] = ()  # spaces and recordings to describe before sending again
    rewind: bool = False  # the base has lost all that it acknowledged after `mark`
    refusal: Text = ""  # why nothing is being stored
    requests: tuple[ClipRequest, ...] = ()
    store: Text = ""


class Publication(Struct, frozen=True):
    """What a PUB socket sends, under the topic `windows/<ARU>/`."""

    v: int
    aru: str
    path: str
    space: Space
    times: list[float]
    windows: Windows


def pack(message: Struct) -> bytes:
    packed: bytes = msgpack.packb(msgspec.to_builtins(message, builtin_types=(bytes,)))
    return packed


def unpack(packed: bytes, kind: type[T]) -> T:
    message: T = _unpack(packed, kind)
    return message


def unpack_item(packed: bytes) -> Item:
    item: Item = _unpack(packed, Item)
    return item


def _unpack(packed: bytes, kind: Any) -> Any:
    try:
        fields = msgpack.unpackb(packed, max_array_len=8192, max_map_len=64, max_ext_len=0)
        if isinstance(fields, dict) and fields.get("v", VERSION) != VERSION:
            raise MalformedError(f"only version {VERSION} of the wire format is understood here")
        return msgspec.convert(fields, kind, builtin_types=(bytes,))
    except (ValueError, msgpack.UnpackException, msgspec.ValidationError) as error:
        raise MalformedError(str(error)[:200] or "not MessagePack") from error
