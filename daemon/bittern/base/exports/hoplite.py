"""Windows as a perch-hoplite 1.0 database, written without hoplite and its many dependencies."""

import itertools
import json
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
from usearch.index import Index

from bittern.base.exports.choice import Choice
from bittern.base.exports.tables import iso_time
from bittern.base.labels import labels_on
from bittern.base.tracks import Track
from bittern.cores import thread_budget
from bittern.errors import BitternError
from bittern.records import Space

MAX_VALUES = 1_600_000_000  # USearch builds its index in memory, at two bytes a value
PROJECT = "bittern"
EXPANSION_ADD, EXPANSION_SEARCH = 256, 128


def write_hoplite(choice: Choice, out: Path, index: Index | None = None) -> int:
    """`index` is an empty one to fill, in place of one with hoplite's own settings."""
    space = choice.selection.space
    if choice.most_windows() > (most := MAX_VALUES // space.dimensions):
        raise BitternError(f"a hoplite export holds at most {most:,} windows; filter it")
    if index is None:
        effort = {"expansion_add": EXPANSION_ADD, "expansion_search": EXPANSION_SEARCH}
        index = Index(ndim=space.dimensions, metric="ip", dtype="f16", **effort)  # type: ignore[arg-type]
    count = 0
    with closing(sqlite3.connect(out / "hoplite.sqlite")) as db, db:
        db.executescript(Path(__file__).with_name("hoplite.sql").read_text())
        for track, chunks in itertools.groupby(choice.windows(), lambda chunk: chunk[0]):
            _add_recording(db, choice, track)
            for _, rows in chunks:
                keys = np.arange(count, count := count + len(rows.time)) + 1
                spans = (_span(start, start + space.seconds) for start in rows.offset)
                db.executemany(
                    "INSERT INTO windows VALUES (?, ?, ?)",
                    zip(keys.tolist(), itertools.repeat(track.id), spans),
                )
                index.add(keys, rows.vectors.astype(np.float16), threads=thread_budget())
        described = _metadata(space) | {"bittern": {"provenance": choice.provenance()}}
        db.executemany(
            "INSERT INTO hoplite_metadata VALUES (?, ?)",
            ((key, json.dumps(value)) for key, value in described.items()),
        )
    index.save(out / "usearch.index")
    return count


def _span(start: float, end: float) -> bytes:
    return struct.pack("<2d", start, end)


def _add_recording(db: sqlite3.Connection, choice: Choice, track: Track) -> None:
    recording = track.recording
    (deployment,) = db.execute(
        """INSERT INTO deployments VALUES (NULL, ?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET name = ?1 RETURNING id""",
        (
            " at ".join(filter(None, [track.aru, track.site])),
            PROJECT,
            recording.latitude,
            recording.longitude,
        ),
    ).fetchone()
    name = recording.path.lstrip("/") or recording.id
    taken = "SELECT 1 FROM recordings WHERE filename = ? AND deployment_id = ?"
    if db.execute(taken, (name, deployment)).fetchone():  # a card that was used again
        name = f"{recording.id}/{name}"
    start = iso_time(float(track.utc(np.zeros(1))[0])) or None
    db.execute("INSERT INTO recordings VALUES (?, ?, ?, ?)", (track.id, name, start, deployment))
    for heard, source in (True, "bittern:heard"), (False, "bittern:spread"):
        latest = {
            (_span(n.start / recording.rate, n.stop / recording.rate), n.label): int(n.present)
            for n in labels_on(choice.store, [recording.id], heard=heard)
            if n.label and (not n.channel or track.channel in (0, n.channel))
        }
        db.executemany(
            "INSERT INTO annotations VALUES (NULL, ?, ?, ?, ?, ?)",
            ((track.id, *key, present, source) for key, present in latest.items()),
        )


def _metadata(space: Space) -> dict[str, object]:
    size = {"embedding_dim": space.dimensions}
    model: dict[str, object] = {"sample_rate": space.rate, "window_size_s": space.seconds}
    if is_perch := space.encoder == "perch":
        model["peak_norm"] = 0.25 if space.preprocessing == "peak" else None
        model["output_map"] = {
            "embedding": "embedding",
            "logits": "label",
            "frontend": "spectrogram",
        }
    # Hoplite cannot load any other of our encoders as we ran it, and must not guess at one.
    key = "perch_v2_onnx" if is_perch else f"bittern:{space.encoder}"
    effort = {"expansion_add": EXPANSION_ADD, "expansion_search": EXPANSION_SEARCH}
    return {
        "usearch_config": size | {"dtype": "float16", "metric_name": "IP"} | effort,
        "model_config": size | {"model_key": key, "model_config": model},
        "audio_sources": {
            "audio_globs": [{"dataset_name": PROJECT, "base_path": "/", "file_glob": "*"}]
        },
    }
