"""The one interface behind every table row and behind `Search`."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from atrbm.data import Dataset
from atrbm.data.dataset import check_dataset
from atrbm.errors import AtrbmError, NotFinite
from atrbm.parameters import CountOrZero, Parametrised, checked
from atrbm.settings import PROTOCOL, Settings, as_settings

LOWEST = np.finfo(float).min  # of the scores of proposed items


@dataclass(frozen=True, eq=False)
class Query:
    """One user's history, and the items to rank. Items are row numbers of `data.items`.

    Parameters:
        items, ratings, times: the history, oldest first, with times in seconds. It may be empty.
        candidates: the items to score, shuffled. Of two equal scores the earlier wins.
        key: the seed of this user in this run.
        user: the user's id, or None for a person who is not in the data.
        count: how many items will be shown.
        step: the generation or round, from 0.
        memory: `Ranking.memory` of the step before.
        shown: the items of a search's earlier pages, rated or skipped.
        shortlist: whether the question is "which of these would I rate highest?".
        novelty: from 0 to 1; above 0 only for a model that sets `has_novelty`.
    """

    items: np.ndarray
    ratings: np.ndarray
    times: np.ndarray
    candidates: np.ndarray
    key: int = 0
    user: str | None = None
    count: int = 10
    step: int = 0
    memory: Any = None
    shown: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    shortlist: bool = False
    novelty: float = 0.0


class Ranking(NamedTuple):
    """A model's answer to a query.

    Parameters:
        scores: one for each candidate, higher for a better one; -inf if it is not proposed.
        stars: the predicted rating of each candidate, NaN where there is none; or None.
        memory: handed back in the next step's query, and never changed in place.
    """

    scores: np.ndarray
    stars: np.ndarray | None = None
    memory: Any = None

    def top(self, n: int) -> np.ndarray:
        """Positions among the candidates of the best `n` proposed items, best first."""
        scores = self.scores
        if 0 < 20 * n < len(scores):  # sort those alone that can be among the best
            leaders = np.flatnonzero(scores >= max(np.partition(scores, -n)[-n], LOWEST))
            return leaders[(-scores[leaders]).argsort(kind="stable")[:n]]
        best = (-scores).argsort(kind="stable")[:n]
        return best[scores[best] > -np.inf]


class Model(Parametrised):
    """Override `score`, and `learn` if users share anything; or `rank`, to work in batches.

    Parameters:
        settings: a `Settings`; by default the paper's.
        seed: for the random numbers of `learn`; by default 0.
        backend: "numpy" (the default) or "cupy".
        **parameters: any annotated class attribute of the subclass, such as `gain: float = 5.0`.

    An experiment works on copies. It gives each a seed, a backend, and the settings that the model
    was not given itself.
    """

    # How scores become stars: they are stars, they need a fitted line, or there are none.
    stars: ClassVar[Literal["own", "line", "none"]] = "line"
    # What `learn` reads: no ratings, all of them, or on large data a subset (docs/data.md).
    learns_from: ClassVar[Literal["nothing", "all", "subset"]] = "all"
    seeded: ClassVar[bool] = True  # False: `learn` ignores the seed, so all runs share one fit
    needs_tags: ClassVar[bool] = False
    has_novelty: ClassVar[bool] = False  # whether it reads `query.novelty`

    settings, seed, backend = Settings(), 0, "numpy"
    compile_seconds = 0.0  # spent by this model so far, and reported apart from its time
    searching = False  # whether `rank` is one generation of an evolutionary search
    _holder = "settings"

    def __init__(
        self,
        settings: Settings | None = None,
        seed: int = 0,
        backend: str = "numpy",
        **parameters: Any,
    ):
        own = vars(as_settings(settings))  # only the values that were given
        self.settings = as_settings(self.settings).updated(own)
        self.seed = checked("seed", seed, CountOrZero)
        self.backend = backend
        # What the settings say of this model counts as if it were given by keyword.
        held = {
            name: own[name] for name in self._held if name in own and self._holder == "settings"
        }
        super().__init__(**(held | parameters))

    def fit(self, data: Dataset) -> Self:
        """Learn what all users share from `data`, a `Dataset`. Returns the model."""
        check_dataset(data)
        if self.needs_tags:
            data.require_tags(type(self).__name__)
        if reason := self.obstacle(data):
            raise AtrbmError(f"{self!r} cannot run, because {reason}")
        self.data = data
        self.learn(data)
        return self

    def obstacle(self, data: Dataset) -> str | None:
        """Why the model cannot run on `data`, if it cannot."""
        return "the items have no tags" if self.needs_tags and not data.tag_names else None

    def learn(self, data: Dataset) -> None:
        """The model's own part of `fit`. `data` holds training ratings only."""

    def score(self, query: Query) -> np.ndarray:
        """One finite number for each of `query.candidates`; higher is better."""
        raise AtrbmError(f"{type(self).__name__} must define score(query), or be asked by rank")

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        """A `Ranking` for each of `queries`. No answer may depend on the others in the batch."""
        check_fitted(self)
        return [self._rank_one(query) for query in queries]

    def likes(self, ratings: np.ndarray) -> np.ndarray:
        """Which of one user's `ratings` pass the threshold δ."""
        return likes(ratings, self.data, self.settings)

    def liked_rows(self) -> np.ndarray:
        """Which of `data.ratings` pass the threshold δ."""
        ratings = self.data.stars
        if self.settings.liked != "user_mean" or self.data.kind != "stars":
            return self.likes(ratings)
        users = self.data.user_codes
        means = np.bincount(users, ratings) / np.bincount(users)
        return ratings >= means[users]

    def like_matrix(self) -> sparse.csr_array:
        """Users × items, 1 where the user liked the item."""
        data, rows = self.data, self.liked_rows()
        where = (data.user_codes[rows].astype("i4"), data.item_codes[rows].astype("i4"))
        return sparse.csr_array((np.ones(rows.sum()), where), (len(data.users), len(data.items)))

    def for_run(self, settings: Settings, seed: int, backend: str) -> Self:
        """A copy to fit under these `settings`, `seed` and `backend`. Its own settings win."""
        data = vars(self).get("data")
        other = deepcopy(self, {id(data): data})  # a data set never changes, so it is shared
        other._forget()
        protocol = {name: value for name, value in vars(settings).items() if name in PROTOCOL}
        other.settings = settings.updated(own_settings(self) | protocol)
        other.seed, other.backend = seed, backend
        other._set({})
        return other

    def for_search(self) -> Self:
        """The model as it takes part in a search. Only a variant of `AtRBM` differs there."""
        return self

    def samples_for(self, query: Query) -> bool:
        """Whether the answer to this `query` rests on individuals that a search has sampled."""
        return False

    def remarks_on_run(self) -> list[str]:
        """What the reader of a table must know of how this model ran."""
        return []

    def _forget(self) -> None:
        """Drop the cached properties that an earlier fit has left."""
        kind: Any = type(self)
        for name in _cached_properties(kind):
            vars(self).pop(name, None)

    def _rank_one(self, query: Query) -> Ranking:
        if self.stars == "line" and self.settings.baseline_stars == "line":
            both = replace(query, candidates=np.concatenate([query.items, query.candidates]))
            seen, scores = np.split(self._scores(both), [len(query.items)])
            return Ranking(scores, fitted_line(seen, query.ratings, scores, self.data.scale))
        scores = self._scores(query)
        if self.stars == "own":
            return Ranking(scores, scores.clip(*self.data.scale))
        return Ranking(scores, None if self.stars == "none" else scores)

    def _scores(self, query: Query) -> np.ndarray:
        return checked_scores(self.score(query), len(query.candidates), self, "score")


