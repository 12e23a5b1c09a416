"""Excel workbooks. Cells give the values that were saved with them; no formula is run."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from atrbm.data.readers.delimited import HEADER_WITHIN, header_rank, tabulate
from atrbm.data.readers.headers import Layout, listing
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable
from atrbm.data.readers.values import as_text
from atrbm.errors import AtrbmError

MAX_CELLS = 50_000_000


def has_sheet(file: File, name: str) -> bool:
    with _opened(file) as book:
        return name in (sheet.strip().lower() for sheet in book.sheet_names)


def read_workbook(file: File, layout: Layout) -> RawTable:
    """The sheet called "ratings" or "items", or else the one sheet that has the columns."""
    with _opened(file) as book:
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
    complete = [name for name, fit in fits.items() if fit[0] == len(layout.required)]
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
            for part in archive.namelist():
                with archive.open(part) as xml:
                    _check_extent(file, xml.read(4096))
        stream.seek(0)
        try:
            yield CalamineWorkbook.from_filelike(stream)
        except CalamineError as error:
            problem = "is damaged or not a workbook; save it again as xlsx or as CSV"
            raise AtrbmError(f"{file.name} {problem}") from error


def _check_extent(file: File, xml: bytes) -> None:
    """A sheet is read as one rectangle, so a single far-off cell could take all memory."""
    if corner := re.search(rb'dimension ref="\w+:([A-Z]+)([0-9]+)"', xml):
        columns = sum((letter - 64) * 26**at for at, letter in enumerate(corner[1][::-1]))
        if columns * int(corner[2]) > MAX_CELLS:
            raise AtrbmError(
                f"{file.name}: a sheet reaches to cell {(corner[1] + corner[2]).decode()}, past "
                f"the limit of {MAX_CELLS:,} cells; delete stray cells, or save it as CSV"
            )
