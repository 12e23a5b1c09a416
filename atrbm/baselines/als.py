"""Weighted matrix factorisation (Hu, Koren and Volinsky 2008), by the implicit library."""

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.models.interface import Model, Query
from atrbm.parameters import Count, Positive


class ALS(Model):
    """Liked items are the positives. Each query is folded in, so new ratings count at once."""

    factors: Count = 32
    regularization: Positive = 10.0
    alpha: Positive = 2.0  # the weight of a like; every other item weighs 1

    def learn(self, data: Dataset) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            self.als = AlternatingLeastSquares(
                self.factors, self.regularization, self.alpha, num_threads=1, random_state=self.seed
            )
            self.als.fit(sparse.csr_matrix(self.like_matrix(), dtype="f4"), show_progress=False)

    def score(self, query: Query) -> np.ndarray:
        liked = query.items[self.likes(query.ratings)]
        if len(liked):
            where, shape = (np.zeros_like(liked), liked), (1, len(self.data.items))
            likes = sparse.csr_matrix((np.ones(len(liked), "f4"), where), shape)
            user = self.als.recalculate_user(0, likes)
        else:
            user = self.als.user_factors.mean(axis=0)
        return (self.als.item_factors @ user)[query.candidates]
