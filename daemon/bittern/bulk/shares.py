"""The work in shares: runs of files that any worker can embed by itself."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import recording_of
from bittern.audio.origins import Origins
from bittern.audio.pcm import length_without_zeros
from bittern.audio.recorders import Origin
from bittern.bulk.parts import FORMAT, Contents, Entry, new_part, signature, with_levels, write_part
from bittern.embedding import Heading, embedded_files, listen_back
from bittern.link.codecs import encode_levels
from bittern.parquet import dates_of, partition, table_of
from bittern.pipeline import Batch, Plan
from bittern.records import LOCAL_GATEWAY

MOST_BYTES = 256_000_000  # about a minute of Perch, which is all that a kill loses
MOST_FILES = 1000
FEWEST_SHARES = 32
LOOK_BACK = 128  # files, enough to give the noise floor its minute from one-second clips


class Share(Struct, frozen=True):
    files: list[Path]
    before: list[Path]


class Outcome(Struct):
    files: int
    windows: int = 0
    skipped: list[tuple[Path, str]] = []


def shares_of(files: Sequence[Path], sizes: Sequence[int], done: Container[Path]) -> list[Share]:
    left = sum(size for path, size in zip(files, sizes, strict=True) if path not in done)
    limit, shares, room = min(MOST_BYTES, left / FEWEST_SHARES), list[Share](), -1.0
    for at, (path, size) in enumerate(zip(files, sizes, strict=True)):
        if path in done:
            room = -1
            continue
        if size > room or len(shares[-1].files) == MOST_FILES:
            shares.append(Share([], list(files[max(0, at - LOOK_BACK) : at])))
            room = limit
        shares[-1].files.append(path)
        room -= size
    return shares


def embed_share(plan: Plan, origins: Origins, share: Share, out: Path) -> Outcome:
    """Writes a part for each ARU and day on which a file of the share begins."""
    outcome = Outcome(len(share.files))

    def tag(
        path: Path, audio: AudioFile, origin: Origin, channel: int
    ) -> tuple[str, Heading, Entry]:
        heading, size = Heading.of(path, audio, origin, channel), path.stat().st_size
        with path.open("rb") as file:  # as a gateway numbers it, so that the fuller copy wins
            revision = size + length_without_zeros(file, 0, size)
        recording = replace(recording_of(path, audio, origin, LOCAL_GATEWAY), revision=revision)
        entry = Entry(recording, signature(path), channel, len(plan.channels_of(audio.channels)))
        return partition(heading.aru, dates_of(np.array([heading.start]))[0]), heading, entry

    origins.forget_floors()
    listen_back(plan, origins, share.before)
    batches = embedded_files(
        plan, origins, share.files, tag, lambda *bad: outcome.skipped.append(bad)
    )
    for folder, run in itertools.groupby(batches, lambda each: each[0][0]):
        contents = Contents(FORMAT, plan.encoder.space, plan.hop, plan.encoder.variant)
        write_part(new_part(out / folder), _tables(plan, run, contents.entries), contents)
        outcome.windows += sum(entry.windows for entry in contents.entries)
    return outcome


def _tables(
    plan: Plan, batches: Iterable[tuple[tuple[str, Heading, Entry], Batch]], entries: list[Entry]
) -> Iterator[pa.Table]:
    for (_, heading, entry), batch in batches:
        if not entries or entries[-1] is not entry:
            entries.append(entry)
        entry.gaps += batch.gaps
        entry.windows += len(batch.starts)
        if batch.frames is not None:
            entry.recording, entry.whole = replace(entry.recording, frames=batch.frames), True
        if batch.starts:
            table = table_of(heading.rows(plan, batch), entry.recording.id)
            yield with_levels(table, encode_levels(np.array(batch.levels)))
