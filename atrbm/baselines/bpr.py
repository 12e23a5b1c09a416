"""BPRMF (Rendle et al. 2009), by the implicit library."""

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.models.interface import Model, Query
from atrbm.parameters import Count, Positive


class BPRMF(Model):
    """Liked items are the positives. One thread, or a fit would not repeat."""

    learns_from = "subset"  # on 3.7 million ratings, two fits side by side pass 4 GB
    factors: Count = 20
    epochs: Count = 50
    learning_rate: Positive = 0.05
    regularization: Positive = 0.01

    def learn(self, data: Dataset) -> None:
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        bpr = BayesianPersonalizedRanking(
            self.factors,
            self.learning_rate,
            self.regularization,
            iterations=self.epochs,
            num_threads=1,
            random_state=self.seed,
        )
        self.trained_on = self.like_matrix()
        bpr.fit(sparse.csr_matrix(self.trained_on, dtype="f4"), show_progress=False)
        # The last column is the item's bias, and 1 for a user.
        self.user_factors, self.item_factors = bpr.user_factors, bpr.item_factors

    def score(self, query: Query) -> np.ndarray:
        liked = query.items[self.likes(query.ratings)]
        row = self.data.users.get_loc(query.user) if query.user in self.data.users else None
        if row is not None and set(liked) == set(self.trained_on[[row]].indices):
            user = self.user_factors[row]
        else:  # a new user, or other likes: stand in the middle of the liked items
            middle = self.item_factors[liked, :-1].sum(axis=0) / max(len(liked), 1)
            user = np.append(middle, 1)
        return self.item_factors[query.candidates] @ user
