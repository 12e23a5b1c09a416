"""Biased matrix factorisation, "SVD" (Koren, Bell and Volinsky 2009), by the Surprise library."""

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.models.interface import Model, Query
from atrbm.parameters import Count, Positive

SPAN = 4.5  # ratings are stretched to the range of MovieLens, on which the rates below are set


class SVD(Model):
    """Surprise learns the items. Each query is folded in, so new ratings count at once."""

    stars = "own"
    factors: Count = 40
    regularization: Positive = 0.08
    epochs: Count = 60
    learning_rate: Positive = 0.007
    bias_rate: Positive = 0.007
    initial_sd: Positive = 0.1

    def learn(self, data: Dataset) -> None:
        import surprise

        self.stretch = SPAN / ((data.scale[1] - data.scale[0]) or SPAN)
        ratings = self.stretch * data.ratings.rating
        frame = pd.DataFrame({"user": data.user_codes, "item": data.item_codes, "rating": ratings})
        train = surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset()
        svd = surprise.SVD(
            n_factors=self.factors,
            n_epochs=self.epochs,
            lr_all=self.learning_rate,
            lr_bu=self.bias_rate,
            lr_bi=self.bias_rate,
            init_std_dev=self.initial_sd,
            reg_all=self.regularization,
            random_state=self.seed,
        ).fit(train)
        rated = [train.to_raw_iid(item) for item in train.all_items()]
        self.biases = np.full(len(data.items), train.global_mean)
        self.biases[rated] += svd.bi
        self.vectors = np.zeros((len(data.items), self.factors + 1))  # last: for the user's bias
        self.vectors[rated, :-1], self.vectors[:, -1] = svd.qi, 1

    def score(self, query: Query) -> np.ndarray:
        """The user's vector minimises Surprise's own loss, with the items held fixed."""
        vectors = self.vectors[query.items]
        ridge = self.regularization * max(len(vectors), 1) * np.eye(self.factors + 1)
        residuals = self.stretch * query.ratings - self.biases[query.items]
        user = np.linalg.solve(vectors.T @ vectors + ridge, vectors.T @ residuals)
        return (self.biases + self.vectors @ user)[query.candidates] / self.stretch
