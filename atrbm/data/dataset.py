"""Ratings and items in one canonical form."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.errors import AtrbmError

MAX_TAGS = 2000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Build one with `atrbm.load` or `Dataset.from_frames`.

    `ratings` has user_id, item_id, rating and timestamp, sorted by user, time and item.
    `items` is indexed by item_id, sorted, holds every rated item, and has title, tags and
    description. The order of a file's rows therefore changes nothing.
    """

    ratings: pd.DataFrame = field(repr=False)
    items: pd.DataFrame = field(repr=False)
    name: str
    scale: tuple[float, float]
    liked: float  # the least rating that counts as liked
    tag_names: tuple[str, ...] = field(repr=False)  # the columns of `tag_matrix`
    left_out: Mapping[str, int] = field(default_factory=dict)  # reason → rows or items
    notes: tuple[str, ...] = ()  # what a reader of the results must be told

    @classmethod
    def from_frames(
        cls, ratings: pd.DataFrame, items: pd.DataFrame | None = None, name: str = "own data"
    ) -> Self:
        ratings = ratings.astype({"user_id": str, "item_id": str, "rating": float})
        ratings = ratings.sort_values(["user_id", "timestamp", "item_id"], ignore_index=True)
        assert items is not None
        if "item_id" in items:
            items = items.set_index("item_id")
        items.index = items.index.astype(str)
        items = items.reindex(items.index.union(ratings.item_id.unique())).sort_index()
        items = items.rename_axis("item_id")
        items["tags"] = [tuple(t) if isinstance(t, list | tuple) else () for t in items.tags]
        items = items.assign(title=items.title.fillna(""), description="")
        names = tuple(sorted({t for tags in items.tags for t in tags}))
        return cls(ratings, items, name, (float(ratings.rating.min()), 5.0), 4.0, names)

    def select(self, rows: np.ndarray, items: np.ndarray | None = None) -> Self:
        """The ratings where the mask `rows` is set, with the same scale and tag columns.

        Items keep their row numbers, unless a mask `items` (which must cover the kept ratings)
        drops some.
        """
        kept = self.items if items is None else self.items[items]
        return replace(self, ratings=self.ratings[rows].reset_index(drop=True), items=kept)

    def with_tags_of(self, items: np.ndarray) -> Self:
        """Past MAX_TAGS tags, take as columns the most frequent on these rows of `items`."""
        if self.items.tags.explode().nunique() <= MAX_TAGS:
            return self
        counts = self.items.tags.iloc[items].explode().value_counts().sort_index()
        return replace(self, tag_names=tuple(sorted(counts.nlargest(MAX_TAGS).index)))

    def require_tags(self, who: str) -> None:
        if not self.tag_names:
            raise AtrbmError(f"{who} needs item tags, and {self.name} has none")

    @cached_property
    def users(self) -> pd.Index:
        """The ids of the users with ratings, sorted."""
        return pd.Index(self.ratings.user_id.unique())

    @cached_property
    def user_codes(self) -> np.ndarray:
        """For each rating, its user's position in `users`; never decreasing."""
        return self.users.get_indexer(self.ratings.user_id)

    @cached_property
    def item_codes(self) -> np.ndarray:
        """For each rating, its item's row number in `items`."""
        return self.items.index.get_indexer(self.ratings.item_id)

    @cached_property
    def item_hashes(self) -> np.ndarray:
        """A 64-bit hash of each item's id, for `keys.lottery`."""
        return pd.util.hash_array(self.items.index.to_numpy(object))

    @cached_property
    def tagged(self) -> np.ndarray:
        """Which items have any tag."""
        return self.items.tags.map(len).to_numpy() > 0

    @cached_property
    def tag_matrix(self) -> sparse.csr_array:
        """Eq. 3: items × `tag_names`, 1.0 where the item has the tag."""
        tags = self.items.tags.reset_index(drop=True).explode()
        columns = pd.Index(self.tag_names).get_indexer(tags)
        where = (tags.index[columns >= 0], columns[columns >= 0])
        shape = (len(self.items), len(self.tag_names))
        return sparse.csr_array((np.ones(len(where[0])), where), shape=shape)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of everything that a model can see."""
        digest = hashlib.sha256(repr((self.scale, self.liked, self.tag_names)).encode())
        for frame in (self.ratings, self.items.assign(tags=self.items.tags.map("|".join))):
            digest.update(pd.util.hash_pandas_object(frame).to_numpy().tobytes())
        return digest.hexdigest()
