"""The one interface behind every table row and behind `Search`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from atrbm.data import Dataset
from atrbm.settings import Settings

Stars = Literal["own", "line", "none"]


@dataclass(frozen=True, eq=False)
class Query:
    """One user's history, and the items to rank. Items are row numbers of `data.items`."""

    items: np.ndarray  # the history, oldest first; may be empty
    ratings: np.ndarray
    times: np.ndarray  # seconds
    candidates: np.ndarray  # shuffled by the caller: of two equal scores the earlier wins
    key: int = 0  # the seed of this user in this run
    user: str | None = None  # None: a person who is not in the data
    count: int = 10  # how many items will be shown
    step: int = 0  # generation or round, from 0
    memory: Any = None  # `Ranking.memory` of the step before


class Ranking(NamedTuple):
    """A model's answer, with one entry for each candidate."""

    scores: np.ndarray  # higher is better; -inf where a search did not propose the item
    stars: np.ndarray | None = None  # predicted ratings; NaN where there is none
    memory: Any = None  # handed back in the next step's query, and never changed in place

    def top(self, n: int) -> np.ndarray:
        """Positions among the candidates of the best `n` proposed items, best first."""
        cut = np.partition(self.scores, -n)[-n] if 0 < n < len(self.scores) else -np.inf
        best = np.flatnonzero((self.scores >= cut) & (self.scores > -np.inf))
        return best[np.argsort(-self.scores[best], kind="stable")[:n]]


class Model:
    """Override `score`, and `learn` if users share anything; or `rank`, to work in batches."""

    # How scores become stars: they are stars, they need a fitted line, or there are none.
    stars: ClassVar[Stars] = "line"
    # What `learn` reads: no ratings, all of them, or on large data a subset (docs/data.md).
    learns_from: ClassVar[Literal["nothing", "all", "subset"]] = "all"
    seeded: ClassVar[bool] = True  # False: `learn` ignores the seed, so all runs share one fit
    needs_tags: ClassVar[bool] = False
    compile_seconds = 0.0  # spent by this model so far, and reported apart from its time

    def __init__(self, settings: Settings | None = None, seed: int = 0, backend: str = "numpy"):
        self.settings = settings or Settings()
        self.seed = seed
        self.backend = backend

    def fit(self, data: Dataset) -> Self:
        """Learn what all users share."""
        if self.needs_tags:
            data.require_tags(type(self).__name__)
        self.data = data
        self.learn(data)
        return self

    def learn(self, data: Dataset) -> None:
        """The model's own part of `fit`."""

    def score(self, query: Query) -> np.ndarray:
        """One finite number for each of `query.candidates`; higher is better."""
        raise NotImplementedError(f"{type(self).__name__} must define score(query)")

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        """Answer many queries. No answer may depend on the other queries in the batch."""
        return [self._rank_one(query) for query in queries]

    def likes(self, ratings: np.ndarray) -> np.ndarray:
        """Which of one user's ratings pass the threshold δ."""
        return likes(ratings, self.data, self.settings)

    def liked_rows(self) -> np.ndarray:
        """Which of `data.ratings` pass the threshold δ."""
        ratings = self.data.ratings.rating.to_numpy()
        if self.settings.liked != "user_mean":
            return self.likes(ratings)
        users = self.data.user_codes
        return ratings >= (np.bincount(users, ratings) / np.bincount(users))[users]

    def _rank_one(self, query: Query) -> Ranking:
        if self.stars == "line" and self.settings.baseline_stars == "line":
            both = replace(query, candidates=np.concatenate([query.items, query.candidates]))
            seen, scores = np.split(np.asarray(self.score(both), float), [len(query.items)])
            return Ranking(scores, fitted_line(seen, query.ratings, scores, self.data.scale))
        scores = np.asarray(self.score(query), float)
        if self.stars == "own":
            return Ranking(scores, scores.clip(*self.data.scale))
        return Ranking(scores, None if self.stars == "none" else scores)


def likes(ratings: np.ndarray, data: Dataset, settings: Settings) -> np.ndarray:
    """Which of one user's ratings pass δ: on five stars ≥ 4, > 3, or ≥ the user's mean."""
    if settings.liked == "above_middle":
        return ratings > 0.75 * data.liked
    if settings.liked == "user_mean" and len(ratings):
        return ratings >= ratings.mean()
    return ratings >= data.liked


def fitted_line(
    seen: np.ndarray, ratings: np.ndarray, scores: np.ndarray, scale: tuple[float, float]
) -> np.ndarray:
    """Stars for `scores`, by the least-squares line from the scores of `seen` items to ratings."""
    if not len(ratings):
        return np.full(len(scores), np.mean(scale))
    centred = seen - seen.mean()
    slope = centred @ ratings / (centred @ centred) if np.ptp(seen) > 0 else 0.0
    return np.clip(ratings.mean() + slope * (scores - seen.mean()), *scale)
