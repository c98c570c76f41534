"""One row for each window, with its vector, in a single file."""

from pathlib import Path

from bittern.base.exports.choice import Choice
from bittern.base.exports.tables import iso_time, write_table
from bittern.npz import write_npz as write_rows


def write_npz(choice: Choice, out: Path) -> int:
    chunks = (rows for _, rows in choice.windows())
    return write_rows(out, chunks, choice.selection.space.dimensions, choice.provenance())


def write_csv(choice: Choice, out: Path) -> int:
    values = [f"v{n}" for n in range(choice.selection.space.dimensions)]
    lines = (
        (rows.aru, rows.site, iso_time(utc), rows.path, offset, activity, *vector)
        for _, rows in choice.windows()
        for utc, offset, activity, vector in zip(
            rows.time, rows.offset, rows.activity, rows.vectors, strict=True
        )
    )
    return write_table(out, ("aru", "site", "time", "path", "offset", "activity", *values), lines)
