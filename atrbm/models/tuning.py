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
DEPTH = 100  # of the ranking that decides between equal precisions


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
        names, merits = setting_names(self.candidates), {}
        self._remarks = []
        for number, candidate in enumerate(self.candidates):
            try:
                merits[number] = _merit(self._fitted(candidate, train), protocol, data, users)
            except (Diverged, OverflowError, FloatingPointError) as error:
                self._remarks.append(f"{names[number]} diverged in validation, and lost")
                cause = error
        if not merits:
            raise Diverged(f"{self._title} diverged with every setting; with the last, {cause}")

        chosen, *tied = [number for number in merits if merits[number] == max(merits.values())]
        if tied:
            others = " or ".join(names[number] for number in tied)
            self._remarks.append(
                f"validation could not tell {names[chosen]} from {others}, so the first was taken"
            )
        scores = [merits[n][0] if n in merits else np.nan for n in range(len(names))]
        is_chosen = np.arange(len(names)) == chosen
        self.trials = pd.DataFrame({"setting": names, "score": scores, "chosen": is_chosen})
        self.best = self._fitted(self.candidates[chosen], data)

    def score(self, query: Query) -> np.ndarray:
        """The winner's scores."""
        return self.rank([query])[0].scores

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        """The winner's answers."""
        check_fitted(self)
        return self.best.rank(queries)

    def samples_for(self, query: Query) -> bool:
        """Whether the winner samples for this `query`."""
        return self.best.samples_for(query)

    def remarks_on_run(self) -> list[str]:
        """Which settings tied or diverged, and how the winner ran."""
        return self._remarks + self.best.remarks_on_run()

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


def _merit(
    model: Model, protocol: Protocol, data: Dataset, users: Sequence[str]
) -> tuple[float, float]:
    """The precision of these users' lists; then how near the top their liked items stand.

    A list holds at most half of the candidates. If it held all, every model would score the same.
    """
    precisions, gains = [], []
    for cases in protocol.batches(data, users, [0], model.backend):
        for rankings in generations(model, cases):
            for case, ranking in zip(cases, rankings, strict=True):
                length = max(1, min(protocol.settings.top_n, len(case.liked) // 2))
                ranks = 1 + np.flatnonzero(case.liked[ranking.top(max(length, DEPTH))])
                precisions.append(np.count_nonzero(ranks <= length) / length)
                gains.append((1 / np.log2(1 + ranks)).sum())
    return round(float(np.mean(precisions)), 12), round(float(np.mean(gains)), 12)
