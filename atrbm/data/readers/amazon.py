"""Any category of the Amazon reviews, in the format of 2014, 2018 or 2023."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm.data.ids import as_text
from atrbm.data.readers.delimited import read_delimited
from atrbm.data.readers.headers import listing, ratings_layout
from atrbm.data.readers.items import MAX_DESCRIPTION
from atrbm.data.readers.lines import Header
from atrbm.data.readers.markup import plain_text
from atrbm.data.readers.records import read_records
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, Row, collect, show
from atrbm.errors import AtrbmError

NAME = re.compile(r"(meta_|ratings_|reviews_)?(\w.*?)(_5)?\.(csv|jsonl?)(\.gz)?")
ASIN = re.compile(r"B[0-9A-Z]{9}|[0-9]{9}[0-9X]")
KEYS_2023 = {"user": "user_id", "item": "parent_asin", "rating": "rating", "time": "timestamp"}
KEYS_2014 = {"user": "reviewerID", "item": "asin", "rating": "overall", "time": "unixReviewTime"}


def find(paths: Sequence[Path], chosen: Path | None = None) -> list[Path]:
    """The ratings, and their metadata if any; nothing if these are not Amazon's files.

    Of one category's files the full set beats the 5-core, and the CSV the slower reviews.
    """
    names = {path: match for path in paths if (match := NAME.fullmatch(path.name))}
    meta = {m[2]: path for path, m in names.items() if m[1] == "meta_" and m[4] != "csv"}
    rated = [path for path, m in names.items() if m[1] != "meta_" and chosen in (None, path)]
    rated = [p for p in rated if names[p][2] in meta] or [p for p in rated if _is_amazon(File(p))]
    if len({names[path][2] for path in rated}) > 1:
        raise AtrbmError(
            f"the folder holds several categories: {listing([path.name for path in rated])}; "
            "give the path of one of these files"
        )
    if not rated:
        return []
    best = min(rated, key=lambda path: (bool(names[path][3]), names[path][4] != "csv"))
    return [best, meta[names[best][2]]] if names[best][2] in meta else [best]


def read_ratings(file: File) -> RawTable:
    """From the CSV, or from the reviews."""
    return read_csv(file) if ".csv" in file.name else read_reviews(file)


def read_csv(file: File) -> RawTable:
    """2023 has a header; 2014 (user, item) and 2018 (item, user) have none."""
    top = _top(file)
    if top and ratings_layout().fit(top[0])[0] > 1:
        return read_delimited(file, ratings_layout())
    first, second = _asins(top, 0), _asins(top, 1)
    item_first = first > second if first != second else not file.name.startswith("ratings_")
    header = [*(["item", "user"] if item_first else ["user", "item"]), "rating", "time"]
    table = read_delimited(file, ratings_layout(), Header(header, ",", line=0, assumed=True))
    table.assumed, table.used = [], {}  # the release fixes the order
    return table


def read_reviews(file: File) -> RawTable:
    """One JSON record a line."""

    def rows() -> Iterator[Row]:
        for line, record in read_records(file):
            keys = list((KEYS_2023 if "parent_asin" in record else KEYS_2014).values())
            for key in keys[:3]:
                if key not in record:
                    found = listing(list(record))
                    raise AtrbmError(f"{file.name}, line {line}: no {key!r} among {found}")
            yield line, [as_text(record.get(key)) for key in keys]

    positions = {name: at for at, name in enumerate(KEYS_2014)}
    return RawTable(collect(rows(), positions, file.name), file.name)


def read_metadata(file: File) -> RawTable:
    """An item's tags are all the names on all its category paths."""
    clean = cache(plain_text)
    tags = []

    def rows() -> Iterator[Row]:
        for line, record in read_records(file):
            item = record.get("parent_asin", record.get("asin"))
            if item is None:
                raise AtrbmError(f"{file.name}, line {line}: no 'asin' in {show(record)}")
            names = _texts(record.get("categories") or record.get("category"))
            tags.append(tuple(map(clean, names)))
            # Markup may take up much of the opening, so more is cleaned than is kept.
            opening = " ".join(_texts(record.get("description")))[: 3 * MAX_DESCRIPTION]
            title = plain_text(as_text(record.get("title")))
            yield line, (as_text(item), title, plain_text(opening)[:MAX_DESCRIPTION])

    cells = collect(rows(), {"item": 0, "title": 1, "description": 2}, file.name)
    cells["tags"] = pd.Series(tags, cells.index, object)
    return RawTable(cells, file.name, details=[f"descriptions cut to {MAX_DESCRIPTION} characters"])


def _texts(value: Any) -> list[str]:
    """The strings in a value, a list, or a list of lists."""
    found = []
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, str):
            found.append(part)
        elif isinstance(part, list):
            found.extend(text for text in part if isinstance(text, str))
    return found


def _top(file: File) -> list[list[str]]:
    lines = islice(file.lines(), 20)
    return [[cell.strip('" \r\n') for cell in line.split(",")] for line in lines if line.strip()]


def _asins(rows: list[list[str]], column: int) -> int:
    return sum(len(row) == 4 and bool(ASIN.fullmatch(row[column])) for row in rows)


def _is_amazon(file: File) -> bool:
    """Whether a file with no metadata beside it begins as Amazon's do."""
    try:
        top = _top(file)
    except AtrbmError:
        return file.name.startswith(("ratings_", "reviews_"))  # its reader will say what is wrong
    if ".csv" in file.name:
        first = top[:1]
        return _asins(first, 0) + _asins(first, 1) > 0 or any("parent_asin" in r for r in first)
    return any("reviewerID" in cell or "parent_asin" in cell for row in top for cell in row)
