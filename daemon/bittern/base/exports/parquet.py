"""Windows as Parquet, in folders by ARU and UTC date."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from bittern.base.exports.choice import Choice
from bittern.parquet import SCHEMA, dates_of, partition, table_of, write_groups, writing


def write_parquet(choice: Choice, out: Path) -> int:
    schema = SCHEMA.with_metadata({"bittern": choice.provenance()})
    count, days = 0, itertools.groupby(_pieces(choice), lambda piece: piece[0])
    for number, (folder, pieces) in enumerate(days):
        (out / folder).mkdir(parents=True, exist_ok=True)
        with writing(out / folder / f"part-{number}.parquet", schema) as writer:
            count += write_groups(writer, (table for _, table in pieces))
    if not count:  # readers still need the columns
        writing(out / "part-0.parquet", schema).close()
    return count


def _pieces(choice: Choice) -> Iterator[tuple[str, pa.Table]]:
    for track, rows in choice.windows():
        table, dates = table_of(rows, track.recording.id), dates_of(rows.time)
        for date in np.unique(dates):
            yield partition(rows.aru, date), table.filter(dates == date)