@lru_cache(maxsize=32)
def _cached_properties(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property)]


def own_settings(model: Model) -> dict[str, Any]:
    """The settings that a model was given, without those that are left at their defaults."""
    return vars(as_settings(model.settings))


def check_fitted(model: object) -> None:
    """Refuse a model that has not learnt from a data set."""
    if not (isinstance(model, Model) and hasattr(model, "data")):
        raise AtrbmError("this needs a fitted model: atrbm.make_model(model).fit(data)")


def checked_scores(
    scores: Any, count: int, model: Model, method: str, may_exclude: bool = True
) -> np.ndarray:
    """What a model's method returned, if that is `count` numbers.

    With `may_exclude`, minus infinity is allowed. It marks an item that is not proposed.
    """
    scores = np.asarray(scores, float)
    is_allowed = scores < np.inf if may_exclude else np.isfinite(scores)
    if scores.shape == (count,) and is_allowed.all():
        return scores
    wanted = f"{type(model).__name__}.{method} must give {count} numbers here"
    if scores.shape != (count,):
        raise AtrbmError(f"{wanted}, and gave the shape {scores.shape}")
    raise NotFinite(f"{wanted}, and gave {'NaN' if np.isnan(scores).any() else 'infinity'}")


def likes(ratings: np.ndarray, data: Dataset, settings: Settings) -> np.ndarray:
    """Which of one user's ratings pass δ: on five stars ≥ 4, > 3, or ≥ the user's mean."""
    if settings.liked == "above_middle" and data.kind == "stars":
        return ratings > data.liked - data.star
    if settings.liked == "user_mean" and data.kind == "stars" and len(ratings):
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
