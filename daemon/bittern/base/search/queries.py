"""Searching by an event, a window or a clip of audio."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bittern.analysis.companion.results import Results
from bittern.api import embed_array
from bittern.arrays import Floats
from bittern.audio.files import AudioFile
from bittern.audio.fingerprint import first_frames
from bittern.base.search.index import Index
from bittern.base.search.sounds import Sound, distinct, sounds_of_events, sounds_of_windows
from bittern.base.search.vectors import PLACE
from bittern.base.store import Store
from bittern.base.tracks import Selection
from bittern.encoders.encoder import Encoder, encoder_manifest, load_encoder
from bittern.errors import BitternError
from bittern.records import Space
from bittern.settings import Settings

MAX_HITS = 200
CLIP_SECONDS = 30  # the rest of a longer one is not listened to
SPARE = 4  # windows fetched for each that is wanted, since overlapping ones are dropped


@dataclass(frozen=True)
class Query:
    vector: Floats
    sound: Sound | None = None  # if it is in the store


def search(
    store: Store, query: Query, selection: Selection, count: int, *, overlapping: bool = False
) -> list[Sound]:
    """The most alike first. With `overlapping`, the plain nearest windows, the query's own too."""
    if not 1 <= count <= MAX_HITS:
        raise BitternError(f"a search gives from 1 to {MAX_HITS} results")
    space, wanted = selection.space, count if overlapping else SPARE * count + 32
    places, cosines = Index(store, space).nearest(query.vector, selection, wanted)
    hits = sounds_of_windows(store, space, places, cosines.tolist())
    return hits if overlapping else distinct(hits, count, query.sound)


def event_query(store: Store, results: Results, space: Space, event: int) -> Query:
    events = results.events(space, ids=[event])
    if not events:
        raise BitternError(f"there is no event {event} in this space")
    return Query(results.vectors(space, [event])[0], sounds_of_events(store, space, events)[0])


def window_query(store: Store, space: Space, window: int) -> Query:
    rows = store.rows(
        """SELECT windows.id, track, start FROM windows JOIN tracks ON tracks.id = track
        WHERE windows.id = CAST(? AS INTEGER) AND space = ?""",
        *(str(window), space.id),
    )
    if not rows:
        raise BitternError(f"there is no window {window} in this space")
    places = np.array(rows, PLACE)
    (sound,) = sounds_of_windows(store, space, places, [1.0])
    return Query(store.vectors(space, places["id"])[0], sound)


def clip_query(settings: Settings, space: Space, path: Path) -> Query:
    """By the window that stands highest above the clip's own background."""
    with AudioFile(path) as audio:
        samples = first_frames(audio.blocks(), CLIP_SECONDS * audio.rate)
    name = settings.encoder if settings.encoder.endswith(".toml") else space.encoder
    rows = embed_array(_encoder(name, settings.model, space), samples, audio.rate)
    return Query(rows.vectors[np.argmax(rows.activity)])


@lru_cache(maxsize=1)
def _encoder(name: str, model: Path | None, space: Space) -> Encoder:
    if name == space.encoder and ("/" in name or name.endswith(".toml")):
        raise BitternError("give this space's manifest with --encoder")  # a gateway names no file
    raw = space.preprocessing != encoder_manifest(name).preprocessing
    encoder = load_encoder(name, model=model, raw=raw)
    if encoder.space != space:
        raise BitternError(
            f"the {space.encoder} model here is not the one that made these vectors; "
            "give the gateways' own with --model"
        )
    return encoder
