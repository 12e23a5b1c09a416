"""`hybrid`: our model, not the paper's. docs/search.md describes and measures it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.models.interface import Model, Query, Ranking
from atrbm.search.hybrid import features
from atrbm.search.hybrid.reach import Reach
from atrbm.search.hybrid.taste import Opinion, Taste

# Prior variances of a person's weights, for each block of features.
TASTE = {
    "offset": 0.15, "standing": 0.2, "fame": 0.006,
    "tags": 0.04, "years": 0.027, "audience": 0.08, "opinions": 0.07,
}  # fmt: skip
REACH = {"offset": 3.0, "tags": 0.7, "years": 0.7, "sittings": 1.5}

# The weight of each signal over a catalogue, fitted by benchmarks/tune_hybrid.py.
WEIGHTS = {
    "liking": 0.68, "fame": -0.06, "fame at first": 1.16, "neighbours": 0.68, "ease": 0.47,
    "skips": -0.44, "recent": 0.44, "passed over": -3.9, "recognised": 4.2,
}  # fmt: skip
TOP = 200  # a signal's unit is its mean over this many of its best candidates


class Hybrid(Model):
    """A probability model proposes items that the person may know, and a surrogate ranks them.

    Over a catalogue the score estimates log P(known and liked), up to a constant. A pool of at
    most half the catalogue is a shortlist that the person brought, and the score is the
    predicted rating. The memory is the first pool: what has left it unrated was skipped.
    """

    stars = "own"
    seeded = False
    weights: Mapping[str, float] = WEIGHTS
    without: tuple[str, ...] = ()  # for ablation: blocks, signals, "dislikes", "answers"

    def learn(self, data: Dataset) -> None:
        content = {"tags": features.tags(data), "years": features.years(data)}
        self.taste = Taste(data, content)
        self.reach = Reach(data, self.like_matrix(), content)

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        return [self._answer(query) for query in queries]

    def score(self, query: Query) -> np.ndarray:
        return self._answer(query).scores

    def signals(self, query: Query, stars: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The terms of the score over a catalogue, unweighted, for each candidate."""
        if stars is None:
            stars = self.taste.stars(self._opinion(query), query.candidates)
        reach, pool = self.reach, query.candidates
        shown = self._shown(query)
        known = np.isin(shown, query.items)
        start = query.items[~np.isin(query.items, shown)]
        recency = np.exp(-4 * np.arange(len(start))[::-1] / max(len(start), 1))
        fame = np.log1p(reach.counts[pool])
        ease = reach.ease(query.items[self.likes(query.ratings)])[pool]
        return {
            "liking": self.taste.log_chance(stars),
            "fame": fame,
            "fame at first": fame / (1 + 3 * len(query.items)),
            "neighbours": _log(reach.neighbours(query.items, self._user(query))[pool], 0.1),
            "ease": _log(ease, 0.3),
            "skips": np.arcsinh(reach.ease(shown[~known])[pool] / (_level(ease) + 0.02)),
            "recent": _log(reach.same_sitting(start, recency)[pool], 0.5),
            "passed over": reach.same_sitting(start, np.ones(len(start)))[pool] / (len(start) + 10),
            "recognised": reach.recognised(shown, known, self._kept(REACH))[pool],
        }

    def profile(self, query: Query) -> np.ndarray:
        """For each tag, the stars that the person adds to an item with that tag alone."""
        weights = self._opinion(query).weights[self.taste.features.columns["tags"]]
        return self.taste.deviation * weights

    def similarity(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Items × others: how far the surrogate carries a rating from one to the other."""
        known = self.taste.features
        prior = sparse.diags_array(known.prior(self._kept(TASTE)))
        return (known.matrix[items] @ prior @ known.matrix[others].T).toarray()

    def _answer(self, query: Query) -> Ranking:
        first_pool = query.candidates if query.memory is None else query.memory
        query = self._ablated(query)
        scores = stars = self.taste.stars(self._opinion(query), query.candidates)
        if len(first_pool) > (len(self.data.items) - len(query.items)) / 2 and len(stars):
            signals = self.signals(query, stars)
            scores = np.zeros(len(stars))
            for name, weight in self._kept(self.weights).items():
                scores += weight * signals[name]
        return Ranking(scores, stars.clip(*self.data.scale), first_pool)

    def _opinion(self, query: Query) -> Opinion:
        return self.taste.fit(query.items, query.ratings, self._user(query), self._kept(TASTE))

    def _shown(self, query: Query) -> np.ndarray:
        gone = np.zeros(len(self.data.items), bool)
        if query.memory is not None:
            gone[query.memory] = True
            gone[query.candidates] = False
        return np.flatnonzero(gone)

    def _user(self, query: Query) -> int:
        users = self.data.users
        return users.get_loc(query.user) if query.user in users else -1

    def _kept(self, parts: Mapping[str, float]) -> dict[str, float]:
        return {name: value for name, value in parts.items() if name not in self.without}

    def _ablated(self, query: Query) -> Query:
        keep = np.ones(len(query.items), bool)
        if "dislikes" in self.without:
            keep &= self.likes(query.ratings)
        if "answers" in self.without:
            keep &= ~np.isin(query.items, self._shown(query))
            query = replace(query, memory=None)
        return replace(query, items=query.items[keep], ratings=query.ratings[keep])


def _level(values: np.ndarray) -> float:
    """The mean of the TOP largest values, with 0 for any that are not positive."""
    best = values[values > 0]
    return (np.partition(best, -TOP)[-TOP:] if len(best) > TOP else best).sum() / TOP


def _log(values: np.ndarray, floor: float) -> np.ndarray:
    """The log of a signal in units of its best values, so that any history is on one scale."""
    return np.log(values.clip(0) / (_level(values) or 1) + floor)
