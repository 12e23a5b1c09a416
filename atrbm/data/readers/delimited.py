"""Text with a separator, as people, spreadsheets and publishers save it."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from atrbm.data.readers.headers import Layout, label
from atrbm.data.readers.lines import Header, Records, find_header
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, Row, check_size, collect, show
from atrbm.errors import AtrbmError

PLAIN_CELL = "^[-+#.:/_0-9A-Za-z]+$"


def read_delimited(file: File, layout: Layout, header: Header | None = None) -> RawTable:
    """The columns of `layout`, under this header or the one that the file is found to have."""
    header = header or find_header(file, layout)
    if header.assumed:
        layout = Layout(layout.kind, layout.required, layout.optional)
    table = _read_plain(file, layout, header)
    if table is None:
        is_recbole = header.separator == "\t" and header.cells[0].endswith(":token")
        lines = islice(file.lines(), header.line, None)
        records = Records(lines, header.separator, file.name, header.line + 1, not is_recbole)
        table = tabulate(records, header.cells, layout, file.name, "line", header.line)
    if not header.assumed:
        table.left_out["lines above the header"] += header.line - 1
    else:
        columns = ", ".join(name or "(not read)" for name in header.cells)
        table.details, table.headers = [f"no header, read as {columns}"], {}
        if layout.kind == "ratings":
            table.used["columns"] = {name: at for at, name in enumerate(header.cells, 1) if name}
            if header.separator != "::" and file.name != "u.data":  # these formats fix the order
                table.assumed.append(f"{file.name} has no header, and is read as {columns}.")
    return table


def _read_plain(file: File, layout: Layout, header: Header) -> RawTable | None:
    """Ratings with nothing but plain cells, far sooner than `tabulate`; None for any others."""
    if layout.kind != "ratings" or header.line > 1 or file.name.lower().endswith(".gz"):
        return None
    positions = layout.positions(header.cells, f"{file.name}, line {header.line}")
    stride = len(header.separator)  # "::" is two colons with an empty field between them
    fields = [str(at) for at in range(stride * (len(header.cells) - 1) + 1)]
    kept, batches, rows, size = [fields[stride * at] for at in positions.values()], [], 0, 0
    with file.open() as stream:
        stream.seek(-1, os.SEEK_END)
        open_ended = stream.read() not in b"\r\n"
        stream.seek(0)
        try:
            for batch in arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    column_names=fields, skip_rows=header.line, use_threads=False
                ),
                arrow_csv.ParseOptions(
                    delimiter=header.separator[0], quote_char=False, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.large_string())),
            ):
                for at, column in enumerate(batch.columns):
                    pattern = "^$" if at % stride else PLAIN_CELL
                    if not pc.all(pc.match_substring_regex(column, pattern)).as_py():
                        return None
                if pc.any(pc.equal(batch["0"], header.cells[0])).as_py():
                    return None
                batches.append(batch.select(kept))
                rows, size = rows + len(batch), size + batches[-1].nbytes
                check_size(file.name, positions, rows, size)
        except pa.ArrowInvalid:
            return None
    if not rows:
        return None
    cells = pa.Table.from_batches(batches).rename_columns(list(positions)).to_pandas()
    table = RawTable(cells.set_axis(range(header.line + 1, header.line + 1 + rows)), file.name)
    table.open_ended = open_ended and positions.get("time") == len(header.cells) - 1
    return label(table, header.cells, positions)


def tabulate(
    rows: Iterable[Row], header: Sequence[str], layout: Layout, origin: str, unit: str, line: int
) -> RawTable:
    """The table under `header`, which is on `line`."""
    positions = layout.positions(header, f"{origin}, {unit} {line}")
    needed = [*layout.required, *({"rating", "time"} & positions.keys())]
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
            padding = [""] * (width - len(cells))
            yield line, [*cells, *padding]
