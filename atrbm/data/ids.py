"""The one rule that turns a value into an id, for files, frames, predictions and searches.

An id is text without spaces around it. A whole number is the same id however it is typed or
stored (7, 7.0, "7.0"), but leading zeros count: "007" is another. What is missing is "".
"""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

INVISIBLE = "\ufeff\u200b"
WHOLE_AS_DECIMAL = r"^(-?[0-9]+)\.0+$"


def as_id(value: object) -> str:
    """One value's id.

    >>> [as_id(value) for value in (7, 7.0, " 7.0", "007", "7.10", np.nan)]
    ['7', '7', '7', '007', '7.10', '']
    """
    return re.sub(WHOLE_AS_DECIMAL, r"\1", _tidied(as_text(value)))


def as_ids(column: pd.Series) -> pd.Series:
    """`as_id` of each value, without making a Python string of every one."""
    ids = text(column)
    if ids.str.contains(".0", regex=False).any():
        return ids.str.replace(WHOLE_AS_DECIMAL, r"\1", regex=True)
    return ids


def as_text(value: object) -> str:
    """One typed cell as text: nothing is empty, and 7.0 is 7."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer() and -(2**53) < value < 2**53:
        return str(int(value))
    return str(value)


def text(column: pd.Series) -> pd.Series:
    """A column as Arrow text in composed form, without spaces around it; empty where missing."""
    if not (isinstance(column.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(column)):
        column = pd.Series([as_text(value) for value in column], dtype=object)
    column = column.astype("str").fillna("").reset_index(drop=True)
    if is_ascii(column):
        return pd.Series(pc.ascii_trim_whitespace(pa.array(column)), dtype="str")
    return column.map(_tidied)


def is_ascii(column: pd.Series) -> bool:
    """Whether all of a column's text is ASCII."""
    return pc.all(pc.string_is_ascii(pa.array(column)), min_count=0).as_py()


def positions(ids: pd.Series | pd.Index, among: pd.Index) -> np.ndarray:
    """`among.get_indexer(ids)` without making a Python string of every id."""
    wanted, known = (pa.array(texts.array, pa.large_string()) for texts in (ids, among))
    return np.array(pc.index_in(wanted, known).fill_null(-1), np.intp)


def _tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip(INVISIBLE).strip()
