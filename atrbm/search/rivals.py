"""The other searches of Table III, each as its difference from Algorithm 1."""

from collections.abc import Sequence

import numpy as np

from atrbm.model import Query
from atrbm.rbm import kernels
from atrbm.rbm.attention import Preference, train
from atrbm.search.ieda import RBMIEDA, Memory
from atrbm.search.population import pearson, sample, screen
from atrbm.search.surrogate import TagModel

GIBBS_STEPS = 10
CROSSOVER = 0.9


def drawn_from(X: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` rows of X with replacement; uniformly random individuals if it has none."""
    return X[rng.integers(len(X), size=size)] if len(X) else sample(frequencies(X), size, rng)


def frequencies(X: np.ndarray) -> np.ndarray:
    return X.mean(axis=0) if len(X) else np.full(X.shape[1], 0.5)


class IEDA(TagModel):
    """No RBM: sample the tag frequencies of D, and rank S by mean correlation with the samples."""

    stars = "none"

    def score(self, query: Query) -> np.ndarray:
        rng = np.random.default_rng([query.key, query.step])
        size = max(self.settings.population, query.count)
        sets, column = self.distinct(query.candidates)
        correlations = pearson(sample(frequencies(self.dominant_group(query)), size, rng), sets)
        feasible = screen(correlations, column)
        scores = np.full(len(column), -np.inf)
        scores[feasible] = correlations.mean(axis=0)[column[feasible]]
        return scores


class RBMIGA(RBMIEDA):
    """A genetic algorithm in place of the probability model. Its first parents come from D."""

    def offspring(
        self, query: Query, memory: Memory, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        if query.memory is not None and len(query.memory.feasible):
            parents = self.tags(query.memory.feasible)
        else:
            parents = drawn_from(memory.X, size, rng)
        energies = memory.preference.energy(parents)
        a, b = rng.integers(len(parents), size=(2, 2, size))
        mothers, fathers = parents[np.where(energies[a] <= energies[b], a, b)]  # tournaments
        crossed = (rng.random((size, 1)) < CROSSOVER) & (rng.random(mothers.shape) < 0.5)
        children = np.where(crossed, fathers, mothers)
        return np.where(rng.random(children.shape) < 1 / children.shape[1], 1 - children, children)


class RBMEDA(RBMIEDA):
    """The paper's reference 11: a binary RBM, retrained each generation on D and the last list."""

    def needs_refit(self, query: Query) -> bool:
        return True

    def training_set(self, query: Query) -> np.ndarray:
        X = self.dominant_group(query)
        if query.memory is None:
            return X
        return np.vstack([X, self.tags(query.memory.feasible[: self.settings.top_n])])

    def preferences(self, Xs: Sequence[np.ndarray], queries: Sequence[Query]) -> list[Preference]:
        seeds = [query.key for query in queries]
        rbms = train(Xs, seeds, self.settings, self.backend, gaussian=False)
        return [Preference(None, rbm, self.settings) for rbm in rbms]

    def offspring(
        self, query: Query, memory: Memory, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        rbm, v = memory.preference.rbm, drawn_from(memory.X, size, rng)
        for _ in range(GIBBS_STEPS):
            h = sample(kernels.hidden_probabilities(rbm, v), size, rng)
            v = sample(kernels.visible_probabilities(rbm, h), size, rng)
        return v
