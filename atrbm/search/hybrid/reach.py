"""The probability model of `hybrid`: evidence that a person knows an item."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from atrbm.baselines.ease import ease
from atrbm.data import Dataset
from atrbm.search.hybrid.features import Features, by_item, normalised, posterior

HEAD, EASE_RIDGE = 3000, 300  # EASE covers only this many of the most liked items
SITTING = 24  # consecutive ratings by one user
SHARPNESS = 3  # the power of a neighbour's similarity
USUALLY_KNOWN, NOISE = 0.3, 6.0  # of the items shown


class Reach:
    """Each method gives a number for every item of the catalogue."""

    def __init__(
        self, data: Dataset, likes: sparse.csr_array, content: Mapping[str, sparse.csr_array]
    ):
        users = data.user_codes
        self.counts = np.bincount(data.item_codes, minlength=len(data.items))
        self.damping = (np.bincount(users) + 20.0) ** (-SHARPNESS / 2)
        self.raters = Features(users=by_item(data, users, np.ones(len(users))))

        self.head = np.lexsort([data.item_hashes, -likes.sum(axis=0)])[:HEAD]
        self.place = np.full(len(data.items), -1)
        self.place[self.head] = np.arange(len(self.head))
        self.weights = ease(likes[:, self.head], EASE_RIDGE).astype("f4", order="C")

        # Each rating lies in two sittings, which overlap by half.
        position = np.arange(len(users)) - np.searchsorted(users, users)
        value = (self.counts[data.item_codes] + 2) ** -0.5
        sittings = [
            by_item(data, np.cumsum((position == 0) | (position % SITTING == shift)) - 1, value)
            for shift in (0, SITTING // 2)
        ]
        both = normalised(sparse.hstack(sittings, format="csr"), self.counts)
        constant = sparse.csr_array(np.ones((len(data.items), 1)))
        self.sittings = Features(sittings=both)
        self.features = Features(**content, sittings=both, offset=constant)

    def neighbours(self, items: np.ndarray, user: int) -> np.ndarray:
        """How often the users who rated the same items, other than `user`, rated each item."""
        weights = (self.counts[items] + 3) ** -0.5 @ self.raters.matrix[items]
        if user >= 0:
            weights[user] = 0
        near = np.flatnonzero(weights != 0)
        weights[near] = weights[near] ** SHARPNESS * self.damping[near]
        return self.raters.times(weights)

    def ease(self, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """EASE on likes, as for a person who likes each of `items` so much."""
        counted = (self.place[items] >= 0) & (weights != 0)
        rows = self.weights[self.place[items[counted]]]
        scores = np.zeros(len(self.place))
        scores[self.head] = weights[counted].astype("f4") @ rows
        return scores

    def same_sitting(self, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How often others rated each item at about the same time as these."""
        return self.sittings.times(weights @ self.sittings.matrix[items])

    def recognised(
        self, shown: np.ndarray, known: np.ndarray, variances: Mapping[str, float]
    ) -> np.ndarray:
        """A Bayesian ridge from the items shown to whether they were rated or skipped."""
        rows, prior = self.features.matrix[shown], self.features.prior(variances)
        return self.features.times(posterior(rows, known - USUALLY_KNOWN, prior, NOISE))
