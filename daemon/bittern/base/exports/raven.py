"""Events as Raven selection tables: one for each recording, or one over them all."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from bittern.base.exports.choice import Choice, LabelledEvent
from bittern.base.exports.tables import write_table
from bittern.base.tracks import Track

HEADER = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"),
    *("Low Freq (Hz)", "High Freq (Hz)", "Begin Path", "File Offset (s)"),
    *("Annotation", "Label Source", "Cluster", "ARU"),
)
Selections = Iterable[tuple[object, ...]]


def write_raven(choice: Choice, out: Path) -> int:
    count = 0
    for track, events in choice.events():
        folder = out / _file_name(track.aru)
        folder.mkdir(exist_ok=True)
        stem = _file_name(PurePath(track.recording.path).stem or track.recording.id)
        path = folder / f"{stem}.Table.1.selections.txt"
        if path.exists():
            path = folder / f"{stem}.Table.{track.id + 1}.selections.txt"
        count += _write(path, _selections(choice, track, events, 0))
    return count


def write_raven_table(choice: Choice, out: Path) -> int:
    def in_sequence() -> Iterator[tuple[object, ...]]:
        elapsed = 0.0  # Raven's times run on from one file to the next
        for track, events in choice.events():
            yield from _selections(choice, track, events, elapsed)
            elapsed += track.recording.frames / track.recording.rate

    return _write(out, in_sequence())


def _write(path: Path, selections: Selections) -> int:
    rows = ((number, "Spectrogram 1", *row) for number, row in enumerate(selections, 1))
    return write_table(path, HEADER, rows, "excel-tab")


def _selections(
    choice: Choice, track: Track, events: list[LabelledEvent], elapsed: float
) -> Selections:
    recording = track.recording
    length = recording.frames / recording.rate or float("inf")
    nyquist = min(recording.rate, track.space.rate) / 2
    for one in events:
        event = one.event
        group = "unclustered" if (event.cluster or 0) <= 0 else f"cluster {event.cluster}"
        named = [(name, "heard") for name in one.heard] + [(name, "spread") for name in one.spread]
        times = (
            round(elapsed + t, 6) for t in (event.offset, min(length, event.offset + event.seconds))
        )
        where = track.channel or 1, *times, 0.0, nyquist, recording.path or recording.id
        for name, source in named or [(group, "cluster")]:
            if not choice.labels or name in choice.labels:
                yield *where, event.offset, name, source, event.cluster, track.aru


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]|\A\.", "_", text).encode()[:180].decode(errors="ignore")
