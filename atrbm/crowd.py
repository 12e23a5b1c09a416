"""`CrowdRBM`: our model, not the paper's. Notebook 10 builds it from `AtRBM`, a step at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.collaborative.ranker import CollaborativeRanker
from atrbm.data import Dataset
from atrbm.method.algorithm import AtRBM
from atrbm.method.tags import row_by_row
from atrbm.parameters import PositiveOrZero
from atrbm.rbm import kernels
from atrbm.rbm.backend import Array

HALF_TRUST = 15  # 30 likes and 30 dislikes make a user's own RBMs count for a half


class CrowdRBM(AtRBM):
    """Ours: the stars that the collaborative RBM expects, moved by the user's own two RBMs.

    One RBM learns the tags of the user's likes and one those of the dislikes. An item gains what
    its free energy is lower in the first. The first also drives Algorithm 1, as in the paper.

    Parameters:
        own_weight: 0.7 stars of five for a unit of free energy. With 0, the crowd ranks alone.
        seed, settings, backend, **parameters: as for `AtRBM`.
    """

    own_weight: PositiveOrZero = 0.7

    attention = False
    batch = "full"  # both RBMs then take equally many steps, however many rows each has
    hidden_ratio = 0.25
    refit = "always"
    learns_from = "subset"

    opposite: Self  # the model of the user's dislikes

    def obstacle(self, data: Dataset) -> str | None:
        """Why it cannot run on `data`, if it cannot: it needs tags, and ratings that differ."""
        return super().obstacle(data) or CollaborativeRanker().obstacle(data)

    def learn(self, data: Dataset) -> None:
        """Fit the crowd's opinion to `data`, once for all users."""
        self.crowd = CollaborativeRanker(seed=self.seed, backend=self.backend).fit(data)

    def tag_matrix(self, data: Dataset) -> sparse.csr_array:
        """The tags of `data`, one for the item's decade, and one for how often it was rated."""
        fame = np.log1p(data.item_counts).round()
        more = [pd.get_dummies(band).to_numpy(float) for band in (data.years // 10, fame)]
        return sparse.hstack([data.tag_matrix, *map(sparse.csr_array, more)], format="csr")

    def train(self, users: Sequence[Self]) -> None:
        """Both RBMs of all `users`. A user's two start from the same weights."""
        for user in users:
            user.opposite = self.for_user(user.dislikes, user.seed)
        super().train([*users, *(user.opposite for user in users)])

    def energy(self, items: Array) -> np.ndarray:
        """The free energy of `items` among the likes, less that among the dislikes."""
        x = self.attend(items)
        return kernels.free_energy(self.second, x) - kernels.free_energy(self.opposite.second, x)

    def fitness(self, items: Array) -> np.ndarray:
        """The stars of five that the user's RBMs add to `items`; on the history, 0 on average."""
        likes, dislikes = len(self.X), len(self.dislikes)
        if not likes or not dislikes:
            return np.zeros(items.shape[0])
        evidence = likes * dislikes / (likes + dislikes)
        trust = evidence / (evidence + HALF_TRUST)
        usual = self.energy(np.vstack([self.X, self.dislikes])).mean()
        return self.own_weight * trust * (usual - row_by_row(self.energy, items))

    def fitness_of(self, items: np.ndarray) -> np.ndarray:
        """Predicted stars ÷ 5, as Eq. 15's fitness is read, for `items` given as row numbers."""
        assert self.query is not None
        crowd = self.crowd.score(replace(self.query, candidates=items))
        return (self.data.to_five_stars(crowd) + super().fitness_of(items)) / 5
