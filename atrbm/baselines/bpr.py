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
        bpr.fit(sparse.csr_matrix(self.like_matrix(), dtype="f4"), show_progress=False)
        # The last column is the item's bias, and 1 for a user.
        self.user_factors, self.item_factors = bpr.user_factors, bpr.item_factors

    def score(self, query: Query) -> np.ndarray:
        if query.user in self.data.users and not query.step:
            user = self.user_factors[self.data.users.get_loc(query.user)]
        else:  # a new user, or new ratings: stand in the middle of the liked items
            liked = self.item_factors[query.items[self.likes(query.ratings)], :-1]
            user = np.append(liked.sum(axis=0) / max(len(liked), 1), 1)
        return self.item_factors[query.candidates] @ user
