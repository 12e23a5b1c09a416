"""Raw tables into the canonical form, with a count of all that is left out."""

from typing import Any

import numpy as np
import pandas as pd

from atrbm.data import counts
from atrbm.data.description import Description, settle
from atrbm.data.ids import is_ascii, positions
from atrbm.data.readers import scales, times, values
from atrbm.data.readers.headers import listing, name_it
from atrbm.data.readers.items import all_items
from atrbm.data.readers.table import RawTable, show
from atrbm.errors import AtrbmError

TYPED_BY_HAND = 200_000  # rows. In smaller data, ids that look alike get a note.
REPEATS = {
    "stars": "repeated ratings (the latest counts, then the highest)",
    "counts": "repeated rows (added up)",
    "clicks": "repeated clicks (the first counts)",
}


def tidy(
    ratings: RawTable, items: RawTable | None, tags: RawTable | None, said: Description
) -> dict[str, Any]:
    """The fields of a `Dataset`."""
    tables = [table for table in (ratings, items, tags) if table is not None]
    for table in tables:
        if not len(table.cells):
            raise AtrbmError(f"{table.origin} has no rows of data")
    rows, kind = _usable(ratings, said)
    notes, timed = _fill_times(rows)
    catalogue = all_items(items, tags, rows.item, ratings, said, notes)
    frame = _one_a_pair(rows, catalogue.index, kind)
    ratings.left_out[REPEATS[kind]] += len(rows) - len(frame)
    if len(rows) < TYPED_BY_HAND:
        names = sorted({tag for found in set(catalogue.tags) for tag in found})
        for what, ids in (("users", rows.user), ("items", catalogue.index), ("tags", names)):
            notes += _lookalikes(what, pd.Series(ids, dtype="str").drop_duplicates())

    described: dict[str, Any] = {"kind": kind, "unrated": said.unrated}
    if kind == "stars":
        scale, liked = _scale_and_liked(rows.rating.to_numpy(), said, notes)
        described |= {"scale": scale, "liked": liked}
    else:
        scale, liked = (0.0, 1.0), counts.LIKED if kind == "counts" else 1.0
    described["columns"] = dict(ratings.headers)
    for name, header in items.headers.items() if items else ():
        described["columns"].setdefault(name, header)
    for table in tables:
        notes += table.assumed
        described |= table.used
    return {
        "ratings": frame,
        "items": catalogue,
        "kind": kind,
        "scale": scale,
        "liked": liked,
        "timed": timed,
        "notes": tuple(notes),
        "described": described,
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


def _usable(table: RawTable, said: Description) -> tuple[pd.DataFrame, str]:
    """The rows that have a user, an item and a rating; and the kind of the ratings."""
    user, item = values.ids(table, "user"), values.ids(table, "item")
    codes = _codes(said.unrated)
    if "rating" in table.cells and said.kind != "clicks":
        rating, is_code = values.ratings(table, codes)
    elif said.kind == "clicks" or not (table.unread or said.kind or said.scale or said.liked):
        rating, is_code = np.ones(len(user)), np.zeros(len(user), bool)
    else:
        raise AtrbmError(
            f"{table.origin}: no rating column among {listing(table.unread)}; {name_it('rating')}. "
            'If each row is a like, kind = "clicks"'
        )
    kind = scales.kind_of(table, rating, said)
    faults = {
        "rows with no user": (user == "").to_numpy(),
        "rows with no item": (item == "").to_numpy(),
        f"rows marked as not rated ({', '.join(map(str, codes))})": is_code,
        "rows with no rating": np.isnan(rating),
    }
    if kind == "counts":
        table.refuse(
            rating < 0, "rating", f"is no count; if these are ratings, {settle(kind='stars')}"
        )
        faults["rows with a count of 0"] = rating == 0
    elif said.scale:
        low, high = said.scale
        faults[f"ratings outside {low:g} to {high:g}"] = (rating < low) | (rating > high)
    else:
        scales.refuse_codes(table, rating)
    keep = np.ones(len(user), bool)
    for reason, fault in faults.items():
        table.left_out[reason] += int(np.sum(fault & keep))
        keep &= ~fault
    if not keep.any():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+table.left_out).items())
        raise AtrbmError(f"{table.origin} has no usable rating: {reasons}")
    time = times.seconds(table) if "time" in table.cells else np.nan
    table.cells = table.cells[[]]  # the line numbers are enough now, and the text is large
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating, "time": time})
    return (rows if keep.all() else rows[keep]), kind


