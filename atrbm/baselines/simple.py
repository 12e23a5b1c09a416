"""Baselines that rank the items alike for everyone."""

import numpy as np

from atrbm.data import Dataset
from atrbm.keys import derive, lottery
from atrbm.models.interface import Model, Query
from atrbm.parameters import Positive


class Random(Model):
    """A new shuffle for each user, run and generation."""

    stars = "none"
    learns_from = "nothing"

    def score(self, query: Query) -> np.ndarray:
        key = derive(query.key, query.step, "Random")
        return lottery(key, self.data.item_hashes[query.candidates]) / 2**64


class Popularity(Model):
    """How often each item was rated in the training data."""

    seeded = False

    def learn(self, data: Dataset) -> None:
        self.counts = data.item_counts

    def score(self, query: Query) -> np.ndarray:
        return self.counts[query.candidates]


class Biases(Model):
    """Mean + user bias + item bias, by alternating ridge regression."""

    stars = "own"
    seeded = False
    ridge: Positive = 5.0

    def learn(self, data: Dataset) -> None:
        users, items, ratings = data.user_codes, data.item_codes, data.ratings.rating.to_numpy()

        def shrunk_means(groups: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
            counts = np.bincount(groups, minlength=size)
            return np.bincount(groups, values, size) / (counts + self.ridge)

        self.mean = ratings.mean()
        self.item_bias = np.zeros(len(data.items))
        for _ in range(10):
            user_bias = shrunk_means(users, ratings - self.mean - self.item_bias[items], 0)
            residuals = ratings - self.mean - user_bias[users]
            self.item_bias = shrunk_means(items, residuals, len(data.items))

    def score(self, query: Query) -> np.ndarray:
        residuals = query.ratings - self.mean - self.item_bias[query.items]
        user_bias = residuals.sum() / (len(residuals) + self.ridge)
        return self.mean + user_bias + self.item_bias[query.candidates]
