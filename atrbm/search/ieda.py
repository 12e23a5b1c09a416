"""Algorithm 1. One call of `rank` is one generation; the caller's loop is steps 5, 8 and 9."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atrbm.model import Query, Ranking
from atrbm.rbm.attention import Preference
from atrbm.search.population import pearson, sample, screen
from atrbm.search.surrogate import TagModel


class Memory(NamedTuple):
    """What a search carries from one generation to the next."""

    preference: Preference
    X: np.ndarray  # what the preference model was trained on
    seen: int = 0  # how much of the history has been through model management
    feasible: np.ndarray = np.zeros(0, int)  # the items of the last S, best first


class RBMIEDA(TagModel):
    """Algorithm 1 with at(x) = x."""

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        stale = [query for query in queries if self.needs_refit(query)]  # step 10
        Xs = [self.training_set(query) for query in stale]  # steps 1 and 2
        fresh = dict(zip(stale, map(Memory, self.preferences(Xs, stale), Xs), strict=True))  # 3
        return [self.generation(query, fresh.get(query, query.memory)) for query in queries]

    def generation(self, query: Query, memory: Memory) -> Ranking:
        rng = np.random.default_rng([query.key, query.step])
        size = max(self.settings.population, query.count)
        individuals = self.offspring(query, memory, size, rng)  # steps 4 and 6
        sets, column = self.distinct(query.candidates)
        feasible = screen(pearson(individuals, sets), column)  # step 6
        ranking = self.evaluate(memory.preference, query, feasible)  # step 7
        best_first = query.candidates[ranking.top(size)]
        return ranking._replace(memory=memory._replace(seen=len(query.items), feasible=best_first))

    def training_set(self, query: Query) -> np.ndarray:
        return self.dominant_group(query)

    def offspring(
        self, query: Query, memory: Memory, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Sample Eq. 14."""
        return sample(memory.preference.probabilities(memory.X), size, rng)

    def needs_refit(self, query: Query) -> bool:
        """Step 10: do the surrogate and the user disagree on the better half of the new ratings?"""
        memory, rule = query.memory, self.settings.refit
        if memory is None or rule != "managed":
            return memory is None or rule == "always"
        new = np.arange(memory.seen, len(query.items))
        if len(new) < 2 or not len(memory.X):  # nothing to judge by
            return len(new) > 0
        ties = np.random.default_rng([query.key, query.step, 1]).random((2, len(new)))
        by_model = np.lexsort([ties[0], self.energies(memory.preference, query.items[new])])
        by_user = np.lexsort([ties[1], -query.ratings[new]])
        half = len(new) // 2
        return len({*by_model[:half]} & {*by_user[:half]}) < self.settings.overlap * half


class AtRBMIEDA(RBMIEDA):
    """Algorithm 1."""

    attention = True
