"""The other searches of Table III, each as its difference from Algorithm 1."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from atrbm.method import population
from atrbm.method.rows import RBMIEDA
from atrbm.method.tags import TagModel
from atrbm.models.interface import Query
from atrbm.parameters import Count, Share
from atrbm.rbm import kernels


def frequencies(X: np.ndarray) -> np.ndarray:
    """The share of the rows of X that have each tag; a half if there are no rows."""
    return X.mean(axis=0) if len(X) else np.full(X.shape[1], 0.5)


def drawn_from(X: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` rows of X with replacement; uniformly random individuals if it has none."""
    if not len(X):
        return population.sample(frequencies(X), size, rng)
    return X[rng.integers(len(X), size=size)]


class IEDA(TagModel):
    """No RBM: sample the tag frequencies of D, and rank S by mean correlation with the samples."""

    stars = "none"
    learns_from = "nothing"
    searching = True
    _held = ("population",)

    def samples_for(self, query: Query) -> bool:
        return True

    def score(self, query: Query) -> np.ndarray:
        rng = np.random.default_rng([query.key, query.step])
        size = max(self.settings.population, query.count)
        individuals = population.sample(frequencies(self.dominant_group(query)), size, rng)
        rows, position = self.catalogue.distinct(query.candidates)
        correlations = population.pearson(individuals, rows)
        feasible = population.screen(correlations, position)
        scores = np.full(len(query.candidates), -np.inf)
        scores[feasible] = correlations.mean(axis=0)[position[feasible]]
        return scores


class RBMIGA(RBMIEDA):
    """A genetic algorithm in place of the probability model. Its first parents come from D."""

    crossover: Share = 0.9

    def offspring(self, query: Query, size: int, rng: np.random.Generator) -> np.ndarray:
        if query.memory is not None and len(query.memory.feasible):
            parents = self.catalogue.rows(query.memory.feasible)
        else:
            parents = drawn_from(self.X, size, rng)
        fitness = self.fitness(parents)
        one, other = rng.integers(len(parents), size=(2, 2, size))
        winners = np.where(fitness[one] >= fitness[other], one, other)  # two tournaments a child
        mothers, fathers = parents[winners]
        is_crossed = rng.random((size, 1)) < self.crossover
        from_father = is_crossed & (rng.random(mothers.shape) < 0.5)
        children = np.where(from_father, fathers, mothers)
        flipped = rng.random(children.shape) < 1 / children.shape[1]
        return np.where(flipped, 1 - children, children)


class RBMEDA(RBMIEDA):
    """The paper's reference 11: a binary RBM, retrained each generation on D and the last list."""

    gibbs_steps: Count = 10

    def needs_refit(self, query: Query) -> bool:
        return True

    def dominant_group(self, query: Query) -> np.ndarray:
        X = super().dominant_group(query)
        if query.memory is None:
            return X
        last_list = query.memory.feasible[: self.settings.top_n]
        return np.vstack([X, self.catalogue.rows(last_list)])

    def train(self, users: Sequence[Self]) -> None:
        Xs, seeds = [user.X for user in users], [user.seed for user in users]
        for user, rbm in zip(users, self.train_rbms(Xs, seeds, gaussian=False), strict=True):
            user.second = rbm

    def offspring(self, query: Query, size: int, rng: np.random.Generator) -> np.ndarray:
        v = drawn_from(self.X, size, rng)
        for _ in range(self.gibbs_steps):
            h = population.sample(kernels.hidden_probabilities(self.second, v), size, rng)
            v = population.sample(kernels.visible_probabilities(self.second, h), size, rng)
        return v