def _codes(unrated: Any) -> list:
    """The values that mean "not rated"."""
    if unrated is None:
        return []
    return list(unrated) if isinstance(unrated, list | tuple) else [unrated]


def _fill_times(rows: pd.DataFrame) -> tuple[list[str], bool]:
    """Date the undated rows before all others. Returns the notes, and whether any has a time."""
    undated = int(rows.time.isna().sum())
    if not rows.time.fillna(0).any():
        rows["time"] = 0.0
        return ["The ratings have no times, so the split is a seeded random one."], False
    if not undated:
        return [], True
    rows["time"] = rows.time.fillna(np.floor(rows.time.min()) - 1)
    return [f"Ratings with no time ({undated:,}) count as the oldest, in a seeded order."], True


def _scale_and_liked(
    stars: np.ndarray, said: Description, notes: list[str]
) -> tuple[scales.Scale, float]:
    low, high = scale = said.scale or scales.scale_of(stars)
    liked = scales.liked_on(scale, stars) if said.liked is None else float(said.liked)
    if not low < liked <= high:
        raise AtrbmError(f"liked must be above {low:g} and at most {high:g}, the ends of the scale")
    if high != 5 or low < 0:
        notes.append(
            f"Ratings {'run' if said.scale else 'are taken to run'} from {low:g} to {high:g}."
        )
    if stars.min() >= liked or stars.max() < liked:
        share = "Every" if stars.min() >= liked else "No"
        notes.append(f"{share} rating counts as liked, so rankings cannot be told apart.")
    return scale, liked


def _lookalikes(kind: str, names: pd.Series) -> list[str]:
    """A note on names that may be one name typed in two ways."""
    folded = (names if is_ascii(names) else names.str.normalize("NFKC")).str.lower()
    alike = folded.duplicated(keep=False)
    if not alike.any():
        return []
    one, other = sorted(names[folded == folded[alike].min()])[:2]
    return [f"Some {kind} look alike but are kept apart, such as {show(one)} and {show(other)}."]


def _one_a_pair(rows: pd.DataFrame, item_ids: pd.Index, kind: str) -> pd.DataFrame:
    """One row for each user and item, by the rule in REPEATS, sorted by user, time and item."""
    user, user_ids = pd.factorize(rows.user, sort=True)
    item = positions(rows.item, item_ids)
    rating, time = rows.rating.to_numpy(), rows.time.to_numpy()
    pair = user * len(item_ids) + item
    order = np.argsort(pair)
    outdated = np.append(np.diff(pair[order]) == 0, False)  # all but the last of each pair
    repeated = outdated | np.roll(outdated, 1)
    repeats = order[repeated]
    recency = time[repeats] if kind == "stars" else -time[repeats]  # never the file's order
    order[repeated] = repeats[np.lexsort((rating[repeats], recency, pair[repeats]))]
    order = order[~outdated]
    if kind == "counts":
        rating = pd.Series(rating).groupby(pair).transform("sum").to_numpy()

    moment, moments = pd.factorize(time, sort=True)
    order = order[np.argsort((user * len(moments) + moment)[order], kind="stable")]
    user, time = user[order], time[order]
    # Whole seconds, unless the fractions decide the order of one user's ratings.
    seconds = np.floor(time)
    need_fractions = (np.diff(user) == 0) & (np.diff(seconds) == 0) & (np.diff(time) > 0)
    frame = pd.DataFrame(
        {
            "user_id": user_ids.array.take(user),
            "item_id": item_ids.array.take(item[order]),
            "rating": rating[order] + 0.0,  # -0.0 becomes 0.0
            "timestamp": time if need_fractions.any() else seconds.astype(np.int64),
        }
    )
    if kind == "counts":
        return frame.assign(rating=counts.shares(rating[order], user), count=rating[order])
    return frame
