"""Which windows and events an export holds."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from bittern.analysis.companion.labelled import event_labels
from bittern.analysis.companion.results import NOISE, Event, Results
from bittern.base.labels import label_counts
from bittern.base.store import Selection, Store, Track
from bittern.errors import BitternError, did_you_mean
from bittern.provenance import provenance
from bittern.rows import Rows
from bittern.text import as_time

LIBRARIES = ("numpy", "scikit-learn", "umap-learn", "hdbscan", "pyarrow", "usearch")


@dataclass(frozen=True)
class LabelledEvent:
    event: Event
    utc: float  # NaN if unknown
    heard: list[str]
    spread: list[str]  # less any that a person has confirmed or denied


@dataclass(frozen=True)
class Choice:
    """With clusters or labels, only the events that have one of each, and their windows."""

    store: Store
    results: Results
    selection: Selection
    clusters: Sequence[int] = ()
    labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        living = self.results.clusters(self.selection.space) if self.clusters else []
        if unknown := set(self.clusters) - {NOISE, *(cluster.id for cluster in living)}:
            raise BitternError(f"there is no cluster {min(unknown)} now")
        known = label_counts(self.store) if self.labels else {}
        for label in self.labels:
            if label not in known:
                raise BitternError(f"nothing is labelled {label!r}{did_you_mean(label, known)}")

    def tracks(self) -> list[Track]:
        return self.store.tracks(self.selection)

    def most_windows(self) -> int:
        """How many windows it can hold, without reading them."""
        tracks, chosen = self.tracks(), self.selection
        if self.clusters or self.labels:
            return sum(one.event.windows for track in tracks for one in self.events(track))
        count = "SELECT count(*) FROM windows WHERE track = ? AND start >= ? AND start < ?"
        bounds = (
            (t.id, t.sample_at(chosen.since, 0), t.sample_at(chosen.until, 2**62)) for t in tracks
        )
        return sum(self.store.value(count, *each) for each in bounds)

    def events(self, track: Track) -> list[LabelledEvent]:
        space, chosen = track.space, self.selection
        first, stop = track.sample_at(chosen.since, 0), track.sample_at(chosen.until, 2**62)
        events = [
            event
            for event in self.results.events(space, track=track.id)
            if first <= round(event.offset * space.rate) < stop
            and (not self.clusters or event.cluster in self.clusters)
        ]
        found = with_labels(self.store, self.results, track, sorted(events, key=lambda e: e.offset))
        return [e for e in found if not self.labels or set(self.labels) & {*e.heard, *e.spread}]

    def windows(self) -> Iterator[tuple[Track, Rows]]:
        for track in self.tracks():
            yield from ((track, rows) for rows in self._windows_of(track) if len(rows.time))

    def _windows_of(self, track: Track) -> Iterator[Rows]:
        space, narrowed = track.space, bool(self.clusters or self.labels)
        events = [one.event for one in self.events(track)] if narrowed else []
        if narrowed and not events:
            return
        firsts = np.rint([event.offset * space.rate for event in events])
        stops = np.rint([(event.offset + event.seconds) * space.rate for event in events])
        for chunk in self.store.track_windows(track, self.selection.since, self.selection.until):
            kept = np.arange(len(chunk.ids))
            if narrowed:
                within = np.searchsorted(firsts, chunk.starts, "right") - 1
                kept = kept[(within >= 0) & (chunk.starts + space.window <= stops[within])]
            vectors = self.store.vectors(space, chunk.ids[kept])
            standing = ~np.isnan(vectors[:, 0])
            kept = kept[standing]
            yield Rows(
                *(track.aru, track.recording.path, vectors[standing], chunk.times[kept]),
                *(chunk.starts[kept] / space.rate, chunk.activity[kept], track.site),
                self.store.species(chunk.ids[kept]),
            )

    def provenance(self) -> str:
        space, chosen = self.selection.space, self.selection
        made_by = self.store.rows(
            "SELECT gateway, variant, codec FROM variants WHERE space = ?", space.id
        )
        hops = self.store.rows("SELECT DISTINCT hop FROM tracks WHERE space = ?", space.id)
        versions = {}
        for library in LIBRARIES:
            with suppress(PackageNotFoundError):
                versions[library] = version(library)
        return provenance(
            space,
            exported=as_time(time.time()),
            variants=[dict(zip(("gateway", "variant", "codec"), r, strict=True)) for r in made_by],
            hop_seconds=sorted(hop / space.rate for (hop,) in hops),
            selection={"arus": list(chosen.arus), "since": chosen.since, "until": chosen.until}
            | {"clusters": list(self.clusters), "labels": list(self.labels)},
            analysis=next(iter(self.results.runs(space, limit=1)), None),
            libraries=versions,
        )


def with_labels(
    store: Store, results: Results, track: Track, events: Sequence[Event]
) -> list[LabelledEvent]:
    """`events` are all on `track`."""
    recordings = [track.recording.id] if events else []
    heard, spread = (
        event_labels(store, results, track.space, heard=kind, recordings=recordings)
        for kind in (True, False)
    )
    times = track.utc(np.array([event.offset * track.space.rate for event in events]))
    found = []
    for event, utc in zip(events, times.tolist(), strict=True):
        found.append(LabelledEvent(event, utc, *standing_labels(event.id, heard, spread)))
    return found


def standing_labels(
    event: int, heard: dict[int, dict[str, bool]], spread: dict[int, dict[str, bool]]
) -> tuple[list[str], list[str]]:
    """What was heard on an event, and what was spread to it that no listener has ruled on."""
    judged = heard.get(event, {})
    guessed = [name for name, on in spread.get(event, {}).items() if on and name not in judged]
    return [name for name, on in judged.items() if on], guessed
