"""`hybrid`: our model, not the paper's. docs/search.md describes and measures it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from atrbm.data import Dataset
from atrbm.errors import unknown
from atrbm.models.interface import Model, Query, Ranking, check_fitted
from atrbm.search.hybrid import features
from atrbm.search.hybrid.reach import Reach
from atrbm.search.hybrid.taste import Taste
from atrbm.search.hybrid.wishes import Wishes
from atrbm.search.likeness import likeness_of

# Prior variances of a person's weights, for each block of features.
TASTE = {
    "offset": 0.15, "standing": 0.2, "fame": 0.006,
    "tags": 0.04, "years": 0.027, "audience": 0.08, "opinions": 0.07,
}  # fmt: skip
REACH = {"offset": 3.0, "tags": 0.7, "years": 0.7, "sittings": 1.5}

# The weight of each signal. benchmarks/tune_hybrid.py fits the first group to recorded users.
FITTED = {
    "liking": 0.61, "fame": 0.78, "fame, fading": -0.21, "neighbours": 0.35, "ease": 0.38,
    "against": -0.35, "ease on ratings": 0.36, "recent": 0.46, "passed over": -7.51,
    "recognised": 3.65,
}  # fmt: skip
# Recorded users rate what they have seen, and ask for nothing. So these are set by what a person
# who names a few titles would expect.
CHOSEN = {"tag": 1.0, "series": 1.5, "disliked series": -8.0}
TOP = 200  # a signal's unit is its mean over this many of its best items
FADED = 70  # ratings. The weights were fitted on histories of up to about this length.
RARER = 8  # at a novelty of 1, items are to have so many times fewer ratings than they would
TOO_FAMOUS = 8.0  # and lose so much of their score for each factor of e by which they have more
TOO_FAMOUS_IN_STARS = 0.5  # on a shortlist: standard deviations lost for each factor of e


class Hybrid(Model):
    """A probability model proposes items that the person may want, and a surrogate ranks them.

    The score estimates log P(known and liked), up to a constant. On a shortlist it is the predicted
    rating. No item's score depends on which others are candidates.
    """

    stars = "own"
    seeded = False
    has_novelty = True
    weights: Mapping[str, float] = FITTED | CHOSEN
    without: tuple[str, ...] = ()  # for ablation: blocks, signals, "dislikes", "answers"

    def learn(self, data: Dataset) -> None:
        parts = [*dict.fromkeys([*self.weights, *TASTE, *REACH]), "dislikes", "answers"]
        for name in set(self.without) - set(parts):
            raise unknown("part of hybrid", name, parts)
        content = {"tags": features.tags(data), "years": features.years(data)}
        self.taste = Taste(data, content)
        self.reach = Reach(data, self.like_matrix(), content)
        self.wishes, self.likeness = Wishes(data), likeness_of(data)
        self.fame = np.log1p(self.reach.counts)
        self.has_dislikes = (data.stars < data.liked).any()

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        check_fitted(self)
        return [self._answer(self._ablated(query)) for query in queries]

    def score(self, query: Query) -> np.ndarray:
        return self.rank([query])[0].scores

    def signals(self, query: Query, stars: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The terms of the score, unweighted, for every item of the catalogue."""
        reach, items, shown = self.reach, query.items, query.shown
        stars = self._stars(query, np.arange(len(self.fame))) if stars is None else stars
        opinions = self.data.opinions(query.ratings)
        for_it, against_it = opinions.clip(min=0), -opinions.clip(max=0)
        is_known = np.isin(shown, items)
        skipped, start = shown[~is_known], items[~np.isin(items, shown)]
        with_any, with_latest = reach.same_sitting(start)
        ease = reach.on_likes.scores(items, self.likes(query.ratings))
        against = reach.on_likes.scores(items, against_it) + reach.on_likes.scores(skipped)
        return {
            "liking": self.taste.log_chance(stars),
            "fame": self.fame,
            "fame, fading": self.fame * np.log1p(min(len(items), FADED)),
            "neighbours": _log(reach.neighbours(items, skipped, self._user(query)), items, 0.1),
            "ease": _log(ease, items, 0.3),
            "against": np.arcsinh(against / (_level(ease, items) + 0.02)),
            "ease on ratings": _log(reach.on_ratings.scores(items), items, 0.3),
            "recent": _log(with_latest, items, 0.5),
            "passed over": with_any / (len(start) + 10),
            "recognised": reach.recognised(shown, is_known, self._kept(REACH)),
            # The longer the history, the better the signals above know the person.
            "tag": self.wishes.by_tag(items, opinions, shown) / (1 + len(items) / 20),
            "series": self.likeness.series(items, for_it),
            "disliked series": self.likeness.series(items, against_it**2),
        }

    def _answer(self, query: Query) -> Ranking:
        pool = query.candidates
        if query.shortlist and self.has_dislikes:  # likes alone predict the same rating for all
            stars = self._stars(query, pool)
            cost = query.novelty * TOO_FAMOUS_IN_STARS * self.taste.deviation
            return Ranking(stars - cost * self.fame[pool], stars.clip(*self.data.scale))
        stars = self._stars(query, np.arange(len(self.fame)))
        signals, scores = self.signals(query, stars), np.zeros(len(stars))
        for name, weight in self._kept(self.weights).items():
            scores += weight * signals[name]
        if query.novelty:
            unrated = scores.copy()
            unrated[query.items] = -np.inf
            best = Ranking(unrated).top(20)
            ceiling = self.fame[best].sum() / max(len(best), 1) - query.novelty * np.log(RARER)
            scores -= query.novelty * TOO_FAMOUS * (self.fame - max(ceiling, np.log(2))).clip(0)
        return Ranking(scores[pool], stars[pool].clip(*self.data.scale))

    def _stars(self, query: Query, items: np.ndarray) -> np.ndarray:
        opinion = self.taste.fit(query.items, query.ratings, self._user(query), self._kept(TASTE))
        return self.taste.stars(opinion, items)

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
            keep &= ~np.isin(query.items, query.shown)
            query = replace(query, shown=query.shown[:0])
        return replace(query, items=query.items[keep], ratings=query.ratings[keep])


def _level(values: np.ndarray, rated: np.ndarray) -> float:
    """The mean of the TOP largest values of unrated items, with 0 for any that are not positive."""
    counts = values > 0
    counts[rated] = False
    best = values[counts]
    return (np.partition(best, -TOP)[-TOP:] if len(best) > TOP else best).sum() / TOP


def _log(values: np.ndarray, rated: np.ndarray, floor: float) -> np.ndarray:
    """The log of a signal in units of its best values, so that any history is on one scale."""
    return np.log(values.clip(0) / (_level(values, rated) or 1) + floor)
