"""EASE (Steck 2019) on likes."""

import numpy as np
from scipy import linalg, sparse

from atrbm.data import Dataset
from atrbm.models.interface import Model, Query
from atrbm.parameters import Positive

MAX_ITEMS = 7000  # the weights are items × items; the least liked items past this score 0


def ease(likes: sparse.csr_array, ridge: float) -> np.ndarray:
    """The B that minimises ‖X − XB‖² + ridge ‖B‖² with a zero diagonal.

    `likes` is X, users × items. Returns items × items; a user's scores are `x @ B`.
    """
    users, items = likes.shape
    likes = likes.astype(float)
    if users < items:  # Woodbury: invert users × users; the factor 1 / ridge cancels below
        kernel = (likes @ likes.T).toarray() + ridge * np.eye(users)
        inverse = -(likes.T @ linalg.solve(kernel, likes.toarray(), assume_a="pos"))
        inverse[np.diag_indices(items)] += 1
    else:
        gram = (likes.T @ likes).toarray()
        gram[np.diag_indices(items)] += ridge
        inverse = linalg.inv(gram, overwrite_a=True)
    inverse /= -inverse.diagonal().copy()
    np.fill_diagonal(inverse, 0)
    return inverse


class EASE(Model):
    """An item scores by the regression weights from the liked items to it."""

    learns_from = "subset"
    seeded = False
    ridge: Positive = 300.0

    def learn(self, data: Dataset) -> None:
        likes = self.like_matrix().tocsc()
        counts = likes.sum(axis=0)
        most_liked = np.lexsort([data.item_hashes, -counts])
        kept = most_liked[: np.clip(np.count_nonzero(counts), 1, MAX_ITEMS)]
        self.tie_break = 1e-9 * counts  # until something is liked, every score is 0
        self.column = np.full(len(data.items), -1)
        self.column[kept] = np.arange(len(kept))
        self.weights = ease(likes[:, kept].tocsr(), self.ridge)

    def score(self, query: Query) -> np.ndarray:
        liked = self.column[query.items[self.likes(query.ratings)]]
        scores = np.append(self.weights[liked[liked >= 0]].sum(axis=0), 0)
        return scores[self.column[query.candidates]] + self.tie_break[query.candidates]
