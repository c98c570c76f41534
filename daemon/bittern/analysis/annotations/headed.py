"""Tables with a header: Raven selections, CSV files of spans, and lists of whole clips."""

import logging
import re
from pathlib import Path

from bittern.analysis.annotations import columns
from bittern.analysis.annotations.annotation import Annotation, band_between
from bittern.analysis.annotations.numbers import HERTZ, SECONDS, Numbers
from bittern.errors import BitternError, did_you_mean
from bittern.tables import NoHeaderError, Row, Table, read_table

log = logging.getLogger(__name__)

_LIKE_A_START = re.compile(r"start|begin|onset")


def read_headed(path: Path, label_column: str | None) -> list[Annotation]:
    table = read_table(path, [*columns.KNOWN, *([label_column] if label_column else [])])
    reader = _Reader(table, label_column)
    annotations: dict[object, Annotation] = {}
    for row in table.rows:
        one = reader.annotation(row)
        # Raven repeats a selection for each view and channel; a spectrogram's row has the box.
        key = row.get(columns.SELECTION) or row.where, one.audio, one.start, one.end
        if key not in annotations or (one.label and "spectrogram" in row.get(columns.VIEW).lower()):
            annotations[key] = one
    _refuse_repeated_files(table, list(annotations.values()))
    return list(annotations.values())


class _Reader:
    def __init__(self, table: Table, label_column: str | None) -> None:
        self.table, find = table, table.column
        self.audio, self.aru = find(*columns.AUDIO), find(*columns.ARU)
        self.start, self.end = find(*columns.START), find(*columns.END)
        self.duration, self.file_offset = find(*columns.DURATION), find(*columns.FILE_OFFSET)
        if self.start:
            self.end = self.end or (None if self.duration else find(*columns.OFFSET))
        elif self.duration or self.end:
            self.start = self.file_offset or find(*columns.OFFSET)
        self.low, self.high = find(*columns.LOW), find(*columns.HIGH)
        self._refuse_missing_columns()
        self.label = _label_column(table, label_column)
        numeric = self.start, self.end, self.duration, self.file_offset, self.low, self.high
        self.numbers = Numbers(row.get(column) for row in table.rows for column in numeric)

    def annotation(self, row: Row) -> Annotation:
        if row.get(self.start).strip("()[]").lower() in SECONDS:
            raise BitternError(f"{row.where}: put units in the header, as in 'start (s)'")
        if self.audio and not row.get(self.audio):
            raise BitternError(f"{row.where}: no file under {self.table.headers[self.audio]!r}")
        start, end = self._span(row)
        low, high = self._number(row, self.low, HERTZ), self._number(row, self.high, HERTZ)
        return Annotation(
            source=self.table.path,
            where=row.where,
            audio=row.get(self.audio),
            label=" ".join(row.get(self.label).split()),
            start=start,
            end=end,
            band=band_between(low, high, row.where),
            aru=row.get(self.aru),
            group=row.get(columns.GROUP),
            dataset=row.get(columns.DATASET),
            unheard=row.get(columns.LABEL_SOURCE).lower() in ("spread", "cluster"),
        )

    def _span(self, row: Row) -> tuple[float, float | None]:
        start, end = self._number(row, self.start), self._number(row, self.end)
        if start is None and end is None and self.audio:
            return 0.0, None
        if end is None and start is not None:
            length = self._number(row, self.duration)
            end = None if length is None else start + length
        if start is None or end is None:
            raise BitternError(f"{row.where}: a sound needs both a start and an end")
        # Over a sequence of files, Raven's times run on from one file to the next.
        offset = self._number(row, self.file_offset) if self.audio else None
        return (start, end) if offset is None else (offset, round(offset + end - start, 9))

    def _number(
        self, row: Row, column: str | None, units: dict[str, float] = SECONDS
    ) -> float | None:
        if not column:
            return None
        where = f"{row.where}, {self.table.headers[column]!r}"
        return self.numbers.read(row.get(column), where, units, columns.SCALES[column])

    def _refuse_missing_columns(self) -> None:
        table, has = self.table, _has(self.table)
        if not (self.audio or self.start or self.end):
            raise NoHeaderError(f"{table.path} has no column 'file', 'start' or 'end'; {has}")
        if not self.start and (self.end or any(map(_LIKE_A_START.search, table.headers))):
            raise BitternError(f"{table.path} needs a column 'start', in seconds; {has}")
        if self.start and not (self.end or self.duration):
            raise BitternError(f"{table.path} needs a column 'end' or 'duration'; {has}")
        in_sequence = self.audio in ("beginpath", "beginfile") and self.start
        if (
            in_sequence
            and not self.file_offset
            and len({r.get(self.audio) for r in table.rows}) > 1
        ):
            raise BitternError(
                f"{table.path} spans several files but has no 'File Offset (s)', so its times "
                "cannot be placed; add that measurement in Raven and save the table again"
            )


def _label_column(table: Table, chosen: str | None) -> str | None:
    column = table.column(chosen) if chosen else table.column(*columns.LABEL)
    if column is None and chosen:
        advice = did_you_mean(chosen, table.headers.values())
        raise BitternError(f"{table.path} has no column {chosen!r}{advice}")
    if column is None and table.rows:
        raise BitternError(
            f"{table.path} has no column of labels; name one with --label-column; {_has(table)}"
        )
    others = [key for key in columns.LABEL if key != column and any(r.get(key) for r in table.rows)]
    if column and others and not chosen:
        taken, left = table.headers[column], table.headers[others[0]]
        log.warning("labels are from %r, not %r; --label-column changes that", taken, left)
    return column


def _refuse_repeated_files(table: Table, annotations: list[Annotation]) -> None:
    """Rows that differ about one whole file are likely to have times under names not known."""
    labels: dict[str, str] = {}
    for one in annotations:
        if one.end is None and labels.setdefault(one.audio, one.label) != one.label:
            raise BitternError(
                f"{one.where}: {one.audio} already has another label, and no times tell the two "
                f"apart; give columns 'start' and 'end'; {_has(table)}"
            )


def _has(table: Table) -> str:
    return f"its columns are {', '.join(map(repr, table.headers.values()))}"
