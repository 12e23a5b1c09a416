"""Ratings and items in one canonical form."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from atrbm.data.description import Description, toml_lines
from atrbm.data.ids import positions
from atrbm.data.readers.frames import read_frame
from atrbm.data.readers.headers import items_layout, ratings_layout
from atrbm.data.readers.table import RawTable
from atrbm.data.readers.tidy import tidy
from atrbm.data.summary import Summary
from atrbm.errors import AtrbmError

MAX_TAGS = 2000
OUR_COLUMNS = {
    "user_id", "item_id", "rating", "count", "timestamp", "title", "tags", "description",
}  # fmt: skip
LIKED_MEANS = {"counts": "the half of a user's items with the higher counts", "clicks": "any click"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Ratings and tagged items. Build one with `atrbm.load` or `Dataset.from_frames`.

    The order of a file's rows changes nothing in it. You may add columns of your own to its frames.
    For any other change, give the changed frames to `Dataset.from_frames`: a data set that was
    edited in place is refused, because it keeps what it has derived from them.

    Attributes:
        ratings: user_id, item_id, rating and timestamp, sorted by user, time and item.
        items: title, tags (a sorted tuple) and description, indexed by item_id and sorted.
        name: for tables and figures.
        scale: the lowest and the highest rating.
        liked: the least rating that counts as liked.
        tag_names: the columns of `tag_matrix`.
        left_out: for each reason, how many rows or items.
        notes: what a reader of the results must be told.
        source: the named source; None for a folder, whatever it is called.
        timed: False if the ratings came without times; every timestamp is then 0.
        read: for each file, how it was read.
        kind: "stars"; "clicks", which are all rated 1; or "counts", which stand in a column
            `count` while `rating` is the share of the user's counts that are lower.
        described: the keys of `load` that say all that was assumed.
    """

    ratings: pd.DataFrame = field(repr=False)
    items: pd.DataFrame = field(repr=False)
    name: str
    scale: tuple[float, float]
    liked: float
    tag_names: tuple[str, ...] = field(repr=False)
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    source: str | None = None
    timed: bool = True
    read: Mapping[str, str] = field(default_factory=dict, repr=False)
    kind: str = "stars"
    described: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        # These copies take no memory, and pandas keeps later edits out of them.
        vars(self)["_as_made"] = [frame.copy(deep=False) for frame in (self.ratings, self.items)]

    def __getstate__(self) -> dict[str, Any]:
        check_dataset(self)
        return {name: value for name, value in vars(self).items() if name != "_as_made"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @classmethod
    def from_frames(
        cls,
        ratings: pd.DataFrame,
        items: pd.DataFrame | None = None,
        name: str = "own data",
        scale: tuple[float, float] | None = None,
        **keys: Any,
    ) -> Self:
        """Check and tidy two frames as `load` does files; the frames are left unchanged.

        Parameters:
            ratings: user_id, item_id and, if known, rating and timestamp.
            items: item_id as a column or as the index, and any of title, tags (sequences, or text)
                and description.
            name: for tables and figures.
            scale: the lowest and the highest rating. Ratings outside it are left out and counted.
            **keys: `kind`, `liked`, `unrated`, `tag_separator` and `columns`, as for `load`.
        """
        said = Description(scale=scale, **keys)
        if said.ratings or said.items or said.tags or said.encoding:
            raise AtrbmError("files and their encoding are for atrbm.load, and not for frames")
        rated = read_frame(ratings, ratings_layout(said), "ratings")
        layout = items_layout(said, rated.headers["item"])
        listed = None if items is None else read_frame(items, layout, "items")
        return replace(cls.from_tables(rated, listed, None, said), name=name)

    @classmethod
    def from_tables(
        cls, ratings: RawTable, items: RawTable | None, tags: RawTable | None, said: Description
    ) -> Self:
        """The last step of every reader: raw `ratings`, `items` and `tags`, read as is `said`."""
        data = cls(name="own data", tag_names=(), **tidy(ratings, items, tags, said))
        return data.with_tags_of(np.arange(len(data.items)))

    @property
    def star(self) -> float:
        """What one star of five is here: from liked to the top or, failing that, a quarter."""
        low, high = self.scale
        return (high - self.liked) or (high - low) / 4

    def to_five_stars(self, ratings: np.ndarray) -> np.ndarray:
        """`ratings` in stars that end at five, which no change of unit or origin alters."""
        return np.round(5 - (self.scale[1] - ratings) / self.star, 9)

    def from_five_stars(self, stars: np.ndarray) -> np.ndarray:
        """`stars` that end at five, on this data's scale."""
        return self.scale[1] - self.star * (5 - stars)

    def opinions(self, ratings: np.ndarray) -> np.ndarray:
        """`ratings` from −1, the lowest, to 1, the highest. Only a like is above 0."""
        low, high = self.scale
        neutral = self.liked - self.star / 2
        from_like = (ratings - neutral) / (high - neutral)
        from_dislike = np.minimum(ratings - neutral, 0) / max(neutral - low, self.star)
        return np.round(np.where(ratings >= self.liked, from_like, from_dislike), 9)

    def has_any(self, tags: Collection[str]) -> np.ndarray:
        """Which items have one of the `tags`, which need not be columns of `tag_matrix`."""
        names, by_set = self._all_tags
        return (by_set @ pd.Index(names).isin(tags) > 0)[self.tag_sets[0]]

    def caveats(self) -> list[str]:
        """What was assumed and what was left out, in sentences to stand under a table."""
        lost = []
        for reason, count in self.left_out.items():
            file, _, what = reason.rpartition(": ")
            if not what.endswith(("empty rows", "the header")):  # those hold no data
                lost.append(f"{what} in {file}: {count:,}")
        return (
            [*self.notes, f"Left out or merged: {'; '.join(lost)}."] if lost else list(self.notes)
        )

    def preview(self) -> str:
        """A few ratings as they were parsed, and the commonest tags."""
        some = np.unique(np.linspace(0, len(self.ratings) - 1, 5).astype(int))
        rows = self.ratings.iloc[some].join(self.items[["title", "tags"]], on="item_id")
        rows["timestamp"] = pd.to_datetime(rows.timestamp, unit="s") if self.timed else ""
        rows["tags"] = rows.tags.map(" | ".join)
        counts = pd.Series(self.tag_matrix.sum(axis=0), self.tag_names).nlargest(10)
        tags = " | ".join(f"{tag} ({count:,.0f})" for tag, count in counts.items())
        table = rows.to_string(index=False, max_colwidth=40)
        return f"{table}\n\ncommonest tags: {tags or 'none'}"

    def toml(self) -> str:
        """A dataset.toml that says all that was assumed in reading the files."""
        return "".join(f"{line}\n" for line in toml_lines(self.described))

    def select(self, rows: np.ndarray, items: np.ndarray | None = None) -> Self:
        """The ratings where the mask `rows` is set, with the same scale and tag columns.

        Items keep their row numbers, unless a mask `items` (which must cover the kept ratings)
        drops some.
        """
        check_dataset(self)
        ratings = self.ratings[rows].reset_index(drop=True)
        part = replace(self, ratings=ratings, items=self.items.copy(deep=False))
        if items is not None:
            return replace(part, items=self.items[items])
        for name in ("item_hashes", "tagged", "tag_sets"):  # the items are the same
            vars(part)[name] = getattr(self, name)
        return part

    def with_tags_of(self, items: np.ndarray) -> Self:
        """Past MAX_TAGS tags, take as columns the most frequent on these rows of `items`.

        Between equally frequent ones, the whole catalogue decides.
        """
        names = self._all_tags[0]
        if set(self.tag_names).issuperset(names):
            return self
        best = np.lexsort([-self._tag_counts(), -self._tag_counts(items)])[:MAX_TAGS]
        return replace(self, tag_names=tuple(names[np.sort(best)]))

    def with_commonest_tags(self, most: int) -> Self:
        """The same ratings, and only the `most` tags that the most items have."""
        names = self._all_tags[0]
        if len(names) <= most:
            return self
        kept = set(names[np.argsort(-self._tag_counts(), kind="stable")[:most]])
        tags = self.items.tags.map(lambda own: tuple(tag for tag in own if tag in kept))
        note = f"Only the {most:,} commonest of the {len(names):,} tags are used."
        items = self.items.assign(tags=tags)
        return replace(self, items=items, tag_names=tuple(sorted(kept)), notes=(*self.notes, note))

    def _tag_counts(self, items: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How often each of all the tags stands on these rows of `items`; by default on all."""
        by_set = self._all_tags[1]
        return np.bincount(self.tag_sets[0][items], minlength=by_set.shape[0]) @ by_set

    def require_tags(self, who: str) -> None:
        """Refuse data without tags, in the name of `who`."""
        if not self.tag_names:
            raise AtrbmError(f"{who} needs item tags, and {self.name} has none")

    def summary(self) -> Summary:
        """What was read and what was left out, as text under a label each."""
        stars, times = self.ratings.rating, self.ratings.timestamp.to_numpy()
        rated = self.item_counts
        tags = len(self._all_tags[0])
        rows = {"data set": self.name} | {f"read {file}": how for file, how in self.read.items()}
        rows |= {
            "ratings": f"{len(stars):,}",
            "users": f"{len(self.users):,}",
            "items": f"{len(self.items):,}",
            "rated items": f"{np.count_nonzero(rated):,}",
            "tags": f"{tags:,}",
            "scale": f"{self.scale[0]:g} to {self.scale[1]:g}",
            "liked": f"rating ≥ {self.liked:g} ({(stars >= self.liked).mean():.0%} of ratings)",
            "times": "none",
            "items without tags": f"{np.count_nonzero(~self.tagged):,}",
            "ratings of items without tags": f"{rated[~self.tagged].sum():,}",
        }
        if self.kind != "stars":
            del rows["scale"]
            rows["liked"] = f"{LIKED_MEANS[self.kind]} ({(stars >= self.liked).mean():.0%})"
        if self.timed and len(times):
            first, last = np.array([int(times.min()), int(times.max())], "M8[s]").astype("M8[D]")
            rows["times"] = f"{first} to {last}"
        if tags > len(self.tag_names):
            rows[f"tags past the cap of {MAX_TAGS:,}"] = f"{tags - len(self.tag_names):,}"
        left_out = {f"left out of {why}": f"{count:,}" for why, count in self.left_out.items()}
        rows |= left_out or {"left out": "nothing"}
        rows |= {f"note {number}": note for number, note in enumerate(self.notes, 1)}
        return Summary(rows, name="value")

    @cached_property
    def users(self) -> pd.Index:
        """The ids of the users with ratings, sorted."""
        firsts = np.flatnonzero(np.diff(self.user_codes, prepend=-1))
        return pd.Index(self.ratings.user_id.array.take(firsts))

    @cached_property
    def user_codes(self) -> np.ndarray:
        """For each rating, its user's position in `users`; never decreasing."""
        ids = self.ratings.user_id.array
        codes = np.zeros(len(ids), np.intp)
        np.cumsum(np.asarray(ids[1:] != ids[:-1], bool), out=codes[1:])
        return codes

    @cached_property
    def item_codes(self) -> np.ndarray:
        """For each rating, its item's row number in `items`."""
        return positions(self.ratings.item_id, self.items.index)

    @cached_property
    def item_counts(self) -> np.ndarray:
        """For each item, its number of ratings."""
        return np.bincount(self.item_codes, minlength=len(self.items))

    @cached_property
    def stars(self) -> np.ndarray:
        """The ratings' values."""
        return self.ratings.rating.to_numpy()

    @cached_property
    def times(self) -> np.ndarray:
        """The ratings' timestamps."""
        return self.ratings.timestamp.to_numpy()

    @cached_property
    def years(self) -> np.ndarray:
        """For each item, the year in which its title ends, as in "Heat (1995)"; or NaN."""
        return self.items.title.str.extract(r"\(((?:18|19|20)[0-9]{2})\)\s*$")[0].to_numpy(float)

    @cached_property
    def item_hashes(self) -> np.ndarray:
        """A 64-bit hash of each item's id, for `keys.lottery`."""
        return pd.util.hash_array(self.items.index.to_numpy(object), categorize=False)

    @cached_property
    def tagged(self) -> np.ndarray:
        """Which items have any tag."""
        return np.fromiter(map(len, self.items.tags.to_numpy()), np.intp) > 0

    @cached_property
    def rankable(self) -> np.ndarray:
        """Which items an experiment ranks: those with tags or, if none has any, all."""
        return self.tagged | (not self.tag_names)

    @cached_property
    def every_tag(self) -> list[str]:
        """`tag_names`, and those past the cap."""
        return self._all_tags[0].tolist()

    @cached_property
    def tag_sets(self) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        """For each item the number of its set of tags, and the distinct sets."""
        sets: dict[tuple[str, ...], int] = {}
        codes = [sets.setdefault(tuple(tags), len(sets)) for tags in self.items.tags.to_numpy()]
        return np.array(codes, np.intp), list(sets)

    @cached_property
    def _all_tags(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Every tag's name, sorted and not capped, and the matrix of distinct sets × those."""
        sets = self.tag_sets[1]
        columns, names = pd.factorize(np.fromiter(chain.from_iterable(sets), object), sort=True)
        starts = np.cumsum([0, *map(len, sets)])
        layout = (np.ones(len(columns)), columns.astype(np.int32), starts.astype(np.int32))
        return names, sparse.csr_array(layout, shape=(len(sets), len(names)))

    @cached_property
    def tag_matrix(self) -> sparse.csr_array:
        """Eq. 3: items × `tag_names`, 1.0 where the item has the tag."""
        names, by_set = self._all_tags
        column = pd.Index(self.tag_names, dtype=object).get_indexer(names)
        kept = np.flatnonzero(column >= 0)
        shape = (len(names), len(self.tag_names))
        to_columns = sparse.csr_array((np.ones(len(kept)), (kept, column[kept])), shape=shape)
        return (by_set @ to_columns).sorted_indices()[self.tag_sets[0]]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of everything that a model can see."""
        names, by_set = self._all_tags
        head = (self.scale, self.liked, self.timed, self.tag_names, names.tolist())
        digest = hashlib.sha256(repr(head).encode())
        wholes = [self.user_codes, self.item_codes, self.ratings.timestamp, self.tag_sets[0]]
        for numbers in (*wholes, by_set.indptr, by_set.indices):
            digest.update(np.ascontiguousarray(numbers, "<i8").data)
        digest.update(np.ascontiguousarray(self.ratings.rating, "<f8").data)
        if self.kind != "stars":
            digest.update(self.kind.encode())
        if (self.times % 1).any():
            digest.update(np.ascontiguousarray(self.times, "<f8").data)
        for texts in (self.users, self.items.index, self.items.title, self.items.description):
            for part in _bytes_of(texts):
                digest.update(part)
        return digest.hexdigest()


def check_dataset(data: object) -> None:
    """Refuse anything but a `Dataset` that is as it was made, and say how to get one."""
    if not isinstance(data, Dataset):
        is_frame = isinstance(data, pd.DataFrame)
        cure = "Dataset.from_frames(ratings, items)" if is_frame else "load(name or folder)"
        raise AtrbmError(f"expected a Dataset, not a {type(data).__name__}; use atrbm.{cure}")
    for made, now in zip(vars(data)["_as_made"], (data.ratings, data.items), strict=True):
        for name in OUR_COLUMNS.intersection(made.columns):
            if not made[name].equals(now.get(name)):
                frames = "data.ratings, data.items"
                if data.kind == "counts":  # their ratings are derived from the column `count`
                    frames = 'data.ratings.drop(columns="rating"), data.items, kind="counts"'
                raise AtrbmError(
                    f"{data.name} was changed in place, which would reach some models and not "
                    f"others; make a new one by atrbm.Dataset.from_frames({frames})"
                )


def _bytes_of(texts: pd.Series | pd.Index) -> tuple[bytes, bytes]:
    """The lengths of some texts, and the texts end to end."""
    array = pa.table({"text": texts.array})["text"].cast(pa.large_string()).combine_chunks()
    if not len(array):
        return b"", b""
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.diff(ends).astype("<i8").tobytes(), data[ends[0] : ends[-1]]
