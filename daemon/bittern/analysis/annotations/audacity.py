"""Audacity labels: start, end and label, then perhaps a line of frequencies after a backslash."""

from dataclasses import replace
from pathlib import Path

from bittern.analysis.annotations.annotation import Annotation, band_between
from bittern.analysis.annotations.numbers import HERTZ, SECONDS, Numbers, looks_numeric
from bittern.errors import BitternError
from bittern.tables import DELIMITERS, MAX_TITLE_LINES, read_lines, read_records


def read_audacity(path: Path) -> list[Annotation] | None:
    """None if the file is something else."""
    lines = read_lines(path)
    if not any(line.strip() for line in lines):
        return []
    if not (found := _first_label(lines)):
        return None
    records = [(where, [*cells, "", ""]) for where, cells in read_records(path, lines, *found)]
    numbers = Numbers(c for _, cells in records for c in cells[: 3 if cells[0] == "\\" else 2])
    annotations: list[Annotation] = []
    for where, cells in records:
        if cells[0] == "\\" and annotations:
            low, high = (numbers.read(cell, where, HERTZ) for cell in cells[1:3])
            annotations[-1] = replace(annotations[-1], band=band_between(low, high, where))
            continue
        start, end = (numbers.read(cell, where, SECONDS) for cell in cells[:2])
        if start is None or end is None:
            raise BitternError(f"{where}: a label needs both a start and an end")
        annotations.append(Annotation(path, where, "", " ".join(cells[2].split()), start, end))
    return annotations


def _first_label(lines: list[str]) -> tuple[str, int] | None:
    """The delimiter, and how many lines of titles come first."""
    damaged = None  # a label with one bad time must get an error, and not pass for a title
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        delimiter = next((mark for mark in DELIMITERS if mark in line), "\t")
        cells = [cell.strip('" \n') for cell in line.rstrip(delimiter + "\n").split(delimiter)]
        times = sum(map(looks_numeric, cells[:2]))
        if times == 2:
            # With more cells it is some other table, whose header is missing or not understood.
            is_label = len(cells) <= 3 or '"' in line
            return (delimiter, number if damaged is None else damaged) if is_label else None
        if times and len(cells) == 3 and damaged is None:
            damaged = number
    return None
