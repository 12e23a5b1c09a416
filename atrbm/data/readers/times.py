"""Seconds since 1970 from numbers, dates and text. A time with no zone is taken as UTC."""

import warnings

import numpy as np
import pandas as pd

from atrbm.data.ids import text
from atrbm.data.readers import values
from atrbm.data.readers.table import RawTable

CURE = "write dates as YYYY-MM-DD, or as seconds since 1970"
YEAR_FIRST = r"[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}(?:[T ,].*)?|[0-9]{8}T.*"
YEAR_LAST = r"^([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})([ ,].*)?$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
WORDED = (
    rf"(?:[a-z]+,? )?(?:{_DAY}[-. ]+{_MONTH}|{_MONTH}[-. ]+{_DAY})[-., ]+[0-9]{{2,4}}(?:[ ,].*)?"
)
YEAR_AFTER_TIME = rf"(?:[a-z]+ )?{_MONTH} +{_DAY} [0-9:]+ (?:[-+a-z0-9]+ )?[0-9]{{4}}"
NO_TIME = ["na", "n/a", "nan", "nat", "null", "none", "\\n"]
SPREADSHEET_1970 = 25_569  # spreadsheets count days from 1899-12-30


def seconds(table: RawTable) -> np.ndarray:
    """Floats, with fractions of a second kept; NaN where the cell is empty."""
    column = table.cells["time"]
    if pd.api.types.is_datetime64_any_dtype(column):
        return _since_1970(pd.to_datetime(column, utc=True))
    if pd.api.types.is_numeric_dtype(column):
        counts = column.to_numpy(float, na_value=np.nan)
        table.refuse(np.abs(counts) > 1e20, "time", f"is not a time; {CURE}")
        return _from_counts(counts)

    column = text(column)
    if column.str.fullmatch("[0-9]{9,13}").all():  # as published sets have them; saves memory
        _check_ending(table, result := _from_counts(values.numbers(column)))
        return result

    codes, distinct = pd.factorize(column)
    cells = pd.Series(distinct)
    cells = cells.mask(cells.str.lower().isin(NO_TIME), "")
    counts = values.numbers(cells)
    rounded = cells.str.fullmatch(r"[0-9](?:[.,][0-9]{1,5})?E\+[0-9]+").to_numpy()
    table.refuse(rounded[codes], "time", f"was rounded by a spreadsheet; {CURE}")
    result = _from_numbers(table, cells, np.where(np.abs(counts) > 1e20, np.nan, counts))
    worded = np.isnan(counts) & (cells != "").to_numpy()
    if worded.any():
        result[worded] = _from_dates(_year_first(table, cells, codes)[worded])
        stray = ~worded & (np.abs(result) < 1e8)
        table.refuse(stray[codes], "time", f"is a bare number among dates; {CURE}")
    bad = np.isnan(result) & (cells != "").to_numpy()
    table.refuse(bad[codes], "time", f"is not a date; {CURE}")
    _check_ending(table, result := result[codes])
    return result


def _since_1970(dates: pd.Series) -> np.ndarray:
    elapsed = dates.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz="UTC")
    return np.array(elapsed.dt.total_seconds(), float)


def _from_counts(counts: np.ndarray) -> np.ndarray:
    """Seconds, milli-, micro- or nanoseconds, told apart by size for any date after 1973."""
    return counts / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(counts), "right")


def _from_numbers(table: RawTable, cells: pd.Series, counts: np.ndarray) -> np.ndarray:
    known = ~np.isnan(counts)
    if not known.any():
        return counts
    low, high = counts[known].min(), counts[known].max()
    if low >= SPREADSHEET_1970 and high < 3 * SPREADSHEET_1970:
        table.details.append("times read as a spreadsheet's day numbers")
        return np.round((counts - SPREADSHEET_1970) * 86_400)
    for form, year in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if low >= 1900 * year and high < 2100 * year:
            dates = pd.to_datetime(cells.where(known), format=form, utc=True, errors="coerce")
            if dates[known].notna().all():
                table.details.append(f"times read as {form}")
                return _since_1970(dates)
    return _from_counts(counts)


def _year_first(table: RawTable, cells: pd.Series, codes: np.ndarray) -> pd.Series:
    """Rewrite 31/01/2024 or 01/31/2024 as 2024-01-31, if the column shows which is meant."""
    last = cells.str.match(YEAR_LAST).to_numpy()
    if not last.any():
        return cells
    parts = cells.str.extract(YEAR_LAST)
    first, second = parts[0].astype(float).to_numpy(), parts[1].astype(float).to_numpy()
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    if day_first.any() and month_first.any():
        rarer = min(day_first[codes], month_first[codes], key=np.sum)
        table.refuse(rarer, "time", f"has day and month the other way round from others; {CURE}")
    if not (day_first.any() or month_first.any()):
        unclear = (first != second) & (first <= 12) & (second <= 12)
        table.refuse(unclear[codes], "time", f"could be day/month or month/day; {CURE}")
    short = (parts[2].str.len() == 2).to_numpy()
    if not month_first.any():
        table.refuse(short[codes], "time", f"could begin with the day or with the year; {CURE}")
    table.details.append(f"dates read as {'day/month' if day_first.any() else 'month/day'}/year")
    day, month = (parts[0], parts[1]) if day_first.any() else (parts[1], parts[0])
    year = parts[2].mask(short, parts[2].str.replace(r"^([0-6])", r"20\1", regex=True))
    year = year.mask(year.str.len() == 2, "19" + year)
    rewritten = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3].fillna("")
    return cells.mask(last, rewritten)


def _from_dates(cells: pd.Series) -> np.ndarray:
    """Only whole dates reach pandas, which would fill in a missing day or year, or read "now"."""
    # GMT+9 is nine hours ahead, as browsers write it. pandas would turn the sign round.
    cells = cells.str.replace(r" \([^()]*\)$", "", regex=True)
    cells = cells.str.replace(
        r"(?i) ?(?:GMT|UTC) ?([-+])([0-9])(:[0-9]{2})?$", r" \g<1>0\2\3", regex=True
    )
    cells = cells.str.replace(r"(?i) ?(?:GMT|UTC) ?([-+])", r" \1", regex=True)
    numeric = cells.str.fullmatch(YEAR_FIRST)
    iso = pd.to_datetime(cells.where(numeric), format="ISO8601", utc=True, errors="coerce")
    result = _since_1970(iso)
    # A lenient parser reads 2024-13-01 as 13 January.
    real_month = ~cells.str.match(r"[0-9]{4}[-/.](?:1[3-9]|[2-9][0-9])")
    whole = (numeric & real_month) | cells.str.lower().str.fullmatch(f"{WORDED}|{YEAR_AFTER_TIME}")
    rest = np.isnan(result) & whole.to_numpy()
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(cells[rest], format="mixed", utc=True, errors="coerce")
    result[rest] = _since_1970(dates)
    return result


def _check_ending(table: RawTable, times: np.ndarray) -> None:
    """A file cut inside its last number still parses, to a time that is ten times too small."""
    earlier = times[:-1][~np.isnan(times[:-1])]
    if table.open_ended and len(earlier) and earlier.min() > max(1e8, 5 * times[-1]):
        last = np.arange(len(times)) == len(times) - 1
        table.refuse(last, "time", "looks cut off, as the file ends there; copy the file again")
