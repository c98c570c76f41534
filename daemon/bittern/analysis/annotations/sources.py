"""Annotations from whatever the user points at."""

import logging
from collections.abc import Iterable
from pathlib import Path

from bittern.analysis.annotations.annotation import Annotation
from bittern.analysis.annotations.audacity import read_audacity
from bittern.analysis.annotations.birdsong_xml import read_birdsong_xml
from bittern.analysis.annotations.headed import read_headed
from bittern.analysis.annotations.locate import files_under
from bittern.audio.files import is_candidate
from bittern.errors import BitternError
from bittern.tables import NoHeaderError
from bittern.text import printable

log = logging.getLogger(__name__)

TABLES = (".txt", ".csv", ".tsv", ".xml")


def read_annotations(path: Path, label_column: str | None = None) -> list[Annotation]:
    """One table of any kind. Its audio is not needed."""
    if is_candidate(path.name):
        raise BitternError(f"{path} is audio; give its annotations, or folders named by label")
    if path.suffix.lower() == ".xml":
        return read_birdsong_xml(path)
    try:
        return read_headed(path, label_column)
    except NoHeaderError as error:
        if (labels := read_audacity(path)) is None:
            raise NoHeaderError(
                f"{error}. Expected Raven selections, Audacity labels, or columns such as "
                "file, start, end, label."
            ) from error
        return labels


def gather(paths: Iterable[Path], label_column: str | None = None) -> list[Annotation]:
    """From tables, folders of tables, and folders named by label."""
    annotations = []
    for path in dict.fromkeys(paths):
        read = _read_folder if path.is_dir() else read_annotations
        annotations += read(path, label_column)
    return annotations


def _read_folder(folder: Path, label_column: str | None) -> list[Annotation]:
    files, annotations = list(files_under(folder)), []
    for path in files:
        if path.suffix.lower() in TABLES:
            try:
                annotations += read_annotations(path, label_column)
            except NoHeaderError:
                log.warning("%s was passed over, as it is not a table of annotations", path)
    annotations = annotations or [_by_folder(folder, f) for f in files if is_candidate(f.name)]
    if not annotations:
        raise BitternError(f"{folder} holds neither annotations nor folders of audio")
    return annotations


def _by_folder(folder: Path, audio: Path) -> Annotation:
    top, *rest = audio.relative_to(folder).parts
    named = (folder / top if rest else folder).absolute()
    label = printable(named.name if named.name != ".." else named.resolve().name).strip()
    return Annotation(named, printable(audio), str(audio.absolute()), label)
