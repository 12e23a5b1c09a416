"""What every reader returns: raw cells that remember where they came from."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from atrbm.errors import AtrbmError

# Input within these limits loads in 6 GB. With more memory, ATRBM_LIMITS=4 makes each 4 times so.
MAX_ROWS, MAX_ITEMS = 20_500_000, 3_000_000
MAX_TEXT = 1200 * 2**20  # bytes in the columns that are read, with eight more for each cell
BATCH = 256

type Row = tuple[int, Sequence[str]]  # a line number and its cells


@dataclass
class RawTable:
    """Columns under our names (user, item, rating, …), indexed by line number."""

    cells: pd.DataFrame
    origin: str  # the file's name, without its folder
    unit: str = "line"
    left_out: Counter[str] = field(default_factory=Counter)
    details: list[str] = field(default_factory=list)  # how the file was understood
    headers: dict[str, str] = field(default_factory=dict)  # our name → the file's own
    unread: list[str] = field(default_factory=list)  # the headers of the other columns
    assumed: list[str] = field(default_factory=list)  # sentences for a reader of the results
    used: dict[str, Any] = field(default_factory=dict)  # keys of a description that would say so
    unescape: Callable[[str], str] = str  # for titles and tags
    open_ended: bool = False  # the file stops in a time, with no line break after it

    def refuse(self, bad: ArrayLike, column: str, problem: str) -> None:
        """Raise for the first row where the mask `bad` is set, naming file, line and value."""
        rows = np.flatnonzero(np.asarray(bad))
        if len(rows):
            where = f"{self.origin}, {self.unit} {self.cells.index[rows[0]]}"
            value = show(self.cells[column].iloc[rows[0]])
            more = f" ({len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
            raise AtrbmError(f"{where}: {column} {value} {problem}{more}")


def show(value: object, width: int = 60) -> str:
    """A value in quotes, on one short line."""
    text = str(value)
    return repr(text if len(text) <= width else text[:width] + "…")


def check_size(origin: str, columns: Iterable[str], rows: int, text: int = 0) -> None:
    """Refuse a table with these columns once its rows, or its bytes of text, pass the limit."""
    factor = os.environ.get("ATRBM_LIMITS") or "1"
    if not factor.isdecimal():
        raise AtrbmError(f"ATRBM_LIMITS must be a whole number, not {factor!r}")
    most_rows = int(factor) * (MAX_ROWS if "user" in columns else MAX_ITEMS)
    most_text = int(factor) * MAX_TEXT
    if rows > most_rows or text > most_text:
        limit = f"{most_rows:,} rows" if rows > most_rows else f"{most_text >> 20:,} MiB of text"
        raise AtrbmError(
            f"{origin} is past the limit of {limit}; take a part of it or, with 6 GB of memory "
            "for each, set ATRBM_LIMITS to a multiple such as 2"
        )


def collect(rows: Iterable[Row], positions: dict[str, int], origin: str) -> pd.DataFrame:
    """The cells at `positions` as Arrow text; in batches, so that few Python strings are alive."""
    count, size = 0, 0
    lines = [np.empty(0, np.int64)]
    chunks: dict[str, list[pa.Array]] = {name: [] for name in positions}
    for batch in batched(rows, BATCH, strict=False):
        lines.append(np.array([line for line, _ in batch]))
        for name, at in positions.items():
            try:
                chunks[name].append(pa.array([cells[at] for _, cells in batch], pa.large_string()))
            except UnicodeEncodeError as error:  # JSON can spell half of a character
                line = next(line for line, cells in batch if cells[at] == error.object)
                problem = f"{name} {show(error.object)} is not valid text"
                raise AtrbmError(f"{origin}, line {line}: {problem}") from error
            size += chunks[name][-1].get_total_buffer_size()
        count += len(batch)
        check_size(origin, positions, count, size)
    columns = {
        name: pd.array(pa.chunked_array(chunks.pop(name), pa.large_string()), dtype="str")
        for name in positions
    }
    return pd.DataFrame(columns, index=np.concatenate(lines))
