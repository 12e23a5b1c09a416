"""BPRMF (Rendle et al. 2009), by the implicit library."""

import numpy as np
from scipy import sparse

from atrbm.baselines.validation import tune
from atrbm.data import Dataset
from atrbm.model import Model, Query


class BPRMF(Model):
    """20 factors, with liked items as the positives. One thread, or a fit would not repeat."""

    learns_from = "subset"  # on 3.7 million ratings, two fits side by side pass 4 GB
    regularization: float | None = None  # None: chosen on validation data

    def learn(self, data: Dataset) -> None:
        from implicit.cpu.bpr import BayesianPersonalizedRanking

        regularization = self.regularization or tune(self, "regularization", [0.003, 0.01, 0.03])
        rows = self.liked_rows()
        where = (data.user_codes[rows], data.item_codes[rows])
        shape = (len(data.users), len(data.items))
        bpr = BayesianPersonalizedRanking(
            20, 0.05, regularization, iterations=50, num_threads=1, random_state=self.seed
        )
        bpr.fit(sparse.csr_matrix((np.ones(rows.sum(), "f4"), where), shape), show_progress=False)
        # The last column is the item's bias, and 1 for a user.
        self.user_factors, self.item_factors = bpr.user_factors, bpr.item_factors

    def score(self, query: Query) -> np.ndarray:
        if query.user in self.data.users and not query.step:
            user = self.user_factors[self.data.users.get_loc(query.user)]
        else:  # a new user, or new ratings: stand in the middle of the liked items
            liked = self.item_factors[query.items[self.likes(query.ratings)], :-1]
            user = np.append(liked.sum(axis=0) / max(len(liked), 1), 1)
        return self.item_factors[query.candidates] @ user
