"""Eqs. 3 and 4: an item is a row of tags, and a user is the rows of the items that they liked."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.keys import lottery
from atrbm.models.interface import Model, Query
from atrbm.rbm.training import check_input

DENSE = 2**22  # the most entries that the equations work on at once


class TagModel(Model):
    """A model that knows an item by its tags alone."""

    needs_tags = True

    def tag_matrix(self, data: Dataset) -> Any:
        """Eq. 3: `data.items` × tags, dense or sparse. Tags of your own may lie from 0 to 1."""
        return data.tag_matrix

    def fit(self, data: Dataset) -> Self:
        """Learn what all users share from `data`, and then list every item's tags."""
        super().fit(data)
        self.catalogue = Catalogue(self.tag_matrix(data), data)
        return self

    def dominant_group(self, query: Query) -> np.ndarray:
        """Eq. 4: X, the tags of the items D that the query's user liked or, if none, rated best."""
        return self.catalogue.rows(query.items[self._in_group(query)])

    def disliked_group(self, query: Query) -> np.ndarray:
        """The tags of the other items in the query's history. The paper makes no use of them."""
        others = self.catalogue.tagged[query.items] & ~self._in_group(query)
        return self.catalogue.rows(query.items[others])

    def remarks_on_run(self) -> list[str]:
        """A search needs at least as many individuals as its list has items."""
        if self.searching and self.settings.population < self.settings.top_n:
            return [f"the population is raised to {self.settings.top_n}, the length of a list"]
        return []

    def _in_group(self, query: Query) -> np.ndarray:
        in_group = self.catalogue.tagged[query.items]
        ratings = query.ratings[in_group]
        liked = self.likes(ratings)
        in_group[in_group] = liked if liked.any() else ratings == ratings.max(initial=-np.inf)
        return in_group


class Catalogue:
    """Every item's tags. Items with equal tags share one row, and so get exactly equal scores."""

    def __init__(self, matrix: Any, data: Dataset):
        if np.ndim(matrix) != 2 or np.shape(matrix)[0] != len(data.items):
            raise AtrbmError(
                f"tag_matrix must have a row for each of the {len(data.items):,} items of the data "
                f"that it is given, and has the shape {np.shape(matrix)}"
            )
        tags = sparse.csr_array(matrix, dtype=float)
        check_input(tags.data, is_binary=True, what="tag_matrix")
        self.tagged = data.tagged | (np.diff(tags.indptr) > 0)

        # A row's fingerprint is the sum of a random number for each of its (column, value) pairs.
        numbers = lottery(1, lottery(1, tags.indices.astype("u8")) ^ tags.data.view("u8"))
        fingerprints = sparse.csr_array((numbers, tags.indices, tags.indptr), tags.shape).sum(
            axis=1
        )
        _, first, self._set_of = np.unique(fingerprints, return_index=True, return_inverse=True)
        self._sets = dense_up_to(DENSE, tags[first])

    def rows(self, items: np.ndarray) -> np.ndarray:
        """These items × tags."""
        return dense(self._sets[self._set_of[items]])

    def distinct(self, items: np.ndarray) -> tuple[Any, np.ndarray]:
        """The items' distinct rows (dense or sparse), and each item's position among them."""
        own = self._set_of[items]
        is_used = np.zeros(self._sets.shape[0], bool)
        is_used[own] = True
        (sets,) = is_used.nonzero()
        return self._sets[sets], sets.searchsorted(own)


def row_by_row(function: Callable[[np.ndarray], np.ndarray], items: Any) -> np.ndarray:
    """`function(items)`, in blocks that fit in memory, and exactly equal for equal rows."""
    size, results = max(1, DENSE // items.shape[1]), [np.zeros(0)]
    for start in range(0, items.shape[0], size):
        block = np.ascontiguousarray(dense(items[start : start + size]))
        as_bytes = block.view(f"V{block[0].nbytes}").ravel().tolist()
        first_seen: dict[bytes, int] = {}
        twins = [first_seen.setdefault(row, at) for at, row in enumerate(as_bytes)]
        results.append(function(block)[twins])
    return np.concatenate(results)


def dense(matrix: Any) -> np.ndarray:
    """A sparse matrix as an array."""
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def dense_up_to(entries: int, matrix: Any) -> Any:
    """The matrix as an array, unless that would have more than so many entries."""
    return dense(matrix) if matrix.shape[0] * matrix.shape[1] <= entries else matrix
