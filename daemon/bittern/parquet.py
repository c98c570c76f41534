"""Windows as Parquet tables, as both `embed` and `export` write them."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bittern.arrays import Doubles
from bittern.rows import Rows

GROUP_ROWS = 2048
SCHEMA = pa.schema(
    {
        "site": pa.string(),
        "time": pa.timestamp("ms", "UTC"),
        "recording": pa.string(),
        "path": pa.string(),
        "offset": pa.float64(),
        "activity": pa.float32(),
        "vector": pa.list_(pa.float32()),
        "species": pa.list_(pa.struct({"label": pa.string(), "logit": pa.float32()})),
    }
)


def table_of(rows: Rows, recording: str) -> pa.Table:
    count, dimensions = rows.vectors.shape
    edges = np.arange(count + 1, dtype=np.int32) * dimensions
    columns = [
        *([rows.site] * count, _milliseconds(rows.time), [recording] * count),
        *([rows.path] * count, rows.offset, rows.activity),
        pa.ListArray.from_arrays(edges, rows.vectors.ravel()),
        [list(map(tuple, scores)) for scores in rows.species or [[]] * count],
    ]
    return pa.table(columns, schema=SCHEMA)


def _milliseconds(times: Doubles) -> NDArray[np.datetime64]:
    return np.rint(times * 1000).astype("datetime64[ms]")


def dates_of(times: Doubles) -> NDArray[np.str_]:
    return np.datetime_as_string(_milliseconds(times), "D")


def partition(aru: str, date: str) -> str:
    """The folder, as Hive names it."""
    day = "__HIVE_DEFAULT_PARTITION__" if date == "NaT" else date
    return f"aru={quote(aru, safe='')}/date={day}"


def writing(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=False)


def write_groups(writer: pq.ParquetWriter, tables: Iterable[pa.Table]) -> int:
    """Gives the number of rows. A row group for each short table would be slow to read."""
    waiting, written, count = [], 0, 0
    for table in tables:
        waiting.append(table)
        count += len(table)
        if count - written >= GROUP_ROWS:
            writer.write_table(pa.concat_tables(waiting))
            waiting, written = [], count
    if count > written:
        writer.write_table(pa.concat_tables(waiting))
    return count
