"""Ids and ratings from raw cells."""

import numpy as np
import pandas as pd
import pyarrow as pa

from atrbm.data.description import settle
from atrbm.data.ids import as_ids, text
from atrbm.data.readers.table import RawTable

NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"


def ids(table: RawTable, name: str) -> pd.Series:
    """A column of ids; "" where the cell is empty."""
    column = table.cells[name]
    if pd.api.types.is_float_dtype(column):
        exact_up_to = 2**24 if column.dtype.itemsize == 4 else 2**53
        rounded = (column.abs() >= exact_up_to).fillna(False)
        table.refuse(rounded, name, "has lost digits as a decimal number; store ids as text")
    column = as_ids(column)
    broken = column.str.contains("[\r\n]")
    table.refuse(broken, name, "runs over several lines; look for a stray quotation mark")
    return column


def numbers(cells: pd.Series) -> np.ndarray:
    """Text with a decimal point or comma as floats; NaN where it is no number."""
    digits = cells
    if not cells.str.fullmatch("[0-9]+").all():
        digits = cells.where(cells.str.fullmatch(NUMBER)).str.replace(",", ".")
    return np.array(pa.array(digits).cast(pa.float64()))


def ratings(table: RawTable, unrated: list) -> tuple[np.ndarray, np.ndarray]:
    """Floats, NaN where there is no rating; and which rows hold one of the codes for `unrated`."""
    column = table.cells["rating"]
    words = pd.Series([str(code).lower() for code in unrated], dtype="str")
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        table.refuse(np.isinf(values), "rating", "is not a finite number")
        is_code = np.isin(values, numbers(words))
    else:
        rows, distinct = pd.factorize(text(column))
        cells = pd.Series(distinct).str.lower().replace({"true": "1", "false": "0"})
        found = numbers(cells)
        coded = np.isin(found, numbers(words)) | cells.isin(words).to_numpy()
        bad = ~np.isfinite(found) & ~coded & (cells != "").to_numpy()
        if bad.any():
            cure = settle(unrated=[*unrated, distinct[bad][0]] if unrated else distinct[bad][0])
            problem = f"is not a number; correct it or, if it means not rated, {cure}"
            table.refuse(bad[rows], "rating", problem)
        unclear = cells.str.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}").to_numpy()
        if not (cells.str.contains(",").to_numpy() & ~unclear).any():
            problem = "may hold thousands or decimals; write 1250 or 1.25"
            table.refuse(unclear[rows], "rating", problem)
        values, is_code = found[rows], coded[rows]
    return np.where(is_code, np.nan, values), is_code
