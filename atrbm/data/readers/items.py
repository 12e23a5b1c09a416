"""Raw tables of items and of tags as one frame, with a row for every listed or rated item."""

import numpy as np
import pandas as pd

from atrbm.data.description import Description, settle
from atrbm.data.ids import positions, text
from atrbm.data.readers import values
from atrbm.data.readers.table import RawTable, show
from atrbm.data.readers.tags import tag_sets
from atrbm.errors import AtrbmError

MAX_DESCRIPTION = 200  # characters


def all_items(
    items: RawTable | None,
    tags: RawTable | None,
    rated: pd.Series,
    ratings: RawTable,
    said: Description,
    notes: list[str],
) -> pd.DataFrame:
    """Every listed or rated item, sorted by id. What a reader must know is added to `notes`."""
    listed = _listed(items or RawTable(pd.DataFrame({"item": []}), "items"), said.tag_separator)
    rated_ids = pd.Index(rated.unique())
    unlisted = rated_ids[positions(rated_ids, listed.index) < 0]
    if items is not None and len(unlisted) == len(rated_ids):
        first = f"{ratings.unit} {ratings.cells.index[rated.index[0]]}: item {show(rated.iloc[0])}"
        example = f", whose ids look like {show(listed.index[0])}" if len(listed) else ""
        raise AtrbmError(
            f"{ratings.origin}, {first} is not in {items.origin}{example}, and nor is any other "
            f"rated item; use the same ids in both or, to leave it out, {settle(items='')}"
        )
    if items is not None and len(unlisted):
        notes.append(
            f"{len(unlisted):,} of the {len(rated_ids):,} rated items, such as "
            f"{show(unlisted.min())}, have no row in {items.origin} and so no "
            f"{'title' if tags else 'tags'}."
        )
    bare = _listed(RawTable(pd.DataFrame({"item": unlisted}), "items"), None)
    catalogue = pd.concat([listed, bare]).sort_index().rename_axis("item_id")
    if tags:
        has_own = any(catalogue.tags)
        _add_tags(catalogue, tags, None if has_own else said.tag_separator)
        notes.append(f"Tags come {'also ' if has_own else ''}from {tags.origin}.")
    if not any(catalogue.tags):
        notes.append("The items have no tags, so only the models that need none can run.")
    return catalogue


def _add_tags(catalogue: pd.DataFrame, table: RawTable, separator: str | None) -> None:
    """From a table of one tag a row, in which a comma is part of the tag."""
    rows = positions(values.ids(table, "item"), catalogue.index)
    if (rows < 0).all():
        table.refuse(rows < 0, "item", "is neither rated nor listed; use the same ids in each file")
    table.left_out["tags of unknown items"] += int(np.sum(rows < 0))
    sets = [set(own) for own in catalogue.tags]
    for row, found in zip(rows, tag_sets(table, separator or "|"), strict=True):
        if row >= 0:
            sets[row].update(found)
    table.used = {}
    catalogue["tags"] = pd.Series([tuple(sorted(own)) for own in sets], catalogue.index, object)


def _listed(table: RawTable, separator: str | None) -> pd.DataFrame:
    """The items of a table. Rows with one id are merged: all their tags, their longest texts."""
    cells = table.cells
    blank = pd.Series("", range(len(cells)), "str")
    title, description = (
        text(cells[name]) if name in cells else blank for name in ("title", "description")
    )
    if table.unescape is not str:
        title = title.map(table.unescape)
    tags = tag_sets(table, separator) if "tags" in cells else [()] * len(cells)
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
