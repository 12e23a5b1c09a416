"""One task of the closed-loop experiment: recorded users answer a model's pages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments import cost
from atrbm.experiments.runner import Task
from atrbm.keys import derive
from atrbm.models.interface import Model, Query, Ranking, likes
from atrbm.models.splits import Protocol
from atrbm.search.session import Search
from atrbm.studies.closed_loop import fans

ROUNDS = 5
HEAD = 200  # the most rated items, or a fifth of a small catalogue, are not in the long tail


@dataclass(frozen=True)
class Arm:
    """A model in one situation."""

    algorithm: str  # the label of its rows
    model: Model | None  # None: the oracle, who knows the ratings
    pool: str  # shortlist, catalogue, long tail or fans
    start: str = "history"  # or "nothing": the same pool, with the history withheld
    without: tuple[str, ...] = ()  # parts of hybrid
    plus: Model | None = None  # a model whose score is added, times `weight`
    weight: float = 0.0


class Person(NamedTuple):
    """A recorded user: the first 20% of their ratings, the rest, and the last 50%."""

    user: str
    history: dict[str, float]
    later: dict[str, float]
    shortlist: list[str]
    famous: frozenset[str]  # the items that are not in the long tail
    liked: set[str]

    @classmethod
    def of(cls, data: Dataset, protocol: Protocol, user: str, famous: frozenset[str]) -> Person:
        """The user's ratings, split by the protocol."""
        rows = data.ratings.iloc[protocol.timeline(data, user)]
        known, _, half = protocol.cuts(len(rows))
        pairs = list(zip(rows.item_id, rows.rating, strict=True))
        liked = set(rows.item_id[likes(rows.rating.to_numpy(), data, protocol.settings)])
        shortlist = list(rows.item_id[half:])
        return cls(user, dict(pairs[:known]), dict(pairs[known:]), shortlist, famous, liked)

    def search(self, model: Model, pool: str, start: str, seed: int) -> Search:
        """A new search by this person."""
        history, user = (self.history, self.user) if start == "history" else ({}, None)
        if pool == "shortlist":
            return Search(model, history, None, seed, user, shortlist=self.shortlist)
        left_out = self._left_out(pool) | (self.history.keys() - history.keys())
        items = model.data.items.index
        return Search(
            model, history, items[~items.isin(left_out)] if left_out else None, seed, user
        )

    def answer(self, search: Search, page: int) -> int:
        """Play one round: rate what was really rated. Returns how many of the page were liked."""
        shown = search.ask(page).item_id.tolist()
        search.tell({item: self.later[item] for item in shown if item in self.later})
        return len(self.liked.intersection(shown))

    def best_possible(self, pool: str, page: int) -> list[int]:
        """The hits in each round of an oracle, who shows the liked items first."""
        liked = self.liked.intersection(self.shortlist if pool == "shortlist" else self.later)
        return np.clip(
            len(liked - self._left_out(pool)) - page * np.arange(ROUNDS), 0, page
        ).tolist()

    def _left_out(self, pool: str) -> frozenset[str]:
        return self.famous if pool == "long tail" else frozenset()


def famous_items(data: Dataset) -> frozenset[str]:
    """The items that are not in the long tail."""
    counts = data.item_counts
    head = np.lexsort([data.item_hashes, -counts])[: min(HEAD, len(data.items) // 5)]
    return frozenset(data.items.index[head])


class Blend(Model):
    """The standardised score of one fitted model, plus a weight times another's."""

    def __init__(self, main: Model, other: Model, weight: float):
        super().__init__(main.settings)
        self.data, self.main, self.other, self.weight = main.data, main, other, weight

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        def z(ranking: Ranking) -> np.ndarray:
            return (ranking.scores - ranking.scores.mean()) / (ranking.scores.std() or 1)

        pairs = zip(self.main.rank(queries), self.other.rank(queries), strict=True)
        return [a._replace(scores=z(a) + self.weight * z(b)) for a, b in pairs]


@dataclass(frozen=True)
class Rounds(Task):
    """Some users search with each arm. Arms that hold the same model share its fit."""

    data: Dataset
    protocol: Protocol
    users: list[str]
    page: int
    arms: list[Arm]
    backend: str = "numpy"

    def run(self) -> pd.DataFrame:
        """A row for each arm (by position), user and round, with the share of the page liked."""
        protocol, fits, rows = self.protocol, {}, []
        train = protocol.training_data(self.data, self.users)
        famous = famous_items(self.data)
        people = [Person.of(self.data, protocol, user, famous) for user in self.users]
        for model in (model for arm in self.arms for model in (arm.model, arm.plus)):
            if model is not None and id(model) not in fits:
                fits[id(model)] = model.for_run(protocol.settings, protocol.seed, self.backend)
                fits[id(model)].fit(train)
        for number, arm in enumerate(self.arms):
            model = _ready(arm, fits)
            if arm.pool == "fans":  # each group of users stands for other draws
                for fan in fans.drawn(self.data, derive(protocol.seed, *self.users)):
                    rows.append((number, fan.name, 1, fan.share(model) if model else 1.0))
                continue
            for person in people:
                for step, liked in enumerate(self._hits(arm, person, model), 1):
                    rows.append((number, person.user, step, liked / self.page))
        return pd.DataFrame(rows, columns=["arm", "user", "round", "liked"])

    def on_gpu(self) -> bool:
        """Whether the task's RBMs train on a GPU."""
        return self.backend == "cupy"

    def seconds(self) -> float:
        """An estimate of the task's time."""
        models = [arm.model for arm in self.arms if arm.model is not None]
        counts = np.bincount(self.data.user_codes)[self.data.users.get_indexer(self.users)]
        one_list = cost.of_cases(models, replace(self.protocol, kind="history"), self.data, counts)
        one_page = 3e-3 + 2e-7 * len(self.data.items)
        rounds = ROUNDS * (one_list.sum() + one_page * len(models) * len(self.users))
        return rounds + 1e-5 * len(self.data.ratings) * len(set(map(id, models)))

    def _hits(self, arm: Arm, person: Person, model: Model | None) -> list[int]:
        if model is None:
            return person.best_possible(arm.pool, self.page)
        search = person.search(model, arm.pool, arm.start, derive(self.protocol.seed, person.user))
        return [person.answer(search, self.page) for _ in range(ROUNDS)]


def _ready(arm: Arm, fits: dict[int, Model]) -> Model | None:
    """The arm's fitted model; None for the oracle."""
    if arm.model is None:
        return None
    model = fits[id(arm.model)]
    if arm.without:
        model = model.updated({"without": arm.without})
    return Blend(model, fits[id(arm.plus)], arm.weight) if arm.plus else model
