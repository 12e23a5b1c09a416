"""One person's ratings, from a file of titles such as Letterboxd, IMDb and Goodreads export."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.data.ids import text
from atrbm.data.readers import times, values
from atrbm.data.readers.formats import read_table
from atrbm.data.readers.headers import Layout, plain
from atrbm.data.readers.scales import USUAL
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable
from atrbm.errors import AtrbmError

_FIRST = {"rating": "yourrating myrating", "title": "title name film movie book"}
LAYOUT = Layout("history", ("title", "rating"), ("year", "time"), first=_FIRST)
# An export, the headers that give it away, and its scale. Goodreads writes 0 for "not rated".
EXPORTS = {
    "Letterboxd": ({"letterboxduri"}, (0.5, 5.0)),
    "IMDb": ({"const", "yourrating"}, (1.0, 10.0)),
    "Goodreads": ({"bookid", "myrating"}, (1.0, 5.0)),
}
MOST_ROWS = 100_000
NOT_RATED = ["nan", "n/a", "na", "-"]
ADVICE_FOR_DATA_SETS = re.compile("[;,] (correct it or,|to name it,|or name its).*")


def read_history(path: str | Path, data: Dataset) -> tuple[pd.DataFrame, str]:
    """Rows of title, year and a rating on `data`'s scale; and a sentence on how they were read."""
    try:
        return _read(read_table(File(Path(path).expanduser()), LAYOUT), data)
    except AtrbmError as error:
        raise AtrbmError(ADVICE_FOR_DATA_SETS.sub("", str(error))) from error


def _read(table: RawTable, data: Dataset) -> tuple[pd.DataFrame, str]:
    if len(table.cells) > MOST_ROWS:
        raise AtrbmError(f"{table.origin} is past the limit of {MOST_ROWS:,} rows for one person")
    headers = set(map(plain, [*table.headers.values(), *table.unread]))
    export = next((name for name, (marks, _) in EXPORTS.items() if marks <= headers), None)
    low, high = EXPORTS[export][1] if export else data.scale
    whose = f"{export}'s scale" if export else f"the scale of {data.name}"

    ratings, _ = values.ratings(table, [*NOT_RATED, 0] if export == "Goodreads" else NOT_RATED)
    off_scale = (ratings < low) | (ratings > high)
    table.refuse(off_scale, "rating", f"is off {whose}, {low:g} to {high:g}")
    if export:  # a like stays a like
        theirs, ours = (low, USUAL[low, high], high), (data.scale[0], data.liked, data.scale[1])
        ratings = np.interp(ratings, theirs, ours)
    titles = text(table.cells["title"])
    table.refuse((titles == "") & ~np.isnan(ratings), "title", "is empty")
    rows = pd.DataFrame({"title": titles, "year": _years(table), "rating": ratings})

    if "time" in table.cells and rows.duplicated(["title", "year"]).any():  # the latest counts
        rows = rows.iloc[np.argsort(np.nan_to_num(times.seconds(table)), kind="stable")]
    rated = rows.dropna(subset="rating")
    counts = f"Rows with a rating: {len(rated):,} of {len(rows):,}."
    return rated, f"{table.origin} is read on {whose}, {low:g} to {high:g}. {counts}"


def _years(table: RawTable) -> np.ndarray:
    if "year" not in table.cells:
        return np.full(len(table.cells), np.nan)
    cells = text(table.cells["year"])
    years = values.numbers(cells)
    table.refuse(np.isnan(years) & (cells != ""), "year", "is not a number")
    return years
