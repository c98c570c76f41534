"""Finding recordings in folder trees."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bittern.audio.files import is_candidate, is_skipped_folder
from bittern.disk import absolute
from bittern.errors import BitternError

log = logging.getLogger(__name__)


def walk(root: Path, on_error: Callable[[OSError], object]) -> Iterator[tuple[str, os.stat_result]]:
    """Every candidate with its stat. Follows links, but enters no folder twice."""
    folders, entered = [str(root)], set()
    while folders:
        folder = folders.pop()
        try:
            stat = os.stat(folder)  # noqa: PTH116 (a Path for each of 100,000 files costs too much)
            if (stat.st_dev, stat.st_ino) in entered:
                continue
            entered.add((stat.st_dev, stat.st_ino))
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir():
                        folders += [] if is_skipped_folder(entry.name) else [entry.path]
                    elif is_candidate(entry.name):
                        with suppress(FileNotFoundError):  # renamed meanwhile, or a dead link
                            yield entry.path, entry.stat()
        except OSError as error:
            on_error(error)


def find_audio(paths: Iterable[Path]) -> list[Path]:
    """The files given and those under the folders given, each once."""
    found: list[Path] = []
    for path in map(absolute, paths):
        if not path.exists():
            raise BitternError(f"{path} does not exist")
        if path.is_dir():
            found += map(Path, sorted(name for name, _ in walk(path, _warn)))
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def _warn(error: OSError) -> None:
    log.warning("cannot read %s: %s", error.filename, error.strerror)
