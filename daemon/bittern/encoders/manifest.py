"""What each encoder is: one TOML file apiece, shipped in `models/` or written by the user."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from bittern.errors import BitternError, did_you_mean
from bittern.records import Rate

SHIPPED = Path(__file__).parent.parent / "models"

Preprocessing = Literal["peak", "lufs", "raw"]
Precision = Literal["auto", "fp32", "fp16", "int8"]
Seconds = Annotated[float, Meta(gt=0, le=60)]


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    sha256: str = ""  # of the file that is used: the member, where there is one
    member: str = ""  # the file's name inside a zip archive


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"\A[\w.-]+\Z")]
    title: str
    family: Literal["perch", "aves", "birdnet", "beats", "eat", "logmel"]
    licence: str
    rate: Rate
    window: Seconds
    hop: Seconds
    preprocessing: Preprocessing
    source: Source | None = None
    labels: Source | None = None
    how_to_get: str = ""  # for a model with no download

    @property
    def samples(self) -> int:
        return round(self.window * self.rate)


def encoder_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_manifest(name: str) -> Manifest:
    """A shipped manifest by name, or the user's own by its path."""
    names = encoder_names()
    if not name.endswith(".toml") and name.lower() not in names:
        known = ", ".join(names)
        raise BitternError(f"no encoder {name!r}{did_you_mean(name, names)} Choose from {known}.")
    path = Path(name) if name.endswith(".toml") else SHIPPED / f"{name.lower()}.toml"
    try:
        fields = msgspec.toml.decode(path.read_text("utf-8-sig"))
        return msgspec.convert({"name": path.stem} | fields, Manifest)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise BitternError(f"{path} is not an encoder manifest: {error}") from error
