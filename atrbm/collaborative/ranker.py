"""The default collaborative RBM as a ranker."""

import numpy as np

from atrbm.collaborative import kernels
from atrbm.collaborative.biases import fit_biases
from atrbm.collaborative.model import CollaborativeRBM
from atrbm.collaborative.options import Options
from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.models.interface import Model, Query
from atrbm.parameters import declared, given
from atrbm.rbm.backend import to_host
from atrbm.rbm.kernels import softmax

SHRINKAGE = 3.0  # of a folded-in user's biases, in ratings
LEEWAY = 0.01  # the variance of their weights, beyond that of the known users'


class CollaborativeRanker(Model):
    """Ranks by expected stars.

    With one RBM an item, a person is a visible unit. Whoever asks is added as a new one: the
    items' hidden states stay fixed, and the unit's biases and weights are fitted to the history.
    """

    stars = "own"
    options = Options()
    _holder, _held = "options", tuple(declared(Options))

    def obstacle(self, data: Dataset) -> str | None:
        return "clicks have no ratings to predict" if data.kind == "clicks" else None

    def learn(self, data: Dataset) -> None:
        if self.options.per != "item":
            raise AtrbmError("only a CollaborativeRBM with per='item' can rank for a new history")
        rbm = CollaborativeRBM(seed=self.seed, backend=self.backend, **given(self.options)).fit(
            data
        )
        ratings, case = rbm.ratings, rbm.ratings.cases.get_indexer(data.items.index)  # -1: unrated
        self.levels, self.values = rbm.levels, ratings.values
        self.item_biases = ratings.overall + to_host(ratings.case_bias)[:, case]
        self.hidden = to_host(kernels.hidden_means(rbm.machine, rbm.hidden_inputs))[case].astype(
            float
        )

        # Before their first rating, a new user is expected to be like the known ones.
        weights = to_host(kernels.unit_weights(rbm.machine)).astype(float)
        activity = np.bincount(ratings.unit, minlength=len(weights))
        self.usual = np.average(weights, axis=0, weights=activity)
        spread = (weights - self.usual).T * activity @ (weights - self.usual) / activity.sum()
        self.precision = np.linalg.inv(spread + LEEWAY * np.eye(len(spread)))

    def score(self, query: Query) -> np.ndarray:
        bias, weights = self._fold_in(query.items, query.ratings)
        drive = (self.hidden[query.candidates] * weights).sum(axis=1)
        logits = self.item_biases[:, query.candidates] + bias + np.outer(self.values, drive)
        return (self.levels[:, None] * softmax(logits, axis=0)).sum(axis=0)

    def _fold_in(self, items: np.ndarray, stars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A new unit's biases, and its weights by one Newton step on log p(history | h)."""
        level = abs(self.levels[:, None] - stars).argmin(axis=0)
        h = self.hidden[items]
        base = self.item_biases[:, items] + np.outer(self.values, h @ self.usual)
        (bias,) = fit_biases(level, self.values, base, [np.zeros_like(level)], [1], SHRINKAGE)
        chances = softmax(base + bias, axis=0)
        mean = self.values @ chances
        variances = self.values**2 @ chances - mean**2
        # The bias has taken what all of the history's items share, so the weights get the rest.
        centre = variances @ h / (variances.sum() + SHRINKAGE)
        h, decay = h - centre, self.options.rating_decay * len(items)
        curvature = h.T * variances @ h + self.precision + decay * np.eye(h.shape[1])
        step = np.linalg.solve(curvature, h.T @ (self.values[level] - mean))
        return bias - self.values[:, None] * (centre @ step), self.usual + step
