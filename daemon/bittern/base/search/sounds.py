"""Events and windows as people are shown them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bittern.analysis.companion.results import Event
from bittern.base.search.vectors import Places
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.records import Space


@dataclass(frozen=True)
class Sound:
    aru: str
    site: str
    zone: str
    time: float | None
    path: str
    recording: str
    channel: int
    offset: float
    seconds: float
    event: int | None = None
    cluster: int | None = None
    window: int | None = None
    score: float | None = None

    def overlap(self, offset: float, seconds: float) -> float:
        """As a share of the shorter of the two."""
        shared = min(self.offset + self.seconds, offset + seconds) - max(self.offset, offset)
        return shared / max(1e-9, min(self.seconds, seconds))

    def overlaps(self, other: "Sound") -> bool:
        together = (self.recording, self.channel) == (other.recording, other.channel)
        return together and self.overlap(other.offset, other.seconds) > 0


def sounds_of_events(store: Store, space: Space, events: Sequence[Event]) -> list[Sound]:
    tracks = _tracks(store, space, (event.track for event in events))
    return [
        replace(_sound(tracks[e.track], e.offset, e.seconds), event=e.id, cluster=e.cluster)
        for e in events
    ]


def sounds_of_windows(
    store: Store, space: Space, places: Places, scores: Iterable[float]
) -> list[Sound]:
    tracks, rows = _tracks(store, space, places["track"].tolist()), places[["id", "track", "start"]]
    return [
        replace(_sound(tracks[track], start / space.rate, space.seconds), window=key, score=score)
        for (key, track, start), score in zip(rows.tolist(), scores, strict=True)
    ]


def distinct(sounds: Iterable[Sound], count: int, besides: Sound | None = None) -> list[Sound]:
    """Windows overlap, so one call would otherwise fill several places in a list."""
    kept = [besides] if besides else []
    for sound in sounds:
        if not any(map(sound.overlaps, kept)):
            kept.append(sound)
    return kept[bool(besides) :][:count]


def _tracks(store: Store, space: Space, ids: Iterable[int]) -> dict[int, Track]:
    return {track.id: track for track in store.tracks(space, set(ids))}


def _sound(track: Track, offset: float, seconds: float) -> Sound:
    recording, utc = track.recording, float(track.utc(np.array([offset * track.space.rate]))[0])
    length = recording.frames / recording.rate
    return Sound(
        *(track.aru, track.site, track.zone, None if math.isnan(utc) else utc, recording.path),
        *(recording.id, track.channel, offset),
        min(seconds, length - offset) if length > offset else seconds,
    )
