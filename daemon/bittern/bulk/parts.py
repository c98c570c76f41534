"""One Parquet file from `embed`. It holds whole recordings, and its footer says which."""

import secrets
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Annotated

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec import Meta, Struct

from bittern.disk import replacing
from bittern.errors import BitternError
from bittern.link.messages import Sample
from bittern.parquet import GROUP_ROWS, SCHEMA, write_groups, writing
from bittern.records import BANDS, MAX_CHANNELS, GapReason, Name, Recording, Space

FORMAT = 1
FOOTER = b"bittern.contents"
LEVELS = pa.field("levels", pa.binary(BANDS))
SIGNED_BYTES = 8192
PATTERN = "aru=*/date=*/{}part-*.parquet"


class Entry(Struct):
    """One channel of one file."""

    recording: Recording
    signature: str
    channel: Annotated[int, Meta(ge=0, le=MAX_CHANNELS)]
    of: int  # how many channels of the file were to be embedded
    gaps: list[tuple[Sample, Sample, GapReason]] = []
    windows: int = 0
    whole: bool = False  # the file could be read to its end


class Contents(Struct):
    format: int
    space: Space
    hop: Annotated[int, Meta(ge=1, lt=2**46)]
    variant: Name
    entries: list[Entry] = []


def signature(path: Path) -> str:
    """With its first bytes, since recorders on one schedule agree on name, size and time."""
    with suppress(OSError):
        if S_ISREG((stat := path.stat()).st_mode):  # opening a pipe would wait for ever
            with path.open("rb") as file:
                first = zlib.crc32(file.read(SIGNED_BYTES))
            return f"{stat.st_size} {int(stat.st_mtime)} {first}"  # mounts differ in finer times
    return ""


def parts_in(folder: Path, *, unfinished: bool = False) -> list[Path]:
    return sorted(folder.glob(PATTERN.format(".*." * unfinished)))


def new_part(folder: Path) -> Path:
    return folder / f"part-{secrets.token_hex(8)}.parquet"


def with_levels(table: pa.Table, packed: bytes) -> pa.Table:
    return table.append_column(
        LEVELS, pa.array(np.frombuffer(packed, f"V{BANDS}").tolist(), LEVELS.type)
    )


def write_part(path: Path, tables: Iterable[pa.Table], contents: Contents) -> None:
    """`contents` need be complete only once the tables have run out."""
    with replacing(path) as temporary, writing(temporary, SCHEMA.append(LEVELS)) as writer:
        write_groups(writer, tables)
        writer.add_key_value_metadata({FOOTER: msgspec.json.encode(contents)})


def read_contents(path: Path) -> Contents:
    try:
        if not (packed := (pq.read_metadata(path).metadata or {}).get(FOOTER)):
            raise BitternError(f"{path} was not written by `bittern embed`")
        if msgspec.json.decode(packed, type=dict).get("format") != FORMAT:
            raise BitternError(f"{path} was written by a newer Bittern; upgrade this one")
        return msgspec.json.decode(packed, type=Contents)
    except (pa.ArrowException, msgspec.MsgspecError, OSError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> BitternError:
    return BitternError(f"{path} is damaged ({cause}); delete it, and run `bittern embed` again")


def read_tables(path: Path) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        for group in file.iter_batches(GROUP_ROWS, use_threads=False):
            yield pa.table(group)


def drop_files(path: Path, contents: Contents, files: set[str]) -> None:
    contents.entries = [entry for entry in contents.entries if entry.recording.path not in files]
    if contents.entries:
        others = ~pc.field("path").isin(files)
        write_part(path, (table.filter(others) for table in read_tables(path)), contents)
    else:
        path.unlink()
