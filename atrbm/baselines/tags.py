"""The plainest uses of the tags that the paper's model sees."""

import numpy as np

from atrbm.baselines.validation import tune
from atrbm.data import Dataset
from atrbm.model import Model, Query


class TagCosine(Model):
    """The cosine between an item's tags and the summed tags of the liked items."""

    learns_from = "nothing"
    needs_tags = True

    def score(self, query: Query) -> np.ndarray:
        profile = self.data.tag_matrix[query.items[self.likes(query.ratings)]].sum(axis=0)
        tags = self.data.tag_matrix[query.candidates]
        return tags @ profile / np.sqrt(np.maximum(tags.sum(axis=1) * (profile @ profile), 1))


class TagRidge(Model):
    """A ridge regression of one user's ratings on tags."""

    stars = "own"
    learns_from = "subset"  # to choose the ridge
    seeded = False
    needs_tags = True
    ridge: float | None = None  # None: chosen on validation data

    def learn(self, data: Dataset) -> None:
        self.shrink = self.ridge or tune(self, "ridge", [1, 3, 10, 30, 100])

    def score(self, query: Query) -> np.ndarray:
        if not len(query.items):
            return np.full(len(query.candidates), np.mean(self.data.scale))
        tags = self.data.tag_matrix[query.items]
        used = np.unique(tags.indices)
        X = tags[:, used].toarray()
        centre, mean = X.mean(axis=0), query.ratings.mean()
        X -= centre
        weights = np.linalg.solve(X.T @ X + self.shrink * np.eye(len(used)), X.T @ query.ratings)
        return mean + self.data.tag_matrix[query.candidates][:, used] @ weights - centre @ weights
