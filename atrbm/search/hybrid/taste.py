"""The surrogate of `hybrid`: how a person would rate an item."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from atrbm.data import Dataset
from atrbm.search.hybrid.features import Features, by_item, normalised, posterior

# Ratings are in standard deviations from their mean.
NOISE, NOISE_OF_UNRATED, SPREAD = 0.34, 0.09, 0.4
ITEM_RIDGE, USER_RIDGE, CONTENT_RIDGE = 8, 3, 30  # in ratings
TRUST = 0.8  # how much of an item's standing holds for a person of whom nothing is known
OWN = ("offset", "standing", "fame")  # dense columns, rebuilt without the asking user


class Opinion(NamedTuple):
    """One person's fitted taste."""

    weights: np.ndarray  # for the columns of `Taste.features`
    base: np.ndarray  # for each item: what their offset and the item's standing and fame predict


class Taste:
    """A Bayesian ridge for each person, on items' tags, period, audience and others' opinions.

    *Audience* has a column for each user, set where they rated the item. *Opinions* holds how far
    that rating was from what the user's and the item's means predict.
    """

    def __init__(self, data: Dataset, content: Mapping[str, sparse.csr_array]):
        users, items, ratings = data.user_codes, data.item_codes, data.ratings.rating.to_numpy()
        self.data = data
        self.mean, self.deviation = ratings.mean(), ratings.std() or 1.0
        below = ratings[ratings < data.liked]
        self.threshold = (data.liked + (below.max() if len(below) else data.liked)) / 2
        self.counts, activity = np.bincount(items, minlength=len(data.items)), np.bincount(users)
        fame = np.log1p(self.counts)
        self.usual_fame = fame[items].mean()
        self.starts = np.r_[0, activity.cumsum()]

        # An item's standing: its raters' mean, shrunk towards what its content and fame predict.
        z = (ratings - self.mean) / self.deviation
        known = sparse.hstack([*content.values(), (fame - self.usual_fame)[:, None]], format="csr")
        weight = self.counts * ITEM_RIDGE / (self.counts + ITEM_RIDGE)
        gram = (known.T @ sparse.diags_array(weight) @ known).toarray()
        inverse = np.linalg.inv(gram + CONTENT_RIDGE * np.eye(len(gram)))
        self.standing = np.zeros(len(data.items))
        for _ in range(8):
            offsets = np.bincount(users, z - self.standing[items]) / (activity + USER_RIDGE)
            sums = np.bincount(items, z - offsets[users], len(data.items))
            expected = known @ (inverse @ (known.T @ (weight * sums / self.counts.clip(1))))
            self.standing = (sums + ITEM_RIDGE * expected) / (self.counts + ITEM_RIDGE)
        self.residuals = z - offsets[users] - self.standing[items]

        squares = np.bincount(users, self.residuals**2) + 10 * (self.residuals.var() or 1.0)
        surprise = self.residuals / np.sqrt(squares / (activity + 10))[users]
        audience = (self.counts[items] + 2) ** -0.5 * activity[users] ** -0.25
        opinions = (self.counts[items] + 10) ** -0.5 * activity[users] ** -0.15 * surprise
        self.features = Features(
            **content,
            audience=normalised(by_item(data, users, audience), self.counts),
            opinions=normalised(by_item(data, users, opinions), self.counts),
        )

    def fit(
        self, items: np.ndarray, ratings: np.ndarray, user: int, variances: Mapping[str, float]
    ) -> Opinion:
        """Fold a history in. `user` (-1: none) is left out, so nobody is their own evidence."""
        prior, counts, standing = self.features.prior(variances), self.counts, self.standing
        if user >= 0:
            for block in ("audience", "opinions"):
                prior[self.features.columns[block].start + user] = 0
            own = slice(*self.starts[user : user + 2])
            rated, counts, standing = self.data.item_codes[own], counts.copy(), standing.copy()
            counts[rated] -= 1
            standing[rated] -= self.residuals[own] / (counts[rated] + ITEM_RIDGE)
        fame = np.log1p(counts) - self.usual_fame
        dense = np.c_[np.ones(len(items)), standing[items], fame[items]]
        weights = posterior(
            sparse.hstack([sparse.csr_array(dense), self.features.matrix[items]], format="csr"),
            (ratings - self.mean) / self.deviation - TRUST * standing[items],
            np.r_[[variances.get(name, 0) for name in OWN], prior],
            NOISE + NOISE_OF_UNRATED * ITEM_RIDGE / (counts[items] + ITEM_RIDGE),
        )
        offset, slope, fondness = weights[: len(OWN)]
        return Opinion(weights[len(OWN) :], offset + (TRUST + slope) * standing + fondness * fame)

    def stars(self, opinion: Opinion, items: np.ndarray) -> np.ndarray:
        """Predicted ratings, not clipped to the scale."""
        z = opinion.base[items] + self.features.predict(opinion.weights, items)
        return self.mean + self.deviation * z

    def log_chance(self, stars: np.ndarray) -> np.ndarray:
        """log P(liked | rated), from predicted ratings."""
        return log_expit((stars - self.threshold) / (SPREAD * self.deviation))
