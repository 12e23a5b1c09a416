"""A user's own ratings, with or without a table of items."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atrbm.data.dataset import Dataset
from atrbm.data.readers.delimited import read_delimited
from atrbm.data.readers.frames import read_parquet
from atrbm.data.readers.headers import Layout, items_layout, listing, ratings_layout
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable
from atrbm.data.readers.workbook import has_sheet, read_workbook
from atrbm.errors import AtrbmError

READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".csv.gz": read_delimited,
    ".tsv.gz": read_delimited,
    ".parquet": read_parquet,
    ".xlsx": read_workbook,
}


def find(paths: Sequence[Path], stem: str) -> Path | None:
    """The one file that is called `stem`, in any format and any case."""
    found = [path for path in paths if path.name.lower() in [stem + end for end in READERS]]
    if len(found) > 1:
        names = listing([path.name for path in found])
        raise AtrbmError(f"{names} could each be the {stem} file; keep one of them in the folder")
    return found[0] if found else None


def read_own(files: Sequence[File], columns: Mapping[str, str] | None = None) -> Dataset:
    """`files` is the ratings, then the items if they have a file of their own."""
    columns = columns or {}
    ratings = _read(files[0], ratings_layout(columns))
    two_sheets = files[0].name.lower().endswith(".xlsx") and has_sheet(files[0], "items")
    items = _read(files[-1], items_layout(columns)) if len(files) > 1 or two_sheets else None
    if items is None and (wanted := [name for name in items_layout().optional if name in columns]):
        raise AtrbmError(f"--columns names {wanted[0]}, but there is no items.csv to hold it")
    used = [table.headers["item"].casefold() for table in (ratings, items) if table]
    if "item" in columns and columns["item"].strip().casefold() not in used:
        raise AtrbmError(f"{ratings.origin}: no item column {columns['item']!r}; check --columns")
    return Dataset.from_tables(ratings, items)


def _read(file: File, layout: Layout) -> RawTable:
    for ending, read in READERS.items():
        if file.name.lower().endswith(ending):
            return read(file, layout)
    raise AtrbmError(f"cannot read {file.name}; save it as one of {', '.join(READERS)}")
