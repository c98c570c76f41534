"""Windows as Parquet, in folders by ARU and UTC date as Hive names them."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bittern.base.exports.choice import Choice

GROUP_ROWS = 2048


def write_parquet(choice: Choice, out: Path) -> int:
    schema = pa.schema(
        {
            "site": pa.string(),
            "time": pa.timestamp("ms", "UTC"),
            "recording": pa.string(),
            "path": pa.string(),
            "offset": pa.float64(),
            "activity": pa.float32(),
            "vector": pa.list_(pa.float32()),
        },
        metadata={"bittern": choice.provenance()},
    )
    count, days = 0, itertools.groupby(_pieces(choice, schema), lambda piece: piece[0])
    for number, (folder, pieces) in enumerate(days):
        (out / folder).mkdir(parents=True, exist_ok=True)
        path = out / folder / f"part-{number}.parquet"
        with pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=False) as writer:
            for group in _groups(table for _, table in pieces):
                writer.write_table(group)
                count += len(group)
    if not count:  # readers still need the columns
        pq.write_table(schema.empty_table(), out / "part-0.parquet")
    return count


def _pieces(choice: Choice, schema: pa.Schema) -> Iterator[tuple[str, pa.Table]]:
    for track, rows in choice.windows():
        times = np.rint(rows.time * 1000).astype("datetime64[ms]")
        dates = np.datetime_as_string(times, "D")
        for date in np.unique(dates):
            on = dates == date
            count, vectors = int(on.sum()), rows.vectors[on]
            edges = np.arange(count + 1, dtype=np.int32) * vectors.shape[1]
            columns = [
                *([rows.site] * count, times[on], [track.recording.id] * count),
                *([rows.path] * count, rows.offset[on], rows.activity[on]),
                pa.ListArray.from_arrays(edges, vectors.ravel()),
            ]
            day = "__HIVE_DEFAULT_PARTITION__" if date == "NaT" else date
            yield f"aru={quote(rows.aru, safe='')}/date={day}", pa.table(columns, schema=schema)


def _groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """A row group for each short recording would make the files slow to read."""
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)
