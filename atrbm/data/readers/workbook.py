"""Excel workbooks. Cells give the values that were saved with them; no formula is run."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from atrbm.data.ids import as_text
from atrbm.data.readers.delimited import tabulate
from atrbm.data.readers.headers import Layout, listing
from atrbm.data.readers.lines import HEADER_WITHIN, header_rank
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable
from atrbm.errors import AtrbmError

MAX_CELLS = 10_000_000  # a full sheet of nine columns
FILLED_CELL = re.compile(rb' r="([A-Z]+)([0-9]+)"[^>/]*>')


def has_sheet(file: File, name: str) -> bool:
    """Whether the file is a workbook with this sheet."""
    if not file.name.lower().endswith(".xlsx"):
        return False
    with _opened(file) as book:
        return name in (sheet.strip().lower() for sheet in book.sheet_names)


def read_workbook(file: File, layout: Layout) -> RawTable:
    """The sheet called "ratings" or "items", or else the one sheet that has the columns."""
    with _opened(file) as book:
        _check_extents(file)
        names = book.sheet_names
        chosen = [name for name in names if name.strip().lower() == layout.kind] or names
        sheets = {
            n: book.get_sheet_by_name(n, load_merged_cells=False).to_python(skip_empty_area=False)
            for n in chosen
        }
    headers = {}
    for name, rows in sheets.items():
        top = [(n, list(map(as_text, row))) for n, row in enumerate(rows[:HEADER_WITHIN], 1)]
        if top:
            headers[name] = max(top, key=lambda row: header_rank(layout, row[1], row[0]))
    if not headers:
        raise AtrbmError(f"{file.name} is empty")
    fits = {name: layout.fit(header) for name, (_, header) in headers.items()}
    best = max(fits.values())
    complete = [
        name for name, fit in fits.items() if fit == best and fit[0] == len(layout.required)
    ]
    if len(complete) > 1:
        raise AtrbmError(
            f"{file.name}: the sheets {listing(complete)} could each hold the {layout.kind}; "
            f"name the right one {layout.kind!r}"
        )
    name = max(fits, key=fits.__getitem__)
    number, header = headers[name]
    origin = file.name if len(names) == 1 else f"{file.name}, sheet {name}"
    body = enumerate((list(map(as_text, row)) for row in sheets[name][number:]), number + 1)
    table = tabulate(body, header, layout, origin, "row", number)
    table.left_out["rows above the header"] += number - 1
    return table


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        with zipfile.ZipFile(stream) as archive:
            file.check_unpacked(sum(part.file_size for part in archive.infolist()))
        stream.seek(0)
        try:
            yield CalamineWorkbook.from_filelike(stream)
        except CalamineError as error:
            problem = "is damaged or not a workbook; save it again as xlsx or as CSV"
            raise AtrbmError(f"{file.name} {problem}") from error


def _check_extents(file: File) -> None:
    """A sheet is read as one rectangle, so a single far-off cell could take all memory."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        cells = 0
        for part in archive.namelist():
            if "worksheets/" in part:
                with archive.open(part) as xml:
                    letters, row = _far_corner(xml)
                columns = 0
                for letter in letters:
                    columns = 26 * columns + ord(letter) - ord("A") + 1
                cells += columns * row
                if cells > MAX_CELLS:
                    raise AtrbmError(
                        f"{file.name}: a sheet reaches to cell {letters}{row}, past the limit of "
                        f"{MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
                    )


def _far_corner(xml: Any) -> tuple[str, int]:
    """The last column and row with a value. The size that a sheet itself states may be wrong."""
    column, row, block = b"", 0, b""
    while more := xml.read(2**20):
        block = block[-200:] + more
        if found := FILLED_CELL.findall(block):
            columns, rows = map(set, zip(*found, strict=True))
            column = max(column, *columns, key=lambda letters: (len(letters), letters))
            row = max(row, *map(int, rows))
    return column.decode(), row
