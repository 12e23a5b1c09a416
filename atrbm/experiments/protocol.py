"""The paper's two protocols: split each user's ratings by time, ask a model, score its lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.experiments import metrics
from atrbm.keys import derive, lottery
from atrbm.model import Model, Query, Ranking, likes
from atrbm.registry import display_name, make_model
from atrbm.settings import Settings

METRICS = ["RMSE", "HR", "MAP", "precision", "nDCG", "AUC"]


@dataclass(frozen=True)
class Protocol:
    """ranking: Table II. search: Table III. history: the search's pool, with no new ratings."""

    kind: Literal["ranking", "search", "history"]
    settings: Settings
    seed: int = 0

    def cuts(self, n: int) -> tuple[int, list[int], int]:
        """For n ratings: how many a shared model trains on, how many each step has seen, and
        where the held-out ones start."""
        if self.kind == "ranking":
            return n * 7 // 10, [n * 7 // 10], n * 7 // 10
        last = self.settings.generations
        steps = range(1, last + 1) if self.kind == "search" else [0]
        return n // 5, [n * (2 * last + 3 * step) // (10 * last) for step in steps], n // 2

    def timeline(self, data: Dataset, user: str) -> np.ndarray:
        """The user's rows of `data.ratings`, oldest first; equal times in a seeded shuffle."""
        code = data.users.get_loc(user)
        rows = np.arange(*data.user_codes.searchsorted([code, code + 1]))
        tickets = lottery(derive(self.seed, user), data.item_hashes[data.item_codes[rows]])
        return rows[np.lexsort([tickets, data.ratings.timestamp.to_numpy()[rows]])]

    def training_data(self, data: Dataset, users: Sequence[str]) -> Dataset:
        """Everyone else's ratings, and the early part of these users'."""
        keep = np.ones(len(data.ratings), bool)
        for user in users:
            rows = self.timeline(data, user)
            keep[rows[self.cuts(len(rows))[0] :]] = False
        return data.select(keep)

    def cases(self, data: Dataset, user: str, runs: Sequence[int]) -> Iterator["Case"]:
        rows = self.timeline(data, user)
        items = data.item_codes[rows]
        ratings, times = (data.ratings[name].to_numpy()[rows] for name in ("rating", "timestamp"))
        _, seen, cut = self.cuts(len(rows))
        pool, truth, liked = items[cut:], ratings[cut:], likes(ratings, data, self.settings)[cut:]
        if self.settings.pool == "catalogue":
            unrated = np.setdiff1d(np.arange(len(data.items)), items)
            pool, liked = np.append(pool, unrated), np.pad(liked, (0, len(unrated)))
            truth = np.append(truth, np.full(len(unrated), np.nan))
        for run in runs:
            key = derive(self.seed, run, user)
            order = lottery(key, data.item_hashes[pool]).argsort()
            known = Query(items[:cut], ratings[:cut], times[:cut], pool[order], key, user)
            yield Case(
                run, replace(known, count=self.settings.top_n), seen, truth[order], liked[order]
            )


class Case(NamedTuple):
    """One user in one run."""

    run: int
    known: Query  # with every rating that will arrive
    seen: list[int]  # how many of them each step is given
    ratings: np.ndarray  # of the candidates; these only ever score a list
    liked: np.ndarray

    def query(self, step: int, memory: Any = None) -> Query:
        q, n = self.known, self.seen[step]
        history = (q.items[:n], q.ratings[:n], q.times[:n])
        return Query(*history, q.candidates, q.key, q.user, q.count, step, memory)

    def score(self, ranking: Ranking, settings: Settings) -> list[float]:
        """The METRICS of one answer."""
        if ranking.scores.shape != self.liked.shape or np.isnan(ranking.scores).any():
            raise AtrbmError("a model must return one score for each candidate, and no NaN")
        n, liked = settings.top_n, int(self.liked.sum())
        hits = self.liked[ranking.top(n)]
        return [
            metrics.rmse(ranking.stars, self.ratings),
            metrics.hit_ratio(hits, liked),
            metrics.average_precision(hits, min(n, liked) if settings.ap == "liked" else None),
            metrics.precision(hits, n),
            metrics.ndcg(hits, liked, n),
            metrics.auc(ranking.scores, self.liked),
        ]


def play(model: Model, cases: Sequence[Case]) -> Iterator[tuple[list[Ranking], float]]:
    """Each step's answers to all cases, and the seconds that they took (Algorithm 1's loop)."""
    memories: list[Any] = [None] * len(cases)
    for step in range(len(cases[0].seen)):
        queries = [case.query(step, memory) for case, memory in zip(cases, memories, strict=True)]
        start = perf_counter() - model.compile_seconds
        rankings = model.rank(queries)
        yield rankings, perf_counter() - model.compile_seconds - start
        memories = [ranking.memory for ranking in rankings]


def evaluate(
    data: Dataset,
    protocol: Protocol,
    algorithm: str,
    panels: Mapping[str, Sequence[str]],
    runs: Sequence[int],
    backend: str = "numpy",
    version: str = "",
) -> pd.DataFrame:
    """Fit once, and score each panel's users: a row for each user, run and generation.

    `version` only tells the store apart from an earlier edit of a user's own model.
    """
    model = make_model(algorithm, protocol.settings, derive(protocol.seed, runs[0]) >> 1, backend)
    train = protocol.training_data(data, [user for users in panels.values() for user in users])
    start = perf_counter()
    model.fit(train)
    fit_seconds = perf_counter() - start - model.compile_seconds
    rows = []
    for panel, users in panels.items():
        cases = [case for user in users for case in protocol.cases(data, user, runs)]
        for step, (rankings, seconds) in enumerate(play(model, cases), 1):
            for case, ranking in zip(cases, rankings, strict=True):
                scores = case.score(ranking, protocol.settings)
                rows.append([panel, case.known.user, case.run, step, *scores, seconds / len(cases)])
    frame = pd.DataFrame(rows, columns=["panel", "user", "run", "generation", *METRICS, "seconds"])
    frame.insert(0, "algorithm", display_name(algorithm))
    frame.insert(0, "dataset", data.name)
    shared = model.learns_from != "nothing"
    return frame.assign(fit_seconds=fit_seconds * shared, compile_seconds=model.compile_seconds)
