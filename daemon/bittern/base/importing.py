"""Storing the Parquet that `embed` wrote, as if a gateway on this machine had sent it."""

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from bittern.audio.fingerprint import digest
from bittern.base.intake import store_item
from bittern.base.store import IMPORTED, Store
from bittern.bulk.parts import Contents, Entry, damaged, read_contents, read_tables
from bittern.errors import BitternError
from bittern.link.codecs import encode_activity, encode_vectors
from bittern.link.messages import Codec, Item, MalformedError, Windows
from bittern.records import LOCAL_GATEWAY, Recording
from bittern.settings import Settings


def import_part(store: Store, path: Path, settings: Settings) -> None:
    """A little at a time, so that gateways are not held up. Doing it again adds nothing."""
    if shutil.disk_usage(store.path).free < settings.reserve_mb * 1e6:
        raise BitternError("the base's disk is full; free some space, and import again")
    contents = read_contents(path)
    try:
        with store.transaction():
            _store(store, contents.space)
            blanks = {e.recording.path: _begin(store, contents, e) for e in contents.entries}
        for table in read_tables(path):
            with store.transaction():
                for name, rows in _by_file(table):
                    if blank := blanks[name]:
                        _store(store, _filled(blank, rows, contents, settings.codec))
    except (pa.ArrowException, OSError, KeyError, ValueError, MalformedError) as error:
        raise damaged(path, error) from error


def _store(store: Store, item: Item) -> None:
    with store.transaction() as db:
        store_item(db, LOCAL_GATEWAY, IMPORTED, item)


def _begin(store: Store, contents: Contents, entry: Entry) -> Windows | None:
    """Stores the recording and its gaps. Gives a message for its windows, if they are wanted."""
    recording = _apart_from_lookalikes(store, entry.recording)
    _store(store, recording)
    owner = store.value("SELECT gateway FROM recordings WHERE id = ?", recording.id)
    if owner != LOCAL_GATEWAY and not recording.serial:
        return None
    track = contents.space.id, recording.id, contents.hop, contents.variant, entry.channel
    blank = Windows(*track, recording.revision)
    _store(store, replace(blank, gaps=tuple(entry.gaps)))
    return blank


def _apart_from_lookalikes(store: Store, recording: Recording) -> Recording:
    """Clips with no time may begin alike and still be two."""
    known, name = store.recording(recording.id), PurePath(recording.path).name
    if known and not recording.anchors and PurePath(known.path).name != name:
        return replace(recording, id=digest(recording.id, name))
    return recording


def _by_file(table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    first = 0
    for name, rows in itertools.groupby(table["path"].to_pylist()):
        yield name, table.slice(first, count := len(list(rows)))
        first += count


def _filled(blank: Windows, rows: pa.Table, contents: Contents, codec: Codec) -> Windows:
    vectors = rows["vector"].combine_chunks().flatten().to_numpy()
    starts = np.rint(rows["offset"].to_numpy() * contents.space.rate).astype(np.int64)
    species = [[(s["label"], s["logit"]) for s in each] for each in rows["species"].to_pylist()]
    return replace(
        blank,
        starts=tuple(starts.tolist()),
        codec=codec,
        vectors=encode_vectors(vectors.reshape(len(rows), contents.space.dimensions), codec),
        activity=encode_activity(rows["activity"].to_numpy()),
        levels=b"".join(rows["levels"].to_pylist()),
        species=tuple(species) if any(species) else (),
    )
