"""Data sets by name."""

import os
from pathlib import Path

import pandas as pd

from atrbm.data.dataset import Dataset
from atrbm.data.simulated import simulate
from atrbm.errors import AtrbmError, unknown


class Unavailable(AtrbmError):
    """A named data set is neither on disk nor to be downloaded."""


def load(source: str | Path) -> Dataset:
    if source == "simulated":
        return simulate()
    folder = Path(os.environ.get("ATRBM_DATA", "data")) / source
    if source not in ("ml-latest-small", "cds-20core"):
        raise unknown("data set", source, ["ml-latest-small", "cds-20core", "simulated"])
    if not folder.exists():
        raise Unavailable(f"{source} is not in {folder}")
    if source == "ml-latest-small":
        ratings, items = pd.read_csv(folder / "ratings.csv"), pd.read_csv(folder / "movies.csv")
        tags = items.genres.map(lambda g: [] if g.startswith("(") else g.split("|"))
    else:
        ratings = pd.read_csv(folder / "interactions_remapped.csv")
        items = pd.read_csv(folder / "items_remapped.csv")
        tags = items.iloc[:, 2].fillna("").map(lambda g: g[1:-1].split("', '") if g else [])
    ratings.columns = ["user_id", "item_id", "rating", "timestamp"]
    items = pd.DataFrame({"item_id": items.iloc[:, 0], "title": items.iloc[:, 1], "tags": tags})
    return Dataset.from_frames(ratings, items, str(source))
