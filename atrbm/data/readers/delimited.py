"""CSV and TSV files, as people and spreadsheets save them."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from atrbm.data.readers.headers import Layout, label
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, Row, collect, show
from atrbm.errors import AtrbmError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
MAX_HEADER = 100_000  # characters


class Records:
    """The rows of delimited text, each with the number of the line on which it starts."""

    def __init__(self, lines: Iterable[str], separator: str, origin: str, start: int = 1):
        self.lines, self.separator, self.origin, self.start = lines, separator, origin, start
        self.last = "\n"

    @property
    def open_ended(self) -> bool:
        """Whether the line read last has no line break."""
        return not self.last.endswith(("\n", "\r"))

    def __iter__(self) -> Iterator[Row]:
        reader = csv.reader(
            self._watched(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        line = self.start
        try:
            for cells in reader:
                yield line, cells
                line = self.start + reader.line_num
        except csv.Error as error:
            raise AtrbmError(
                f"{self.origin}, line {line}: {error}, near {show(self.last.strip())}; the file "
                'is cut off or has a stray quotation mark (inside "…", write one as "")'
            ) from error

    def _watched(self) -> Iterator[str]:
        for line in self.lines:
            self.last = line
            yield line


def read_delimited(file: File, layout: Layout) -> RawTable:
    """The header is the line, and the separator the one, that name the most columns."""
    lines = file.lines()
    top = list(islice(lines, HEADER_WITHIN))
    choices = []
    for number, line in enumerate(top, 1):
        for separator in SEPARATORS if line.strip() else "":
            with suppress(csv.Error):
                text = [line[:MAX_HEADER]]
                cells = next(csv.reader(text, delimiter=separator, skipinitialspace=True))
                choices.append((header_rank(layout, cells, number), number, separator, cells))
    if not choices:
        raise AtrbmError(f"{file.name} is empty")
    _, number, separator, header = max(choices, key=lambda choice: choice[0])
    records = Records(chain(top[number:], lines), separator, file.name, number + 1)
    table = tabulate(records, header, layout, file.name, "line", number)
    table.left_out["lines above the header"] += number - 1
    return table


def header_rank(layout: Layout, cells: Sequence[str], number: int) -> tuple[int, ...]:
    """Higher for a row that is more like the header; an earlier row wins a tie."""
    filled = sum(bool(cell.strip()) for cell in cells)
    required, optional = layout.fit(cells)
    return filled > 1, required + optional, -number, filled


def tabulate(
    rows: Iterable[Row], header: Sequence[str], layout: Layout, origin: str, unit: str, line: int
) -> RawTable:
    """The table under `header`, which is on `line`."""
    positions = layout.positions(header, f"{origin}, {unit} {line}")
    needed = layout.required + ("time",) * ("time" in positions)
    least = max(2, *(positions[name] + 1 for name in needed))
    left_out: Counter[str] = Counter()
    cells = collect(_even(rows, list(header), least, origin, left_out), positions, origin)
    table = label(RawTable(cells, origin, unit, left_out), header, positions)
    if isinstance(rows, Records):
        table.open_ended = rows.open_ended and positions.get("time") == len(header) - 1
    return table


def _even(
    rows: Iterable[Row], header: list[str], least: int, origin: str, left_out: Counter[str]
) -> Iterator[Row]:
    """The rows that hold data, as wide as the header. Past `least` cells a row may stop early."""
    width = len(header)
    named = max(at for at, cell in enumerate(header) if cell.strip()) + 1
    text = isinstance(rows, Records)
    for line, cells in rows:
        if len(cells) == named and cells[0].strip() and cells != header:
            yield line, cells
        elif not "".join(cells).strip():
            left_out["empty rows"] += 1
        elif cells == header:
            left_out["repeats of the header"] += 1
        else:
            cut = isinstance(rows, Records) and rows.open_ended and len(cells) < named
            if text and (cut or len(cells) < least or "".join(cells[width:]).strip()):
                cause = (
                    "is the file cut off, or a value missing?"
                    if len(cells) < width
                    else "put values that hold the separator in quotation marks"
                )
                found = f"{show(','.join(cells))} has {len(cells)} fields, not {named}"
                raise AtrbmError(f"{origin}, line {line}: {found}; {cause}")
            yield line, [*cells, *[""] * (width - len(cells))]
