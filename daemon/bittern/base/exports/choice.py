"""Which windows and events an export holds."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from bittern.analysis.companion.labelled import event_labels
from bittern.analysis.companion.results import NOISE, Event, Results
from bittern.arrays import Ints
from bittern.base.labels import label_counts
from bittern.base.store import Store
from bittern.base.tracks import Selection, Track
from bittern.errors import BitternError, did_you_mean
from bittern.provenance import provenance
from bittern.rows import Rows
from bittern.text import as_time

ID = [("id", "i8")]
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

    def most_windows(self) -> int:
        """How many windows it can hold, without reading them."""
        if self.clusters or self.labels:
            return sum(one.event.windows for _, events in self.events() for one in events)
        chosen, store = self.selection, self.store
        if not chosen.is_narrowed:
            return store.spaces().get(chosen.space, 0)
        count = "SELECT count(*) FROM windows WHERE track = ? AND start >= ? AND start < ?"
        tracks = store.each_track(chosen)
        return sum(store.value(count, t.id, *t.samples(chosen.since, chosen.until)) for t in tracks)

    def events(self) -> Iterator[tuple[Track, list[LabelledEvent]]]:
        """Each track that has any, with its events in order."""
        chosen, space = self.selection, self.selection.space
        for tracks in self.store.selected(chosen, self._likely_tracks()):
            found, recordings = defaultdict(list), [track.recording.id for track in tracks]
            for event in self.results.events(space, tracks=[track.id for track in tracks]):
                if not self.clusters or event.cluster in self.clusters:
                    found[event.track].append(event)
            heard, spread = (
                event_labels(self.store, self.results, space, heard=kind, recordings=recordings)
                for kind in (True, False)
            )
            for track in (track for track in tracks if track.id in found):
                events = sorted(found[track.id], key=lambda event: event.offset)
                starts = [round(event.offset * space.rate) for event in events]
                first, stop = track.samples(chosen.since, chosen.until)
                labelled = [
                    LabelledEvent(event, utc, *standing_labels(event.id, heard, spread))
                    for event, start, utc in zip(
                        events, starts, track.utc(np.array(starts)).tolist(), strict=True
                    )
                    if first <= start < stop
                ]
                if kept := [
                    e for e in labelled if not self.labels or {*self.labels} & {*e.heard, *e.spread}
                ]:
                    yield track, kept

    def _likely_tracks(self) -> Ints | None:
        listed = "IN (SELECT value FROM json_each(?))"
        if self.labels:
            query = (
                f"SELECT tracks.id FROM labels JOIN tracks USING (recording) WHERE label {listed}"
            )
            return self.store.array(ID, query, json.dumps(self.labels))["id"]
        if self.clusters:
            query = f"SELECT track FROM events WHERE space = ? AND cluster {listed}"
            return self.results.array(
                ID, query, self.selection.space.id, json.dumps(self.clusters)
            )["id"]
        return None

    def windows(self) -> Iterator[tuple[Track, Rows]]:
        everything = (
            (track, list[LabelledEvent]()) for track in self.store.each_track(self.selection)
        )
        for track, events in self.events() if self.clusters or self.labels else everything:
            chunks = self._windows_of(track, [one.event for one in events])
            yield from ((track, rows) for rows in chunks if len(rows.time))

    def _windows_of(self, track: Track, events: list[Event]) -> Iterator[Rows]:
        """With no events, all of them."""
        space = track.space
        firsts = np.rint([event.offset * space.rate for event in events])
        stops = np.rint([(event.offset + event.seconds) * space.rate for event in events])
        for chunk in self.store.track_windows(track, self.selection.since, self.selection.until):
            kept = np.arange(len(chunk.ids))
            if events:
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


def standing_labels(
    event: int, heard: dict[int, dict[str, bool]], spread: dict[int, dict[str, bool]]
) -> tuple[list[str], list[str]]:
    """What was heard on an event, and what was spread to it that no listener has ruled on."""
    judged = heard.get(event, {})
    guessed = [name for name, on in spread.get(event, {}).items() if on and name not in judged]
    return [name for name, on in judged.items() if on], guessed
