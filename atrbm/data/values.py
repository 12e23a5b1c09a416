"""Ids, ratings and tags from raw cells."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from atrbm.data.table import Table

NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
NOT_TAGS = {"", "(no genres listed)"}  # MovieLens's word for none
INVISIBLE = "\ufeff\u200b"


def as_text(value: object) -> str:
    """One typed cell as text: nothing is empty, and 7.0 is 7."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and abs(value) < 2**53 and value == int(value):
        return str(int(value))
    return str(value)


def text(column: pd.Series) -> pd.Series:
    """A column as Arrow text in composed form, without spaces around it; empty where missing."""
    if not (isinstance(column.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(column)):
        column = pd.Series([as_text(value) for value in column], dtype=object)
    column = column.astype("str").fillna("").reset_index(drop=True)
    if pc.all(pc.string_is_ascii(pa.array(column)), min_count=0).as_py():
        return column.str.strip()
    return column.str.normalize("NFC").str.strip().str.strip(INVISIBLE).str.strip()


def ids(table: Table, name: str) -> pd.Series:
    column = table.cells[name]
    if pd.api.types.is_float_dtype(column):
        rounded = (column.abs() >= 2**53).fillna(False)
        table.refuse(rounded, name, "has lost digits as a decimal number; store ids as text")
    column = text(column)
    broken = column.str.contains("[\r\n]")
    table.refuse(broken, name, "runs over several lines; look for a stray quotation mark")
    return column


def numbers(cells: pd.Series) -> np.ndarray:
    """Text with a decimal point or comma as floats; NaN where it is no number."""
    digits = cells.where(cells.str.fullmatch(NUMBER)).str.replace(",", ".")
    return np.array(pa.array(digits).cast(pa.float64()))


def ratings(table: Table) -> np.ndarray:
    """Floats; NaN where the cell is empty."""
    column = table.cells["rating"]
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        table.refuse(np.isinf(values), "rating", "is not a finite number")
        return values
    codes, distinct = pd.factorize(text(column))
    cells = pd.Series(distinct).str.lower().replace({"true": "1", "false": "0"})
    values = numbers(cells)
    bad = ~np.isfinite(values) & (cells != "").to_numpy()
    table.refuse(bad[codes], "rating", "is not a number; correct it, or empty the cell to skip it")
    unclear = cells.str.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}").to_numpy()
    if not (cells.str.contains(",").to_numpy() & ~unclear).any():
        table.refuse(unclear[codes], "rating", "may hold thousands or decimals; write 1250 or 1.25")
    return values[codes]


def tags(table: Table) -> list[tuple[str, ...]]:
    """Each row's tags, sorted and distinct. Equal sets share one tuple."""
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    @cache
    def clean(tag: str) -> str:
        return unicodedata.normalize("NFC", tag).strip()

    @cache
    def tidy(cell: str | tuple[str, ...]) -> tuple[str, ...]:
        found = set(map(clean, cell.split("|") if isinstance(cell, str) else cell))
        result = tuple(sorted(found - NOT_TAGS))
        return shared.setdefault(result, result)

    def hashable(cell: object) -> str | tuple[str, ...]:
        if isinstance(cell, Iterable) and not isinstance(cell, str | bytes):
            return tuple(map(as_text, cell))
        return as_text(cell)

    return [tidy(hashable(cell)) for cell in table.cells["tags"].tolist()]


def seem_unsplit(sets: Iterable[tuple[str, ...]]) -> bool:
    """Whether no item has two tags while many a tag holds what looks like another separator."""
    distinct = [found for found in set(sets) if found]
    joined = sum(bool(re.search("[,;]", found[0])) for found in distinct)
    return all(len(found) == 1 for found in distinct) and 4 * joined > len(distinct)
