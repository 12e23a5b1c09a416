"""Weighted matrix factorisation (Hu, Koren and Volinsky 2008), by the implicit library."""

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.model import Model, Query


class ALS(Model):
    """Liked items are the positives. Each query is folded in, so new ratings count at once."""

    factors: int = 32
    regularization: float = 10.0
    alpha: float = 2.0  # the weight of a like; every other item weighs 1

    def learn(self, data: Dataset) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        rows = self.liked_rows()
        likes = self._likes(data.user_codes[rows], data.item_codes[rows], len(data.users))
        with threadpool_limits(1):
            self.als = AlternatingLeastSquares(
                self.factors, self.regularization, self.alpha, num_threads=1, random_state=self.seed
            )
            self.als.fit(likes, show_progress=False)

    def score(self, query: Query) -> np.ndarray:
        liked = query.items[self.likes(query.ratings)]
        if len(liked):
            user = self.als.recalculate_user(0, self._likes(np.zeros_like(liked), liked, 1))
        else:
            user = self.als.user_factors.mean(axis=0)
        return (self.als.item_factors @ user)[query.candidates]

    def _likes(self, users: np.ndarray, items: np.ndarray, rows: int) -> sparse.csr_matrix:
        shape = (rows, len(self.data.items))
        return sparse.csr_matrix((np.ones(len(items), "f4"), (users, items)), shape)
