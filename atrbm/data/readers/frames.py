"""Tables that have typed columns already: DataFrames and Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from atrbm.data.readers.headers import Layout, label
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, check_size
from atrbm.errors import AtrbmError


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
    """Its size is checked before it is unpacked, since a small file can unpack to any size."""
    with _opened(file) as parquet:
        header, metadata = parquet.schema_arrow.names, parquet.metadata
        positions = layout.positions(header, file.name)
        names, size = sorted({header[at] for at in positions.values()}), 0
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema.partition(".")[0] in names or chunk.path_in_schema in names:
                    size += max(chunk.total_uncompressed_size, 8 * chunk.num_values)
        check_size(file.name, positions, metadata.num_rows, size)
        leaves = [column.path for column in parquet.schema]
    with _opened(file, read_dictionary=leaves) as parquet:  # each distinct text once
        table = parquet.read(names)
        size = sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks)
        check_size(file.name, positions, metadata.num_rows, size)
        cells = {name: _series(table[header[at]]) for name, at in positions.items()}
    frame = pd.DataFrame(cells).set_axis(range(1, len(table) + 1))
    return label(RawTable(frame, file.name, "row"), header, positions)


@contextmanager
def _opened(file: File, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with file.open() as stream:
        try:
            yield pq.ParquetFile(stream, **options)
        except MemoryError:  # Arrow's own is also an ArrowException
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
            problem = "is cut off, damaged or not Parquet; copy or export it again"
            raise AtrbmError(f"{file.name} {problem}") from error


def _text_bytes(array: pa.Array) -> int:
    """What the texts of a column take once each is written out."""
    while hasattr(array, "flatten") and hasattr(array, "offsets"):  # lists
        array = array.flatten()
    if not pa.types.is_dictionary(array.type):
        return 0
    lengths = pc.binary_length(array.dictionary.cast(pa.large_string())).take(array.indices)
    return 8 * len(array) + pc.sum(lengths, min_count=0).as_py()


def _series(column: pa.ChunkedArray) -> pd.Series:
    """Whole numbers with an empty cell go by way of text, or they would become rounded floats."""
    is_whole_with_gaps = pa.types.is_integer(column.type) and column.null_count
    if is_whole_with_gaps or pa.types.is_dictionary(column.type):
        return column.cast(pa.large_string()).to_pandas()
    return column.to_pandas()
