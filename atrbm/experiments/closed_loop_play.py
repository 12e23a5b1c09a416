"""One task of the closed-loop experiment: recorded users answer a model's pages."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments.protocol import Protocol
from atrbm.keys import derive
from atrbm.model import Model, Query, Ranking, likes
from atrbm.registry import make_model
from atrbm.search.session import Search

ROUNDS = 5
Options = tuple[tuple[str, Any], ...]


class Arm(NamedTuple):
    """A model in one situation."""

    algorithm: str  # the label of its rows
    model: str
    pool: str  # shortlist or catalogue
    start: str = "history"  # or "nothing": the same pool, with the history withheld
    options: Options = ()  # attributes of the model, set before the fit
    without: tuple[str, ...] = ()  # parts of hybrid
    plus: tuple[str, float] | None = None  # another model, and the weight of its score


class Person(NamedTuple):
    """A recorded user: the first 20% of their ratings, the rest, and the last 50%."""

    user: str
    history: dict[str, float]
    later: dict[str, float]
    shortlist: list[str]
    liked: set[str]

    @classmethod
    def of(cls, data: Dataset, protocol: Protocol, user: str) -> "Person":
        rows = data.ratings.iloc[protocol.timeline(data, user)]
        known, _, half = protocol.cuts(len(rows))
        pairs = list(zip(rows.item_id, rows.rating, strict=True))
        liked = set(rows.item_id[likes(rows.rating.to_numpy(), data, protocol.settings)])
        return cls(user, dict(pairs[:known]), dict(pairs[known:]), [*rows.item_id[half:]], liked)

    def search(self, model: Model, pool: str, start: str, seed: int) -> Search:
        shortlist = self.shortlist if pool == "shortlist" else None
        if start == "history":
            return Search(model, self.history, shortlist, seed, self.user)
        items = model.data.items.index
        return Search(model, {}, shortlist or items[~items.isin(self.history)].tolist(), seed)

    def answer(self, search: Search, page: int) -> int:
        """Play one round: rate what was really rated. Returns how many of the page were liked."""
        shown = search.ask(page).item_id.tolist()
        search.tell({item: self.later[item] for item in shown if item in self.later})
        return len(self.liked.intersection(shown))

    def best_possible(self, pool: str, page: int) -> list[int]:
        liked = len(self.liked.intersection(self.shortlist if pool == "shortlist" else self.later))
        return np.clip(liked - page * np.arange(ROUNDS), 0, page).tolist()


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


def play(
    data: Dataset,
    protocol: Protocol,
    users: Sequence[str],
    page: int,
    arms: Sequence[Arm],
    backend: str = "numpy",
    version: str = "",  # of a user's own model: part of the stored task's name
) -> pd.DataFrame:
    """A row for each arm (by position), user and round, with the share of the page liked."""
    train = protocol.training_data(data, users)
    people = [Person.of(data, protocol, user) for user in users]

    @cache
    def fitted(name: str, options: Options = ()) -> Model:
        model = make_model(name, protocol.settings, protocol.seed, backend)
        vars(model).update(options)
        return model.fit(train)

    def hits(arm: Arm) -> Iterator[list[int]]:
        if arm.model == "Oracle":
            yield from (person.best_possible(arm.pool, page) for person in people)
            return
        model = copy(fitted(arm.model, arm.options))
        if arm.without:
            vars(model).update(without=frozenset(arm.without))
        if arm.plus:
            model = Blend(model, fitted(arm.plus[0]), arm.plus[1])
        for person in people:
            search = person.search(model, arm.pool, arm.start, derive(protocol.seed, person.user))
            yield [person.answer(search, page) for _ in range(ROUNDS)]

    rows = [
        (number, user, step, liked / page)
        for number, arm in enumerate(arms)
        for user, rounds in zip(users, hits(arm), strict=True)
        for step, liked in enumerate(rounds, 1)
    ]
    return pd.DataFrame(rows, columns=["arm", "user", "round", "liked"])
