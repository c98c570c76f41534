"""What the base holds, written out for other programs. docs/exports.md describes each format."""

import importlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bittern.disk import replacing, write_whole
from bittern.errors import BitternError
from bittern.provenance import IN_FOLDER

if TYPE_CHECKING:
    from bittern.base.exports.choice import Choice


@dataclass(frozen=True)
class Format:
    suffix: str
    module: str  # has `write_<name>(choice, path)`; imported on use, as some need large libraries
    rows: str
    folder: bool = False


FORMATS = {
    "npz": Format(".npz", "windows", "windows"),
    "csv": Format(".csv", "windows", "windows"),
    "parquet": Format(".parquet", "parquet", "windows", folder=True),
    "hoplite": Format(".hoplite", "hoplite", "windows", folder=True),
    "raven": Format(".raven", "raven", "selections", folder=True),
    "raven_table": Format(".txt", "raven", "selections"),
    "events": Format(".csv", "tables", "events"),
    "nights": Format(".csv", "tables", "nights"),
}


def format_of(out: Path) -> str:
    for name, each in FORMATS.items():
        if out.suffix.lower() == each.suffix:
            return name
    suffixes = ", ".join(dict.fromkeys(each.suffix for each in FORMATS.values()))
    raise BitternError(f"--out {out} must end in one of {suffixes}; or give --format")


def export(choice: "Choice", name: str, out: Path) -> int:
    """Gives the number of rows. Nothing appears at `out` until it is whole."""
    kind = FORMATS[name]
    module = importlib.import_module(f"{__name__}.{kind.module}")
    write: Callable[[Choice, Path], int] = getattr(module, f"write_{name}")
    if kind.folder:
        with _new_folder(out) as folder:
            count = write(choice, folder)
            (folder / IN_FOLDER).write_text(choice.provenance())
        return count
    if out.is_dir():
        raise BitternError(f"{out} is a folder, and this format is one file")
    with replacing(out) as temporary:
        count = write(choice, temporary)
    if name != "npz":
        write_whole(out.with_name(f"{out.name}.provenance.json"), choice.provenance().encode())
    return count


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BitternError(f"{out} is already there; this format needs a new or empty folder")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        (folder := Path(scratch, "export")).mkdir()
        yield folder
        folder.replace(out)
