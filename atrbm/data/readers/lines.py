"""Lines of text as cells: which separator a file has, and where its header is, if it has one."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from atrbm.data.description import settle
from atrbm.data.readers.headers import Layout
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import Row, show
from atrbm.data.readers.values import NUMBER
from atrbm.errors import AtrbmError

SEPARATORS = ("::", "\t", ";", "|", ",", " ")
HEADER_WITHIN = 50  # lines
MAX_HEADER = 100_000  # characters


class Header(NamedTuple):
    """How a file is laid out."""

    cells: list[str]
    separator: str
    line: int  # the data starts below this line
    assumed: bool = False  # the file names no columns, and `cells` is what they are taken for


class Records:
    """The rows of delimited text, each with the number of the line on which it starts."""

    def __init__(
        self, lines: Iterable[str], separator: str, origin: str, start: int = 1, quoted: bool = True
    ):
        self.lines, self.separator, self.origin, self.start = lines, separator, origin, start
        self.quoted, self.last = quoted and len(separator) == 1, "\n"

    @property
    def open_ended(self) -> bool:
        """Whether the line read last has no line break."""
        return not self.last.endswith(("\n", "\r"))

    def __iter__(self) -> Iterator[Row]:
        if not self.quoted:
            for line, text in enumerate(self._watched(), self.start):
                yield line, text.rstrip("\r\n").split(self.separator)
            return
        reader = csv.reader(
            self._watched(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        line = self.start
        try:
            for cells in reader:
                yield line, cells
                line = self.start + reader.line_num
        except csv.Error as error:
            if "field limit" in str(error) and self.start + reader.line_num - 1 == line:
                problem = f"a cell is too long, past the limit of {csv.field_size_limit():,}"
                raise AtrbmError(f"{self.origin}, line {line}: {problem} characters") from error
            raise AtrbmError(
                f"{self.origin}, line {line}: {error}, near {show(self.last.strip())}; the file "
                'is cut off or has a stray quotation mark (inside "…", write one as "")'
            ) from error

    def _watched(self) -> Iterator[str]:
        for line in self.lines:
            self.last = line
            yield line


def find_header(file: File, layout: Layout) -> Header:
    """The line, and the separator, that name the most columns; unless the first line is data."""
    top = enumerate(islice(file.lines(), HEADER_WITHIN), 1)
    lines = {number: line for number, line in top if line.strip()}
    if not lines:
        raise AtrbmError(f"{file.name} is empty")
    last_line, headers = lines[max(lines)], []
    for number, line in lines.items():
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            # A title has spaces too, but not as many as the data below it.
            is_spaced = len(cells) == len(_cells(last_line, " ")) and ", " not in line
            if separator != " " or is_spaced:
                headers.append(Header(cells, separator, number))
    best = max(headers, key=lambda header: header_rank(layout, header.cells, header.line))
    names_its_columns = layout.fit(best.cells)[0] == len(layout.required)
    if layout.places or not (names_its_columns or set(layout.given) & set(layout.required)):
        return _without_header(lines, layout, file.name) or best
    return best


def header_rank(layout: Layout, cells: Sequence[str], number: int) -> tuple[int, ...]:
    """Higher for a row that is more like the header; an earlier row wins a tie."""
    filled = sum(bool(cell.strip()) for cell in cells)
    required, optional = layout.fit(cells)
    return filled > 1, required + optional, -number, filled


def _cells(line: str, separator: str) -> list[str]:
    with suppress(AtrbmError):
        for _, cells in Records([line[:MAX_HEADER].strip(" \r\n")], separator, ""):
            return list(cells)
    return [line.strip()]


def _without_header(lines: dict[int, str], layout: Layout, origin: str) -> Header | None:
    """The usual order of the columns, if the first line looks like data."""
    marks = [mark for mark in SEPARATORS if len(_cells(lines[min(lines)], mark)) > 1]
    if not marks:
        return None
    rows = [[cell.strip() for cell in _cells(line, marks[0])] for line in lines.values()]
    line = 0
    if rows[0] == [str(at) for at in range(len(rows[0]))] and rows[1:]:  # as pandas numbers them
        rows, line = rows[1:], min(lines)
    if layout.places:
        names: list[str] | None = _placed(layout, len(rows[0]), origin)
    elif layout.kind == "ratings":
        names = _ratings_order(rows, origin, ends_in_time=marks[0] == "::")
    else:
        names = _items_order(rows[0], layout.kind)
    return Header(names, marks[0], line, assumed=True) if names else None


def _placed(layout: Layout, width: int, origin: str) -> list[str]:
    names = {at: name for name, at in layout.places.items()}
    if max(names) > width or not set(layout.required) <= set(layout.places):
        raise AtrbmError(f"{origin}: positions must include user and item, and go up to {width}")
    return [names.get(at, "") for at in range(1, width + 1)]


def _ratings_order(rows: list[list[str]], origin: str, ends_in_time: bool) -> list[str] | None:
    """User and item, then a rating, a time or both."""
    ids, rest = rows[0][:2], rows[0][2:]
    is_data = all(re.match("[-+.]?[0-9]", cell) for cell in rest[:2])
    if not is_data or not (rest or all(re.search("[0-9]", cell) for cell in ids)):
        return None  # words: a header that we do not know
    roles = [_role([row[at] for row in rows if len(row) > at]) for at in range(2, len(rows[0]))]
    if ends_in_time and len(roles) == 2:
        roles = ["rating", "time"]
    if len(set(roles)) < len(roles):
        cure = settle(columns={"user": 1, "item": 2, "rating": 3})
        problem = f"{len(rows[0])} columns and no header that we know"
        raise AtrbmError(f"{origin} has {problem}; to place them, {cure}")
    return ["user", "item", *roles]


def _role(cells: list[str]) -> str:
    """Whether a column after the ids holds ratings or times."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(NUMBER, cell)]
    return "rating" if 2 * len(numbers) >= len(cells) and max(numbers) < 1e7 else "time"


def _items_order(first: list[str], kind: str) -> list[str] | None:
    """As in MovieLens's movies.dat and tags.dat."""
    order = ["item", "title", "tags"]
    if kind == "tags":
        order = ["item", "tags"] if len(first) == 2 else ["user", "item", "tags", "time"]
    is_data = re.search("[0-9]", first[0]) and len(first) <= len(order)
    return order[: len(first)] if is_data else None
