"""The probability model of `hybrid`: evidence that a person knows an item."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from atrbm.baselines.ease import ease
from atrbm.data import Dataset
from atrbm.search.hybrid.features import Features, by_item, normalised, posterior

HEAD, EASE_RIDGE = 3000, 300  # EASE covers only this many items
SITTING = 24  # consecutive ratings by one user
SHARPNESS = 3  # the power of a neighbour's similarity
USUALLY_KNOWN, NOISE = 0.3, 6.0  # of the items shown


class Ease:
    """EASE on a matrix of users × items, cut down to its HEAD fullest columns."""

    def __init__(self, matrix: sparse.csr_array, data: Dataset):
        self.head = np.lexsort([data.item_hashes, -matrix.sum(axis=0)])[:HEAD]
        self.place = np.full(len(data.items), -1)
        self.place[self.head] = np.arange(len(self.head))
        self.weights = ease(matrix[:, self.head], EASE_RIDGE).astype("f4", order="C")

    def scores(self, items: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        """For every item, from a row that has these `weights` at `items`."""
        row = np.zeros(len(self.head) + 1, "f4")  # the last place takes the items past the head
        row[self.place[items]] = weights
        scores = np.zeros(len(self.place))
        scores[self.head] = (sparse.csr_array(row[None, :-1]) @ self.weights)[0]
        return scores


class Reach:
    """Each method gives a number for every item of the catalogue."""

    def __init__(
        self, data: Dataset, likes: sparse.csr_array, content: Mapping[str, sparse.csr_array]
    ):
        users = data.user_codes
        self.counts = data.item_counts
        self.damping = (np.bincount(users) + 20.0) ** (-SHARPNESS / 2)
        self.raters = Features(users=by_item(data, users, np.ones(len(users))))

        self.on_likes = Ease(likes, data)
        self.on_ratings = Ease(self.raters.matrix.T.tocsr(), data)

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
        self._last_sitting: tuple = (None, [])
        self.features = Features(**content, sittings=both, offset=constant)

    def neighbours(self, items: np.ndarray, skipped: np.ndarray, user: int) -> np.ndarray:
        """How often each was rated by others than `user` who rated `items`, and not `skipped`."""
        both = np.concatenate([items, skipped])
        signs = np.repeat([1, -0.5], [len(items), len(skipped)])
        weights = (signs * (self.counts[both] + 3) ** -0.5 @ self.raters.matrix[both]).clip(0)
        if user >= 0:
            weights[user] = 0
        near = np.flatnonzero(weights != 0)
        weights[near] = weights[near] ** SHARPNESS * self.damping[near]
        return self.raters.times(weights)

    def same_sitting(self, items: np.ndarray) -> list[np.ndarray]:
        """How often others rated each at about the same time as `items`: all, and the latest."""
        asked, answer = self._last_sitting
        if not np.array_equal(items, asked):  # every round of a search asks the same
            recency = np.exp(-4 * np.arange(len(items))[::-1] / max(len(items), 1))
            rows = self.sittings.matrix[items]
            answer = [self.sittings.times(one @ rows) for one in (np.ones(len(items)), recency)]
            self._last_sitting = (items, answer)
        return answer

    def recognised(
        self, shown: np.ndarray, known: np.ndarray, variances: Mapping[str, float]
    ) -> np.ndarray:
        """A Bayesian ridge from the items shown to whether they were rated or skipped."""
        rows, prior = self.features.matrix[shown], self.features.prior(variances)
        return self.features.times(posterior(rows, known - USUALLY_KNOWN, prior, NOISE))
