"""Choosing among a model's settings on a validation part of its training ratings."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.errors import Diverged
from atrbm.models.interface import Model, Query, Ranking, check_fitted
from atrbm.models.splits import Protocol, generations
from atrbm.parameters import arguments_text, given

VALIDATION_USERS = 200


class Tuned(Model):
    """Tries each candidate on validation data, and then is the best one. `atrbm.tuned` makes it.

    It is given training ratings only, like any model, and splits those again by the protocol.
    After `fit`, `trials` has each setting's validation precision, and `best` is the fitted winner.
    """

    def __init__(self, candidates: Sequence[Model], title: str):
        super().__init__()
        self.candidates, self._title = list(candidates), title
        self.protocol = "ranking"
        first = self.candidates[0]
        like_first: dict[str, Any] = {
            "stars": first.stars,
            "needs_tags": any(one.needs_tags for one in candidates),
            "has_novelty": all(one.has_novelty for one in candidates),
            "searching": first.searching,
            "learns_from": "all"
            if any(one.learns_from == "all" for one in candidates)
            else "subset",
            "seeded": any(one.seeded and type(one).learn is not Model.learn for one in candidates),
        }
        vars(self).update(like_first)

    def obstacle(self, data: Dataset) -> str | None:
        """Why one of the candidates cannot run on `data`, if one cannot."""
        return next(filter(None, (one.obstacle(data) for one in self.candidates)), None)

    def learn(self, data: Dataset) -> None:
        """Score every candidate on the validation part, and fit the best on all of `data`."""
        protocol = Protocol(self.protocol, self.settings)
        counts = np.bincount(data.user_codes)
        users = list(data.users[np.argsort(-counts, kind="stable")[:VALIDATION_USERS]])
        train = protocol.training_data(data, users)
        scores = []
        for candidate in self.candidates:
            try:
                scores.append(_precision(self._fitted(candidate, train), protocol, data, users))
            except Diverged:
                scores.append(np.nan)
        if np.isnan(scores).all():
            raise Diverged(f"{self._title} diverged with every setting; lower the learning rate")
        self.trials = trial_table(setting_names(self.candidates), scores)
        self.best = self._fitted(self.candidates[self.trials.chosen.argmax()], data)

    def score(self, query: Query) -> np.ndarray:
        """The winner's scores."""
        return self.rank([query])[0].scores

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        """The winner's answers."""
        check_fitted(self)
        return self.best.rank(queries)

    def for_search(self) -> Self:
        """A model that runs generations is then validated over generations too."""
        other = copy(self)
        other.candidates = [candidate.for_search() for candidate in self.candidates]
        other.searching = other.candidates[0].searching
        other.protocol = "search" if other.searching else "ranking"
        if hasattr(self, "best"):
            other.best = self.best.for_search()
        return other

    def __repr__(self) -> str:
        return self._title

    def _fitted(self, candidate: Model, data: Dataset) -> Model:
        model = candidate.for_run(self.settings, self.seed, self.backend).fit(data)
        self.compile_seconds += model.compile_seconds
        return model


def setting_names(candidates: Sequence[Model]) -> list[str]:
    """Each candidate's parameters in words, with its class if the classes differ."""
    if len({type(candidate).__name__ for candidate in candidates}) > 1:
        return [repr(candidate) for candidate in candidates]
    return [arguments_text(given(candidate)) or "default" for candidate in candidates]


def trial_table(
    settings: Sequence[str], scores: Sequence[float], margin: float = 0
) -> pd.DataFrame:
    """Each `setting` with its validation `score`, and which one is `chosen`.

    The highest score wins. The first setting stays unless another beats it by over `margin`.
    """
    merits = np.array(scores, float)
    merits[0] += margin
    chosen = np.arange(len(merits)) == np.nanargmax(merits)
    return pd.DataFrame({"setting": settings, "score": scores, "chosen": chosen})


def _precision(model: Model, protocol: Protocol, data: Dataset, users: Sequence[str]) -> float:
    """The share of liked items in these users' lists."""
    top_n, hits = protocol.settings.top_n, []
    for cases in protocol.batches(data, users, [0], model.backend):
        for rankings in generations(model, cases):
            for case, ranking in zip(cases, rankings, strict=True):
                hits.append(case.liked[ranking.top(top_n)].sum())
    return float(np.mean(hits) / top_n)
