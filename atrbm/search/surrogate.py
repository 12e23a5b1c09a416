"""The preference model as a ranker: Table II's RBM and AtRBM, and the base of the searches."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.keys import lottery
from atrbm.model import Model, Query, Ranking, Stars, fitted_line
from atrbm.rbm import fit_many
from atrbm.rbm.attention import Preference, fit_preferences, fitness

DENSE = 2**22  # the most entries of the tag matrix that are made dense at once


class TagModel(Model):
    """A model that knows an item by its tags alone, and nothing of other users."""

    stars: ClassVar[Stars] = "own"
    learns_from = "nothing"
    needs_tags = True
    attention: ClassVar[bool] = False

    def learn(self, data: Dataset) -> None:
        """Group the items by their set of tags: equal tags then get exactly equal scores."""
        start = perf_counter()
        fit_many([np.zeros((1, 1))], backend=self.backend)  # loads the kernel
        self.compile_seconds = perf_counter() - start
        tags = data.tag_matrix
        fingerprints = tags.astype(np.uint64) @ lottery(1, np.arange(tags.shape[1], dtype="u8"))
        _, first, self.set_of = np.unique(fingerprints, return_index=True, return_inverse=True)
        self.sets = tags[first].toarray() if len(first) * tags.shape[1] <= DENSE else tags[first]

    def tags(self, items: np.ndarray) -> np.ndarray:
        """Eq. 4: items × tags."""
        return _dense(self.sets[self.set_of[items]])

    def distinct(self, items: np.ndarray) -> tuple[Any, np.ndarray]:
        """The items' distinct sets of tags (dense or sparse), and each item's row among them."""
        sets, row = np.unique(self.set_of[items], return_inverse=True)
        return self.sets[sets], row

    def dominant_group(self, query: Query) -> np.ndarray:
        """Steps 1 and 2: the tags X of the liked items D or, if none is liked, the best rated."""
        tagged = self.data.tagged[query.items]
        items, ratings = query.items[tagged], query.ratings[tagged]
        liked = self.likes(ratings)
        return self.tags(items[liked if liked.any() else ratings == ratings.max(initial=-np.inf)])

    def preferences(self, Xs: Sequence[np.ndarray], queries: Sequence[Query]) -> list[Preference]:
        """Step 3."""
        seeds = [query.key for query in queries]
        return fit_preferences(Xs, seeds, self.settings, self.backend, self.attention)

    def energies(self, preference: Preference, items: np.ndarray) -> np.ndarray:
        sets, row = self.distinct(items)
        block = DENSE // sets.shape[1]
        starts = range(0, max(sets.shape[0], 1), block)
        return np.concatenate([preference.energy(_dense(sets[i : i + block])) for i in starts])[row]

    def evaluate(self, preference: Preference, query: Query, feasible: np.ndarray) -> Ranking:
        """Step 7: Eq. 15 on the feasible set S, given as positions among the candidates."""
        energies = self.energies(preference, query.candidates[feasible])
        estimate = fitness(energies, among=energies)
        scores, stars = np.full((2, len(query.candidates)), [[-np.inf], [np.nan]])
        scores[feasible] = estimate
        if self.settings.stars == "line":
            seen = fitness(self.energies(preference, query.items), among=energies)
            stars[feasible] = fitted_line(seen, query.ratings, estimate, self.data.scale)
        else:
            stars[feasible] = self.data.scale[1] * estimate
        return Ranking(scores, stars)


class RBM(TagModel):
    """Eq. 15 over every candidate, with at(x) = x."""

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        preferences = self.preferences([self.dominant_group(query) for query in queries], queries)
        return [
            self.evaluate(preference, query, np.arange(len(query.candidates)))
            for preference, query in zip(preferences, queries, strict=True)
        ]


class AtRBM(RBM):
    """Eq. 15 over every candidate, with attention."""

    attention = True


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
