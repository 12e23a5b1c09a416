"""Algorithm 1. One call of `rank` is one generation; the caller's loop is steps 5, 8 and 9."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from atrbm.errors import AtrbmError
from atrbm.method import population
from atrbm.method.preference import Preference
from atrbm.method.tags import dense_up_to
from atrbm.models.interface import Query, Ranking, check_fitted, checked_scores, fitted_line
from atrbm.settings import Settings

DENSE_CANDIDATES = 2**26  # entries; past this, `fitness` is handed a sparse matrix


class Memory(NamedTuple):
    """What a search carries from one generation to the next."""

    user: Any  # the user's trained model
    seen: int  # how much of the history has been through model management
    feasible: np.ndarray  # the items of the last S, best first


class AtRBM(Preference):
    """The paper's model. Subclass it, and override an equation, to make a variant.

    Parameters:
        seed: for `fit(X)`; by default 0. An experiment gives each user and run a seed of its own.
        attention: True. With False, at(x) = x, which is the paper's "RBM".
        settings: a `Settings`; by default the paper's.
        backend: "numpy" (the default) or "cupy".
        **parameters: any of the method's settings, such as `epochs=5` or `energy="free"`, and any
            annotated class attribute of a subclass.

    The equations are `reconstruction` (7), `attention_weights` (8), `project` (9), `attend` (11),
    `probabilities` (14), `energy` and `fitness` (15). In each, `self` is one user's model, with
    their liked items `X`, their `dislikes`, and the RBMs `first` and `second`. Training is `train`
    and `cd_gradient`; the tags are `tag_matrix`; Algorithm 1 has `offspring` and `needs_refit`.

    In the ranking protocol it scores every candidate by Eq. 15. In a search it drives Algorithm 1.
    """

    stars = "own"

    def __init__(
        self,
        seed: int = 0,
        *,
        settings: Settings | None = None,
        backend: str = "numpy",
        **parameters: Any,
    ):
        super().__init__(settings, seed, backend, **parameters)

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        """A `Ranking` for each of `queries`. All the users who need training train together."""
        check_fitted(self)
        if not self.searching:
            users = self.trained(queries)
            return [
                user.evaluate(query, np.arange(len(query.candidates)))
                for user, query in zip(users, queries, strict=True)
            ]
        stale = [q for q in queries if q.memory is None or q.memory.user.needs_refit(q)]  # step 10
        refitted = dict(zip(stale, self.trained(stale), strict=True))
        users = [refitted.get(query) or query.memory.user for query in queries]
        return [user.generation(query) for user, query in zip(users, queries, strict=True)]

    def trained(self, queries: Sequence[Query]) -> list[Self]:
        """Steps 1 to 3: for each of `queries`, a model trained on its user's dominant group."""
        users = []
        for query in queries:
            user = self.for_user(self.dominant_group(query), query.key)
            user.query = query
            users.append(user)
        self.train(users)
        return users

    def generation(self, query: Query) -> Ranking:
        """Steps 6 and 7: sample individuals, screen the query's candidates, and score the set S."""
        size = max(self.settings.population, query.count)
        if not self.samples_for(query):
            feasible = np.arange(len(query.candidates))
        else:
            individuals = self.offspring(
                query, size, np.random.default_rng([query.key, query.step])
            )
            rows, position = self.catalogue.distinct(query.candidates)
            feasible = population.screen(population.pearson(individuals, rows), position)
        ranking = self.evaluate(query, feasible)
        best_first = query.candidates[ranking.top(size)]
        return ranking._replace(memory=Memory(self, len(query.items), best_first))

    def samples_for(self, query: Query) -> bool:
        """Whether the `query` has more candidates than individuals, which else would take all."""
        return len(query.candidates) > max(self.settings.population, query.count)

    def offspring(self, query: Query, size: int, rng: np.random.Generator) -> np.ndarray:
        """Steps 4 and 6: `size` individuals × tags for this `query`, drawn by `rng` from Eq. 14."""
        chances = checked_scores(self.probabilities(), self.X.shape[1], self, "probabilities")
        return population.sample(chances, size, rng)

    def evaluate(self, query: Query, feasible: np.ndarray) -> Ranking:
        """Step 7: Eq. 15 on the `feasible` set S, as positions among the query's candidates."""
        items = query.candidates[feasible]
        scores = np.full(len(query.candidates), -np.inf)
        stars = np.full(len(query.candidates), np.nan)
        scores[feasible] = self.fitness_of(items)
        if self.stars == "none":
            return Ranking(scores)
        if "line" in (self.stars, self.settings.stars):
            both = self.fitness_of(np.concatenate([query.items, items]))
            seen, unseen = np.split(both, [len(query.items)])
            stars[feasible] = fitted_line(seen, query.ratings, unseen, self.data.scale)
        else:
            stars[feasible] = self.data.from_five_stars(5 * scores[feasible]).clip(*self.data.scale)
        return Ranking(scores, stars)

    def needs_refit(self, query: Query) -> bool:
        """Step 10: do surrogate and user disagree on the better half of the query's new ratings?"""
        if self.settings.refit != "managed":
            return self.settings.refit == "always"
        new = np.arange(query.memory.seen, len(query.items))
        if len(new) < 2 or not len(self.X):  # nothing to judge by
            return len(new) > 0
        ties = np.random.default_rng([query.key, query.step, 1]).random((2, len(new)))
        by_model = np.lexsort([ties[0], -self.fitness_of(query.items[new])])
        by_user = np.lexsort([ties[1], -query.ratings[new]])
        half = len(new) // 2
        agreed = set(by_model[:half]) & set(by_user[:half])
        return len(agreed) < self.settings.overlap * half

    def fitness_of(self, items: np.ndarray) -> np.ndarray:
        """Eq. 15 for `items` that are given as row numbers of `data.items`."""
        if not len(items):
            return np.zeros(0)
        rows, position = self.catalogue.distinct(items)
        fitness = self.fitness(dense_up_to(DENSE_CANDIDATES, rows))
        return checked_scores(fitness, rows.shape[0], self, "fitness")[position]

    def for_search(self) -> Self:
        """A copy that drives Algorithm 1."""
        other = copy(self)
        other.searching = True
        return other

    def for_run(self, settings: Settings, seed: int, backend: str) -> Self:
        """A copy to fit under these `settings`, `seed` and `backend`. Its own settings win."""
        for kind in type(self).__mro__[: type(self).__mro__.index(AtRBM)]:
            if "fit" in vars(kind) and not kind.__module__.startswith("atrbm."):
                raise AtrbmError(
                    f"{kind.__name__} overrides fit, but users train together without it; override "
                    "train(users), dominant_group(query) or learn(data) in its place"
                )
        return super().for_run(settings, seed, backend)
