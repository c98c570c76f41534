"""Which audio file an annotation is about, though it was written on another computer."""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from bittern.analysis.annotations.annotation import Annotation
from bittern.audio.files import is_candidate, is_skipped_folder
from bittern.errors import BitternError

log = logging.getLogger(__name__)

_TABLE_ENDING = re.compile(r"[-_ ](labels?|annotations?|selections?)\Z")


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_skipped_folder(name))
        yield from (Path(parent, name) for name in sorted(names) if name[0] not in ".~")


def recording_names(table: Path) -> list[str]:
    """What the recording may be called, without its suffix, going by its table's name."""
    parts = _folded(table.stem).split(".")
    names = [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    return list(dict.fromkeys([*names, _TABLE_ENDING.sub("", names[-1])]))


class AudioFinder:
    """Looks under `folder`, or without one under each table's own folder."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise BitternError(f"--audio {folder} is not a folder")
        self._folder = folder
        self._indexes: dict[Path, dict[str, list[Path]]] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}

    def find(self, annotation: Annotation) -> Path | None:
        key = annotation.source, annotation.audio
        if key not in self._found:
            search = self._named if annotation.audio else self._by_table_name
            found = search(annotation, self._folder or annotation.source.parent)
            self._found[key] = Path(os.path.normpath(found.absolute())) if found else None
        return self._found[key]

    def _named(self, annotation: Annotation, root: Path) -> Path | None:
        written = Path(annotation.audio.replace("\\", "/"))
        for path in (root / written, annotation.source.parent / written):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on too long a name)
                return path
        index = self._index(root)
        same_stem = index.get(_folded(written.name)) or index.get(_folded(written.stem), [])
        return _closest(annotation, same_stem, written)

    def _by_table_name(self, annotation: Annotation, root: Path) -> Path | None:
        index, names = self._index(root), recording_names(annotation.source)
        beside = annotation.source.absolute()
        for name in names:
            if name in index:
                return _closest(annotation, index[name], beside)
        longer = re.compile(re.escape(names[-1]) + r"[-_ .]+[^\W\d]+")
        found = [path for stem, paths in index.items() if longer.fullmatch(stem) for path in paths]
        if path := _closest(annotation, found, beside):
            log.warning("%s is taken to be about %s", annotation.source.name, path.name)
        return path

    def _index(self, root: Path) -> dict[str, list[Path]]:
        if root not in self._indexes:
            index = self._indexes[root] = defaultdict(list)
            for path in files_under(root):
                if is_candidate(path.name):
                    index[_folded(path.stem)].append(path.absolute())
        return self._indexes[root]


def _closest(annotation: Annotation, paths: list[Path], written: Path) -> Path | None:
    """The file that shares the most folders with the path as written, and then its suffix."""

    def likeness(path: Path) -> tuple[int, bool]:
        tails = [[_folded(part) for part in reversed(p.parent.parts)] for p in (path, written)]
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(*tails, strict=False))
        return len(list(shared)), path.suffix.lower() == written.suffix.lower()

    ranked = sorted(paths, key=likeness, reverse=True)
    if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
        raise BitternError(
            f"{annotation.where}: the audio could be {ranked[0]} or {ranked[1]}; "
            "give its path in a column 'file', or a narrower --audio"
        )
    return ranked[0] if ranked else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
