"""Any file as a raw table: which reader its ending needs, and what two published formats add."""

import html
from collections.abc import Callable
from itertools import compress

from atrbm.data.readers.delimited import read_delimited
from atrbm.data.readers.frames import read_parquet
from atrbm.data.readers.headers import Layout
from atrbm.data.readers.lines import Records
from atrbm.data.readers.markup import plain_text
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, collect, show
from atrbm.data.readers.workbook import read_workbook
from atrbm.errors import AtrbmError

TEXT = (".csv", ".tsv", ".txt", ".dat", ".data", ".base", ".inter", ".item")
ENDINGS = (*TEXT, *(f"{ending}.gz" for ending in TEXT), ".parquet", ".xlsx")
UNREAD = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".xls", ".ods", ".zip")
# The flags that end each line of MovieLens 100K's u.item, after one for "unknown".
GENRES = (
    "Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|"
    "Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def read_table(file: File, layout: Layout) -> RawTable:
    """The columns of `layout`, whatever the format."""
    table = _reader(file.name.lower())(file, layout)
    if any(header.endswith(":token") for header in table.headers.values()):
        table.unescape = plain_text  # RecBole's files keep the markup of Amazon's pages
    elif file.name.lower().endswith((".dat", ".dat.gz")):
        table.unescape = html.unescape
    return table


def _reader(name: str) -> Callable[[File, Layout], RawTable]:
    if name.endswith(UNREAD):
        raise AtrbmError(f"cannot read {name}; save it as CSV, Parquet or xlsx")
    if name.endswith(".parquet"):
        return read_parquet
    if name.endswith(".xlsx"):
        return read_workbook
    return _read_u_item if name == "u.item" else read_delimited


def _read_u_item(file: File, layout: Layout) -> RawTable:
    genres, films = GENRES.split("|"), []
    for line, cells in Records(file.lines(), "|", file.name, quoted=False):
        if len(cells) == 6 + len(genres):
            flags = [flag == "1" for flag in cells[6:]]
            films.append((line, [*cells[:2], "|".join(compress(genres, flags))]))
        elif "".join(cells).strip():
            found = f"{show('|'.join(cells))} has {len(cells)} fields, not {6 + len(genres)}"
            raise AtrbmError(f"{file.name}, line {line}: {found}; is the file cut off?")
    return RawTable(collect(films, {"item": 0, "title": 1, "tags": 2}, file.name), file.name)
