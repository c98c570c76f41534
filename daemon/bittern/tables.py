"""Delimited tables as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from bittern.errors import BitternError

MAX_BYTES = 100_000_000
MAX_TITLE_LINES = 50
DELIMITERS = "\t;,|"
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# Spreadsheets and Bittern's exports put an apostrophe before text that looks like a formula.
_FORMULA_GUARD = re.compile(r"\A'(?='*[=+\-@])")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff]")


class NoHeaderError(BitternError):
    """The file is not the kind of table that was asked for."""


@dataclass(frozen=True)
class Row:
    where: str  # the file and line, to begin a message with
    cells: dict[str, str]  # by `column_key`, with every column of the table

    def get(self, column: str | None) -> str:
        return self.cells.get(column or "", "")


@dataclass(frozen=True)
class Table:
    path: Path
    headers: dict[str, str]  # as written, by `column_key`
    rows: list[Row]

    def column(self, *names: str) -> str | None:
        """The first of these columns that has a value, or else the first that is there."""
        present = [key for key in map(column_key, names) if key in self.headers]
        filled = (key for key in present if any(row.cells[key] for row in self.rows))
        return next(filled, present[0] if present else None)


def column_key(header: str) -> str:
    """The same for `Begin Time (s)`, `begin_time_s` and `BeginTimeS`."""
    return re.sub(r"[\W_]", "", header.casefold())


def read_table(path: Path, known: Collection[str]) -> Table:
    """The header is the first line with the most `known` column names, which must be two or more.

    Titles above it, empty rows, comments, totals and repeats of the header are passed over.
    """
    lines, keys = read_lines(path), set(map(column_key, known))
    first, delimiter = _find_header(path, lines, keys)
    records = read_records(path, lines, delimiter, first)
    where, written = next(records)
    columns = [column_key(header) for header in written]
    for header, key in zip(written, columns, strict=True):
        if key in keys and columns.count(key) > 1:
            raise BitternError(f"{where}: two columns are named {header!r}; rename or remove one")
    rows = []
    for where, cells in records:
        if any(cells[len(columns) :]):
            raise BitternError(
                f"{where}: more cells than the header has names; name every column, and put "
                f"quotes round any text or number that holds {delimiter!r}"
            )
        if column_key(cells[0]) != columns[0] or list(map(column_key, cells)) != columns:
            padded = cells + [""] * (len(columns) - len(cells))
            rows.append(Row(where, {k: v for k, v in zip(columns, padded, strict=False) if k}))
    return Table(path, {k: v for k, v in zip(columns, written, strict=True) if k}, rows)


def read_lines(path: Path) -> list[str]:
    if path.suffix.lower() in WORKBOOKS:
        raise BitternError(f"{path} is a workbook; save its sheet as CSV UTF-8")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BitternError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; split it")
        with path.open(encoding="utf-8-sig") as file:
            return file.readlines()
    except UnicodeError as error:
        raise BitternError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except OSError as error:
        raise BitternError(f"cannot read {path}: {error.strerror}") from error


def read_records(
    path: Path, lines: list[str], delimiter: str, first: int = 0
) -> Iterator[tuple[str, list[str]]]:
    """Where each row from `lines[first]` on is, and its trimmed cells."""
    reader, start = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True), first
    try:
        for record in reader:
            end = first + reader.line_num
            if end - start > 1:
                _refuse_swallowed_rows(lines[start:end], record, delimiter)
            cells = [_tidy(cell) for cell in record]
            if _holds_data(cells):
                yield f"{path}, line {start + 1}", cells
            start = end
    except csv.Error as error:
        raise BitternError(
            f"{path}, line {start + 1}: a quotation mark opens a cell and none closes it ({error})"
        ) from error


def _holds_data(cells: list[str]) -> bool:
    if not any(cells) or _TOTAL.fullmatch(cells[0]):
        return False
    return any(cells[1:]) or not cells[0].startswith(("#", "```"))


def _refuse_swallowed_rows(lines: list[str], record: list[str], delimiter: str) -> None:
    list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    if any("\n" in cell and cell.count(delimiter) >= max(2, len(record) - 1) for cell in record):
        raise csv.Error("it takes in the next row")


def _tidy(cell: str) -> str:
    return _FORMULA_GUARD.sub("", _INVISIBLE.sub("", cell).strip())


def _find_header(path: Path, lines: list[str], keys: set[str]) -> tuple[int, str]:
    best, found = 1, None
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in DELIMITERS:
            named = len(keys.intersection(map(column_key, line.split(delimiter))))
            if named > best:
                best, found = named, (number, delimiter)
    if not found:
        raise NoHeaderError(
            f"{path} has no header row with two known column names, separated by tabs, commas "
            f"or semicolons, in its first {MAX_TITLE_LINES} lines"
        )
    return found
