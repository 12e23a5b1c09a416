"""Tables II and III: measured beside printed, and measured in the paper's own layout."""

from pathlib import Path
from typing import Any

import pandas as pd

from atrbm.experiments.paper import Result
from atrbm.report.tables import Bold, Section, Table, write_csv

TITLES = {
    "table2": "Table II. Ranking each user's held-out items",
    "table2_random_users": "Table II, second panel. Users drawn at random",
    "table3": "Table III. Interactive searches, mean over the generations",
}
PAPER_NAMES = {"ml-latest-small": "MovieLens-latest-small", "kindle": "Kindle_Store"}
PAPER_NAMES["cds"] = "CDs_and_Vinyl"
DIGITS = {"RMSE": 3, "HR": 4, "MAP": 3}
MARKS = {"line": "†", "raw": "†"}
LEGENDS = {
    "line": "† Stars come from a line fitted on the user's training ratings.",
    "raw": "† Raw scores are taken for stars.",
}


def publish(result: Result, out: Path, name: str) -> Table:
    """Write one table in every format, and return it for display."""
    table = side_by_side(result, TITLES[name])
    table.save(out, name)
    if len(result.printed) and name in ("table2", "table3"):
        paper_layout(result, TITLES[name]).save(out, f"{name}_paper_layout")
    write_csv(result.rows, out, name)
    write_csv(result.scores.drop(columns="panel"), out, f"scores_{name}")
    return table


def side_by_side(result: Result, title: str) -> Table:
    """A block of rows for each data set that was measured or printed."""
    timed = "seconds" in result.printed
    columns = [*DIGITS, "Time(s)"]
    shown = columns[: 3 + timed] if len(result.printed) else []
    rows: list[Any] = []
    for dataset in dict.fromkeys([*result.users, *result.printed.dataset]):
        ours, theirs = _rows(result.rows, dataset), _rows(result.printed, dataset)
        rows.append(Section(_heading(result, dataset)))
        for name in ours if dataset in result.users else theirs:
            measured = _measured(ours[name]) if name in ours else ["not run"] * 4
            printed = _printed(theirs[name], timed) if name in theirs else ["–"] * len(shown)
            rows.append([name, *measured, *printed])
    groups = ["", *["measured"] * 4, *["printed"] * len(shown)]
    notes = _notes(result) + ["Printed stars are the paper's own."] * bool(shown)
    return Table(title, ["Algorithm", *columns, *shown], rows, notes, groups)


def paper_layout(result: Result, title: str) -> Table:
    """A group of columns for each of the paper's three data sets; measured figures only."""
    columns = [*DIGITS, "Time(s)"][: 3 + ("seconds" in result.printed)]
    blocks = [
        _rows(result.rows, name) if name in set(result.printed.dataset) else {}
        for name in PAPER_NAMES
    ]
    rows = []
    for name in result.rows.algorithm.unique():
        cells = [_measured(b[name], sd=False) if name in b else ["not run"] * 4 for b in blocks]
        rows.append([name, *(cell for block in cells for cell in block[: len(columns)])])
    groups = ["", *(name for name in PAPER_NAMES.values() for _ in columns)]
    who = [f"{_heading(result, name)}." for name in PAPER_NAMES if name in result.users]
    notes = who + _notes(result, "mean")
    return Table(f"{title} (measured)", ["Algorithm", *columns * 3], rows, notes, groups)


def _heading(result: Result, dataset: str) -> str:
    if dataset in result.users:
        return f"{dataset}: {result.users[dataset]}"
    return f"{PAPER_NAMES[dataset]}: not run"


def _rows(frame: pd.DataFrame, dataset: str) -> dict[str, Any]:
    return {row.algorithm: row for row in frame[frame.dataset == dataset].itertuples()}


def _measured(row: Any, sd: bool = True) -> list[str]:
    cells = []
    for metric, digits in DIGITS.items():
        mean, spread = getattr(row, metric), getattr(row, f"{metric}_sd")
        text = f"{mean:.{digits}f}" + (f" ± {spread:.{digits}f}" if sd and pd.notna(spread) else "")
        text += "*" * getattr(row, f"{metric}_star")
        text += MARKS.get(row.stars_from, "") if metric == "RMSE" else ""
        cells.append("–" if pd.isna(mean) else Bold(text) if metric in row.best.split() else text)
    return [*cells, f"{row.seconds:.3f}" if row.seconds < 10 else f"{row.seconds:.1f}"]


def _printed(row: Any, timed: bool) -> list[str]:
    cells = []
    for metric, digits in DIGITS.items():
        value, digits = getattr(row, metric), digits + (metric == "HR" and not timed)
        star = "*" * (metric in row.starred.split())
        cells.append("–" if pd.isna(value) else f"{value:.{digits}f}{star}")
    return [*cells, f"{row.seconds:.3f}"] if timed else cells


def _notes(result: Result, cell: str = "mean ± sd") -> list[str]:
    if result.rows.empty:
        return ["No row of this table was run.", *result.notes]
    runs, compiling = result.rows.runs.max(), result.scores.compile_seconds.max()
    legend = (
        f"Measured: {f'{cell} of {runs} runs' if runs > 1 else 'one run'}, the best in bold; "
        "* differs from the best (Mann–Whitney U, 0.05). Time(s) is one run's, with tuning and "
        f"shared training; compiling took up to {compiling:.1f} s more, once."
    )
    marks = [text for kind, text in LEGENDS.items() if kind in set(result.rows.stars_from)]
    return [" ".join([legend, *marks]), *result.notes]
