"""Tables that have typed columns already: DataFrames and Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa

from atrbm.data.readers.headers import Layout, label
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, check_size
from atrbm.errors import AtrbmError

PARQUET_BATCH = 4096  # rows


def read_frame(frame: pd.DataFrame, layout: Layout, origin: str) -> RawTable:
    """The index counts as a column if it has a name, or if the items have no other id."""
    if not isinstance(frame, pd.DataFrame):
        raise AtrbmError(f"{origin} must be a DataFrame, not {type(frame).__name__}")
    columns = [(str(name), frame.iloc[:, at].array) for at, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        if name is not None and name not in frame.columns:
            columns.append((str(name), frame.index.get_level_values(level).array))
    header = [name for name, _ in columns]
    # The default index 0, 1, 2… numbers rows: taken for ids, it would attach the wrong tags.
    numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.start == 0
    own_index = frame.index.nlevels == 1 and (frame.index.name is not None or not numbered)
    if layout.kind == "items" and own_index and not layout.matches("item", header):
        header.append("item")
        columns.append(("item", frame.index.array))
    positions = layout.positions(header, origin)
    cells = pd.DataFrame({name: columns[at][1] for name, at in positions.items()})
    return label(RawTable(cells.set_axis(frame.index), origin, "row"), header, positions)


def parquet_header(file: File) -> list[str]:
    """The names of the columns."""
    with _opened(file) as parquet:
        return parquet.schema_arrow.names


def read_parquet(file: File, layout: Layout) -> RawTable:
    """In batches, since a small file can unpack to any size."""
    with _opened(file) as parquet:
        header = parquet.schema_arrow.names
        positions = layout.positions(header, file.name)
        check_size(file.name, positions, parquet.metadata.num_rows)
        names, batches, size = sorted({header[at] for at in positions.values()}), [], 0
        for batch in parquet.iter_batches(PARQUET_BATCH, columns=names):
            batches.append(batch)
            size += batch.get_total_buffer_size()
            check_size(file.name, positions, 0, size)
        table = pa.Table.from_batches(batches) if batches else parquet.read(names)
        cells = {name: _series(table[header[at]]) for name, at in positions.items()}
    frame = pd.DataFrame(cells).set_axis(range(1, len(table) + 1))
    return label(RawTable(frame, file.name, "row"), header, positions)


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with file.open() as stream:
        try:
            yield pq.ParquetFile(stream)
        except MemoryError:  # Arrow's own is also an ArrowException
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
            problem = "is cut off, damaged or not Parquet; copy or export it again"
            raise AtrbmError(f"{file.name} {problem}") from error


def _series(column: pa.ChunkedArray) -> pd.Series:
    """Whole numbers with an empty cell go by way of text, or they would become rounded floats."""
    if pa.types.is_integer(column.type) and column.null_count:
        return column.cast(pa.large_string()).to_pandas()
    return column.to_pandas()
