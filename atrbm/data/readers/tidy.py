"""Raw tables into the canonical form, with a count of all that is left out."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from atrbm.data.readers import scales, times, values
from atrbm.data.readers.table import RawTable, show
from atrbm.errors import AtrbmError

MAX_DESCRIPTION = 200  # characters


def positions(ids: pd.Series | pd.Index, among: pd.Index) -> np.ndarray:
    """`among.get_indexer(ids)` without making a Python string of every id."""
    wanted, known = (pa.array(text.array, pa.large_string()) for text in (ids, among))
    return np.array(pc.index_in(wanted, known).fill_null(-1), np.intp)


def tidy(ratings: RawTable, items: RawTable | None, scale: scales.Scale | None) -> dict[str, Any]:
    """The fields of a `Dataset`. A `scale` that is known beforehand leaves out what is off it."""
    tables = [ratings] if items is None else [ratings, items]
    for table in tables:
        if not len(table.cells):
            raise AtrbmError(f"{table.origin} has no rows of data")
    rows, timed = _usable(ratings, scale)
    notes = [] if timed else ["The ratings have no times, so the split is a seeded random one."]
    catalogue = _catalogue(items, rows.item, ratings, notes)
    frame = _latest(rows, catalogue.index, ratings.left_out)

    if scale is None:  # typed by people, as opposed to a published set
        tags = sorted({tag for found in set(catalogue.tags) for tag in found})
        for kind, names in (("users", rows.user), ("items", catalogue.index), ("tags", tags)):
            notes += _lookalikes(kind, pd.Series(names, dtype="str").drop_duplicates())

    stars = frame.rating.to_numpy()
    scale = scale or scales.scale_of(rows.rating.to_numpy())
    liked = scales.liked_on(scale, stars)
    if scale[1] != 5 or scale[0] < 0:
        notes.append(f"Ratings run from {scale[0]:g} to {scale[1]:g}.")
    if stars.min() >= liked or stars.max() < liked:
        share = "Every" if stars.min() >= liked else "No"
        notes.append(f"{share} rating counts as liked, so rankings cannot be told apart.")
    return {
        "ratings": frame,
        "items": catalogue,
        "scale": scale,
        "liked": liked,
        "timed": timed,
        "notes": tuple(notes),
        "left_out": {
            f"{table.origin}: {reason}": count
            for table in tables
            for reason, count in sorted(table.left_out.items())
            if count
        },
        "read": {
            table.origin: "; ".join([f"{len(table.cells):,} rows", *table.details])
            for table in tables
        },
    }


def _usable(table: RawTable, scale: scales.Scale | None) -> tuple[pd.DataFrame, bool]:
    """The rows that have all their values, and whether they have times."""
    user, item = values.ids(table, "user"), values.ids(table, "item")
    rating = values.ratings(table)
    time = times.seconds(table) if "time" in table.cells else np.full(len(user), np.nan)
    timed = bool(np.nan_to_num(time).any())
    faults = {
        "rows with no user": (user == "").to_numpy(),
        "rows with no item": (item == "").to_numpy(),
        "rows with no rating": np.isnan(rating),
        "rows with no time": np.isnan(time) & timed,
    }
    if scale is None:
        scales.refuse_strays(table, rating)
    else:
        low, high = scale
        faults[f"ratings outside {low:g} to {high:g}"] = (rating < low) | (rating > high)
    keep = np.ones(len(user), bool)
    for reason, fault in faults.items():
        table.left_out[reason] += int(np.sum(fault & keep))
        keep &= ~fault
    if not keep.any():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+table.left_out).items())
        raise AtrbmError(f"{table.origin} has no usable rating: {reasons}")
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating, "time": np.nan_to_num(time)})
    return (rows if keep.all() else rows[keep]), timed


def _lookalikes(kind: str, names: pd.Series) -> list[str]:
    """A note on names that may be one name typed in two ways."""
    folded = (names if values.is_ascii(names) else names.str.normalize("NFKC")).str.lower()
    alike = folded.duplicated(keep=False)
    if not alike.any():
        return []
    one, other = sorted(names[folded == folded[alike].min()])[:2]
    return [f"Some {kind} look alike but are kept apart, such as {show(one)} and {show(other)}."]


def _latest(rows: pd.DataFrame, item_ids: pd.Index, left_out: Counter[str]) -> pd.DataFrame:
    """One rating for each user and item, sorted by user, time and item.

    Of repeats the latest counts, and of those at the same time the highest: never the file's order.
    """
    user, user_ids = pd.factorize(rows.user, sort=True)
    item = positions(rows.item, item_ids)
    rating, time = rows.rating.to_numpy(), rows.time.to_numpy()
    pair = user * len(item_ids) + item
    order = np.argsort(pair)
    outdated = np.append(np.diff(pair[order]) == 0, False)  # all but the last of each pair
    repeated = outdated | np.roll(outdated, 1)
    repeats = order[repeated]
    order[repeated] = repeats[np.lexsort((rating[repeats], time[repeats], pair[repeats]))]
    order = order[~outdated]
    left_out["repeated ratings (the latest counts, then the highest)"] += int(outdated.sum())

    timestamp = np.floor(time).astype(np.int64)
    moment, moments = pd.factorize(timestamp, sort=True)
    order = order[np.argsort((user * len(moments) + moment)[order], kind="stable")]
    return pd.DataFrame(
        {
            "user_id": user_ids.array.take(user[order]),
            "item_id": item_ids.array.take(item[order]),
            "rating": rating[order] + 0.0,  # -0.0 becomes 0.0
            "timestamp": timestamp[order],
        }
    )


def _catalogue(
    items: RawTable | None, rated: pd.Series, ratings: RawTable, notes: list[str]
) -> pd.DataFrame:
    """Every listed or rated item, sorted by id."""
    listed = _listed(items or RawTable(pd.DataFrame({"item": []}), "items"))
    rated_ids = pd.Index(rated.unique())
    unlisted = rated_ids[positions(rated_ids, listed.index) < 0]
    if items is not None and len(unlisted) == len(rated_ids):
        first = f"{ratings.unit} {ratings.cells.index[rated.index[0]]}: item {show(rated.iloc[0])}"
        example = f", whose ids look like {show(listed.index[0])}" if len(listed) else ""
        raise AtrbmError(
            f"{ratings.origin}, {first} is not in {items.origin}{example}, and nor is any other "
            "rated item; both must use the same ids"
        )
    if items is not None and len(unlisted):
        notes.append(
            f"{len(unlisted):,} of the {len(rated_ids):,} rated items, such as "
            f"{show(unlisted.min())}, have no row in {items.origin} and so no tags."
        )
    if not any(listed.tags):
        notes.append("The items have no tags, so only the models that need none can run.")
    elif values.seem_unsplit(listed.tags):
        notes.append("Each item has one tag at most: only | separates tags, not , or ;.")
    bare = _listed(RawTable(pd.DataFrame({"item": unlisted}), "items"))
    return pd.concat([listed, bare]).sort_index().rename_axis("item_id")


def _listed(table: RawTable) -> pd.DataFrame:
    """The items of a table. Rows with one id are merged: all their tags, their longest texts."""
    cells = table.cells
    blank = pd.Series("", range(len(cells)), "str")
    title, description = (
        values.text(cells[name]) if name in cells else blank for name in ("title", "description")
    )
    tags = values.tags(table) if "tags" in cells else [()] * len(cells)
    frame = pd.DataFrame(
        {
            "title": title,
            "tags": pd.Series(tags, dtype=object),
            "description": description.str.slice(0, MAX_DESCRIPTION),
        }
    ).set_axis(pd.Index(values.ids(table, "item")))
    table.left_out["rows with no item"] += int(np.sum(frame.index == ""))
    frame = frame[frame.index != ""]
    repeated = frame.index.duplicated(keep=False)
    if not repeated.any():
        return frame

    merged: dict[str, tuple[str, tuple[str, ...], str]] = {}
    for item, title, found, description in frame[repeated].itertuples():
        old = merged.get(item, ("", found, ""))
        found = found if found == old[1] else tuple(sorted({*found, *old[1]}))
        merged[item] = (_longer(title, old[0]), found, _longer(description, old[2]))
    table.left_out["repeated rows (merged)"] += int(np.sum(repeated)) - len(merged)
    rows = pd.DataFrame(list(merged.values()), list(merged), frame.columns)
    return pd.concat([frame[~repeated], rows])


def _longer(one: str, other: str) -> str:
    return max(one, other, key=lambda text: (len(text), text))
