"""Ids, ratings and tags from raw cells."""

import unicodedata
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from atrbm.data.readers.table import RawTable
from atrbm.errors import AtrbmError

NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
NOT_TAGS = {"", "(no genres listed)"}  # MovieLens's word for none
INVISIBLE = "\ufeff\u200b"


def as_text(value: object) -> str:
    """One typed cell as text: nothing is empty, and 7.0 is 7."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer() and -(2**53) < value < 2**53:
        return str(int(value))
    return str(value)


def is_ascii(column: pd.Series) -> bool:
    return pc.all(pc.string_is_ascii(pa.array(column)), min_count=0).as_py()


def text(column: pd.Series) -> pd.Series:
    """A column as Arrow text in composed form, without spaces around it; empty where missing."""
    if not (isinstance(column.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(column)):
        column = pd.Series([as_text(value) for value in column], dtype=object)
    column = column.astype("str").fillna("").reset_index(drop=True)
    if is_ascii(column):
        return pd.Series(pc.ascii_trim_whitespace(pa.array(column)), dtype="str")
    column = column.str.normalize("NFC").str.replace("\xa0", " ")
    return column.str.strip(INVISIBLE).str.strip()


def ids(table: RawTable, name: str) -> pd.Series:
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


def ratings(table: RawTable) -> np.ndarray:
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


def tags(table: RawTable) -> list[tuple[str, ...]]:
    """Each row's tags, sorted and distinct. Equal sets share one tuple."""
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    @cache
    def clean(tag: object) -> str:
        return " ".join(unicodedata.normalize("NFC", as_text(tag)).split())

    def tidy(cell: object) -> tuple[str, ...]:
        several = hasattr(cell, "__iter__") and not isinstance(cell, (str, bytes))
        names: Any = cell if several else as_text(cell).split("|")
        result = tuple(sorted(set(map(clean, names)) - NOT_TAGS))
        return shared.setdefault(result, result)

    try:
        return [tidy(cell) for cell in table.cells["tags"].tolist()]
    except TypeError as error:
        raise AtrbmError(f"{table.origin}: tags must be text, or flat lists of text") from error


def seem_unsplit(sets: Collection[tuple[str, ...]]) -> bool:
    """Whether no item has two tags while many a tag holds what looks like another separator."""
    if any(len(found) > 1 for found in sets):
        return False
    names = {found[0] for found in sets if found}
    return 4 * sum("," in name or ";" in name for name in names) > len(names)
