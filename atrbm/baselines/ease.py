"""EASE (Steck 2019) on likes."""

import numpy as np
from scipy import sparse

from atrbm.baselines.validation import tune
from atrbm.data import Dataset
from atrbm.linear import ease
from atrbm.model import Model, Query

MAX_ITEMS = 7000  # the weights are items × items; the least liked items past this score 0


class EASE(Model):
    learns_from = "subset"
    seeded = False
    ridge: float | None = None  # None: chosen on validation data

    def learn(self, data: Dataset) -> None:
        ridge = self.ridge or tune(self, "ridge", [10, 30, 100, 300, 1000])
        rows = self.liked_rows()
        where = (data.user_codes[rows], data.item_codes[rows])
        likes = sparse.csc_array((np.ones(rows.sum()), where), (len(data.users), len(data.items)))
        counts = likes.sum(axis=0)
        kept = np.lexsort([data.item_hashes, -counts])[: min(MAX_ITEMS, max(1, (counts > 0).sum()))]
        self.tie_break = 1e-9 * counts  # until something is liked, every score is 0
        self.column = np.full(len(data.items), -1)
        self.column[kept] = np.arange(len(kept))
        self.weights = ease(likes[:, kept].tocsr(), ridge)

    def score(self, query: Query) -> np.ndarray:
        liked = self.column[query.items[self.likes(query.ratings)]]
        scores = np.append(self.weights[liked[liked >= 0]].sum(axis=0), 0)
        return scores[self.column[query.candidates]] + self.tie_break[query.candidates]
