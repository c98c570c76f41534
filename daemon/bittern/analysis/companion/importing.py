"""From annotation tables to labels on the store's recordings. The audio itself is not needed."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from bittern.analysis.annotations import Annotation, AudioFinder
from bittern.analysis.annotations.locate import recording_names
from bittern.audio.fingerprint import head_of
from bittern.audio.recorders import printable
from bittern.base.labels import Label, add_labels, label_span
from bittern.base.store import Store
from bittern.errors import BitternError
from bittern.link.messages import unpack
from bittern.records import Recording


@dataclass
class Imported:
    labels: int = 0
    recordings: set[str] = field(default_factory=set)
    beyond_the_end: int = 0
    unheard: int = 0
    unknown: Counter[str] = field(default_factory=Counter)  # rows, by the audio that they name


def import_annotations(
    store: Store, annotations: Sequence[Annotation], now: float, *, partial: bool = False
) -> Imported:
    """A table replaces its own earlier import. Unless `partial`, it marks every call."""
    finder, imported = _RecordingFinder(store), Imported()
    labels: dict[Path, list[Label]] = defaultdict(list)
    annotated: dict[Path, set[str]] = defaultdict(set)
    unchecked = {one.source for one in annotations if one.unheard}
    for one in annotations:
        if one.unheard:
            imported.unheard += 1
            continue
        if not (recording := finder.find(one)):
            imported.unknown[one.audio or one.source.name] += 1
            continue
        length = recording.frames / recording.rate
        if one.start >= length:
            imported.beyond_the_end += 1
            continue
        end = length if one.end is None else min(one.end, length)
        labels[one.source].append(label_span(recording, one.start, end - one.start, one.label))
        imported.labels += 1
        imported.recordings.add(recording.id)
        if one.end is not None and not partial and one.source not in unchecked:
            annotated[one.source].add(recording.id)
    with store.transaction() as db:
        for table, each in labels.items():
            source = printable(table.resolve())
            db.execute("UPDATE labellings SET undone = 1 WHERE source = ?", (source,))
            add_labels(store, each, now, heard=True, source=source, annotated=annotated[table])
    return imported


class _RecordingFinder:
    """By file name; where that is not enough, by the audio beside the table, then by folders."""

    def __init__(self, store: Store) -> None:
        self._by_stem: dict[str, list[Recording]] = defaultdict(list)
        for (placed,) in store.rows("SELECT placed FROM recordings"):
            if (recording := unpack(placed, Recording)).path and recording.frames:
                self._by_stem[_folded(_path(recording.path).stem)].append(recording)
        self._audio = AudioFinder()
        self._found: dict[tuple[Path, str, str], Recording | None] = {}

    def find(self, annotation: Annotation) -> Recording | None:
        key = annotation.source, annotation.audio, annotation.aru
        if key not in self._found:
            self._found[key] = self._search(annotation)
        return self._found[key]

    def _search(self, annotation: Annotation) -> Recording | None:
        written = _path(annotation.audio) if annotation.audio else annotation.source.absolute()
        names = (
            [written.name, written.stem] if annotation.audio else recording_names(annotation.source)
        )
        found = next((f for name in names if (f := self._by_stem.get(_folded(name)))), [])
        if len(found) != 1 and (local := self._audio.find(annotation)):
            written, found = local, self._by_stem.get(_folded(printable(local.stem)), [])
            head = head_of(local)
            found = [recording for recording in found if recording.head == head] or found

        def likeness(recording: Recording) -> tuple[bool, int]:
            folders = {_folded(part) for part in _path(recording.path).parent.parts}
            same_aru = _folded(annotation.aru) == _folded(recording.aru.rpartition("/")[2])
            return same_aru, len(folders & {_folded(part) for part in written.parent.parts})

        ranked = sorted(found, key=likeness, reverse=True)
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            first, second = (f"{r.path} from {r.aru}" for r in ranked[:2])
            raise BitternError(
                f"{annotation.where}: the recording could be {first} or {second}; "
                "give its folder in the column 'file', or its recorder in a column 'aru'"
            )
        return ranked[0] if ranked else None


def _path(written: str) -> PurePath:
    return PurePath(written.replace("\\", "/"))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
