"""Users' text, kept as text wherever it is shown."""

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path


def as_cell(text: str) -> str:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{text}" if re.match(r"'*[=+\-@\t\r]", text) else text


def as_line(text: str) -> str:
    """A terminal would obey control characters."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def as_time(utc: float) -> str:
    return datetime.fromtimestamp(utc, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def as_duration(seconds: float) -> str:
    units = ("days", 86400), ("h", 3600), ("min", 60)
    return next(
        (f"{seconds / size:.1f} {name}" for name, size in units if seconds >= 2 * size),
        f"{seconds:.0f} s",
    )


def as_table(rows: Iterable[Iterable[object]]) -> str:
    cells = [[as_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def printable(path: Path | str) -> str:
    """A file's name need not be UTF-8, but whatever stores or shows it must be."""
    return os.fsencode(path).decode(errors="backslashreplace")
