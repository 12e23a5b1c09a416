"""The plainest uses of the tags that the paper's model sees."""

import numpy as np

from atrbm.models.interface import Model, Query
from atrbm.parameters import Positive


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
    learns_from = "nothing"
    needs_tags = True
    ridge: Positive = 10.0

    def score(self, query: Query) -> np.ndarray:
        if not len(query.items):
            return np.full(len(query.candidates), np.mean(self.data.scale))
        tags = self.data.tag_matrix[query.items]
        used = np.unique(tags.indices)
        X = tags[:, used].toarray()
        centre, mean = X.mean(axis=0), query.ratings.mean()
        X -= centre
        weights = np.linalg.solve(X.T @ X + self.ridge * np.eye(len(used)), X.T @ query.ratings)
        return mean + self.data.tag_matrix[query.candidates][:, used] @ weights - centre @ weights
