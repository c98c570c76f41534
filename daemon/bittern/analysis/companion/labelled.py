"""From labels on spans of recordings to the events that they are about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bittern.analysis.companion.results import Event, Results
from bittern.arrays import Ints
from bittern.base.labels import (
    Label,
    annotated_recordings,
    label_span,
    labelled_recordings,
    labels_on,
)
from bittern.base.store import Store
from bittern.base.tracks import Track
from bittern.records import Space


@dataclass(frozen=True)
class Detection:
    recordings: int
    hours: float
    calls: int
    calls_found: int
    share_found: float | None
    false_events: int
    false_per_hour: float


def label_events(
    store: Store, events: Sequence[Event], label: str, *, present: bool = True
) -> list[Label]:
    """Labels on these events' spans, ready for `labels.add_labels`."""
    recordings = {key: store.recording(key) for key in {event.recording for event in events}}
    return [
        label_span(recording, e.offset, e.seconds, label, present=present, channel=e.channel)
        for e in events
        if (recording := recordings[e.recording])
    ]


def event_labels(
    store: Store,
    results: Results,
    space: Space,
    *,
    heard: bool,
    recordings: Sequence[str] | None = None,
) -> dict[int, dict[str, bool]]:
    """For each labelled event, its labels and whether each is present or confirmed absent."""
    found: dict[int, dict[str, bool]] = defaultdict(dict)
    recordings = labelled_recordings(store, heard=heard) if recordings is None else recordings
    for _, ids, matches in _matches(store, results, space, recordings, heard):
        for label, events in matches:
            for event in ids[events].tolist() if label.label else ():
                found[event][label.label] = label.present
    return dict(found)


def sole_labels(labels: dict[int, dict[str, bool]]) -> dict[int, str]:
    """An event that holds two kinds of sound is an example of neither."""
    present = ((event, [name for name in each if each[name]]) for event, each in labels.items())
    return {event: names[0] for event, names in present if len(names) == 1}


def detection(store: Store, results: Results, space: Space) -> Detection | None:
    """How well events stand for calls, in the recordings where every call was marked."""
    recordings, seconds, calls, found, false = set(), 0.0, 0, 0, 0
    for track, ids, matches in _matches(
        store, results, space, annotated_recordings(store), True, bare=True
    ):
        latest = {(n.start, n.stop, n.label): (n.present, events) for n, events in matches}
        marked = [events for present, events in latest.values() if present]
        recordings.add(track.recording.id)
        seconds += track.recording.frames / track.recording.rate
        calls += len(marked)
        found += sum(len(events) > 0 for events in marked)
        false += len(ids) - len({row for events in marked for row in events.tolist()})
    if not seconds:
        return None
    hours, share = seconds / 3600, found / calls if calls else None
    return Detection(len(recordings), hours, calls, found, share, false, false / hours)


def _matches(
    store: Store,
    results: Results,
    space: Space,
    recordings: Sequence[str],
    heard: bool,
    *,
    bare: bool = False,
) -> Iterator[tuple[Track, Ints, list[tuple[Label, Ints]]]]:
    """Each track with its events' ids, and its labels with the rows of the events they are on.

    Only with `bare` are tracks that have no label among them.
    """
    labels = defaultdict(list)
    for label in labels_on(store, recordings, heard=heard):
        labels[label.recording].append(label)
    for track in store.tracks_of(space, recordings if bare else list(labels)):
        rows = results.rows(
            "SELECT id, start, stop FROM events WHERE track = ? ORDER BY start", track.id
        )
        ids, starts, stops = np.array(rows, np.int64).reshape(-1, 3).T
        scale = space.rate / track.recording.rate
        stops = np.minimum(stops, track.recording.frames * scale or np.inf)
        matches = []
        for label in labels[track.recording.id]:
            if label.channel and track.channel and label.channel != track.channel:
                continue
            start, stop = label.start * scale, label.stop * scale
            near = np.arange(np.searchsorted(stops, start), np.searchsorted(starts, stop))
            overlap = np.minimum(stops[near], stop) - np.maximum(starts[near], start)
            shorter = np.minimum(stops[near] - starts[near], stop - start)
            # Events next to each other share half a window, which must not be enough.
            matches.append((label, near[overlap > 0.51 * shorter]))
        yield track, ids, matches
