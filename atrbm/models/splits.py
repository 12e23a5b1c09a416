"""The paper's protocols: each user's ratings split by time, and a model asked step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from atrbm.data import Dataset, counts
from atrbm.errors import unknown
from atrbm.keys import derive, lottery
from atrbm.models.interface import Model, Query, Ranking, checked_scores, likes
from atrbm.settings import Settings

PROTOCOLS = ("ranking", "search", "history")
# In one call of `rank`: users × runs, and the bytes that their RBMs take in the host's memory.
AT_ONCE = {"numpy": (400, 2**28), "cupy": (20_000, 2**33)}
_TIMELINES: WeakKeyDictionary[Dataset, dict] = WeakKeyDictionary()  # every run needs them again


class Cuts(NamedTuple):
    """Places in one user's ratings, counted from the oldest."""

    training: int  # a shared model trains on so many
    seen: list[int]  # each step's query holds so many
    held_out: int  # the rest are ranked


class Case(NamedTuple):
    """One user in one run."""

    run: int
    known: Query  # with every rating that will arrive
    seen: list[int]  # how many of them each step is given
    ratings: np.ndarray  # of the candidates; these only ever score a list
    liked: np.ndarray
    are_counts: bool = False
    out_of_reach: int = 0  # liked held-out items that are not among the candidates

    def query(self, step: int, memory: Any = None) -> Query:
        """What the model is told at this step."""
        known, n = self.known, self.seen[step]
        # A count's rank among all of a user's counts would tell of the held-out ones.
        ratings = counts.shares(known.ratings[:n]) if self.are_counts else known.ratings[:n]
        history: dict = {"items": known.items[:n], "ratings": ratings, "times": known.times[:n]}
        return replace(known, **history, step=step, memory=memory)


@dataclass(frozen=True)
class Protocol:
    """ranking: Table II. search: Table III. history: the search's pool, with no new ratings."""

    kind: str
    settings: Settings
    seed: int = 0
    catalogue: np.ndarray | None = None  # which items may be ranked; by default `data.rankable`

    def __post_init__(self) -> None:
        if self.kind not in PROTOCOLS:
            raise unknown("protocol", self.kind, PROTOCOLS)

    def cuts(self, n: int) -> Cuts:
        """Where a user's `n` ratings are cut."""
        if self.kind == "ranking":
            early = n * 70 // 100
            return Cuts(early, [early], early)
        history, half = n * 20 // 100, n // 2
        if self.kind == "history":
            return Cuts(history, [history], half)
        parts, seen = self.settings.generations, []
        for arrived in range(1, parts + 1):
            percent_times_parts = 20 * parts + 30 * arrived  # whole numbers round alike everywhere
            seen.append(n * percent_times_parts // (100 * parts))
        return Cuts(history, seen, half)

    def timeline(self, data: Dataset, user: str) -> np.ndarray:
        """The user's rows of `data.ratings`, oldest first; equal times in a seeded shuffle."""
        known = _TIMELINES.setdefault(data, {})
        if (self.seed, user) not in known:
            code = data.users.get_loc(user)
            rows = np.arange(*data.user_codes.searchsorted([code, code + 1]))
            tickets = lottery(derive(self.seed, user), data.item_hashes[data.item_codes[rows]])
            known[self.seed, user] = rows[np.lexsort([tickets, data.times[rows]])]
        return known[self.seed, user]

    def training_rows(self, data: Dataset, users: Sequence[str]) -> np.ndarray:
        """Which ratings are everyone else's, or in the early part of these users'."""
        keep = np.ones(len(data.ratings), bool)
        for user in users:
            rows = self.timeline(data, user)
            keep[rows[self.cuts(len(rows)).training :]] = False
        return keep

    def with_catalogue(self, data: Dataset, training: np.ndarray) -> Self:
        """Without the items that the `training` rows lack, if only ratings put items on the list.

        A model could tell that such an item, having no training rating, is held out.
        """
        if not only_rated_items(data, self.settings):
            return self
        counts = np.bincount(data.item_codes[training], minlength=len(data.items))
        return replace(self, catalogue=counts > 0)

    def training_data(self, data: Dataset, users: Sequence[str]) -> Dataset:
        """Everyone else's ratings, and the early part of these users'."""
        train = data.select(self.training_rows(data, users))
        if data.kind != "counts":
            return train
        ranked_anew = counts.shares(train.stars, train.user_codes)
        return replace(train, ratings=train.ratings.assign(rating=ranked_anew))

    def cases(self, data: Dataset, user: str, runs: Sequence[int]) -> Iterator[Case]:
        """The user's case in each of these runs. Runs differ by seed, and not by split."""
        rows = self.timeline(data, user)
        items, ratings, times = data.item_codes[rows], data.stars[rows], data.times[rows]
        _, seen, cut = self.cuts(len(rows))
        pool, truth, liked = items[cut:], ratings[cut:], likes(ratings, data, self.settings)[cut:]
        all_liked = np.count_nonzero(liked)
        if self.settings.pool == "catalogue":
            catalogue = data.rankable if self.catalogue is None else self.catalogue
            unrated, listed = np.setdiff1d(np.flatnonzero(catalogue), items), catalogue[pool]
            pool, liked = np.append(pool[listed], unrated), np.pad(liked[listed], (0, len(unrated)))
            truth = np.append(truth[listed], np.full(len(unrated), np.nan))
        are_counts, out_of_reach = data.kind == "counts", int(all_liked - np.count_nonzero(liked))
        # Copies: a slice would lead back to the held-out ratings, and a model might change it.
        for run in runs:
            history = (items[:cut].copy(), ratings[:cut].copy(), times[:cut].copy())
            key = derive(self.seed, run, user)
            order = lottery(key, data.item_hashes[pool]).argsort()
            count, is_own = self.settings.top_n, self.settings.pool == "held_out"
            known = Query(*history, pool[order], key, user, count, shortlist=is_own)
            yield Case(run, known, seen, truth[order], liked[order], are_counts, out_of_reach)

    def batch_size(self, data: Dataset, backend: str) -> int:
        """How many cases fit in memory at once, each with its candidates and a table's RBMs."""
        tags, (most_cases, most_bytes) = len(data.tag_names), AT_ONCE[backend]
        each = 10 * tags**2 * np.dtype(self.settings.dtype_for(tags)).itemsize
        if self.settings.pool == "catalogue":
            each += 64 * len(data.items)
        return int(np.clip(most_bytes // (each + 1), 1, most_cases))

    def batches(
        self, data: Dataset, users: Sequence[str], runs: Sequence[int], backend: str = "numpy"
    ) -> Iterator[list[Case]]:
        """Every case of these users and runs, as many at a time as fit in memory."""
        size, batch = self.batch_size(data, backend), []
        for user in users:
            for case in self.cases(data, user, runs):
                batch.append(case)
                if len(batch) == size:
                    yield batch
                    batch = []
        if batch:
            yield batch


def only_rated_items(data: Dataset, settings: Settings) -> bool:
    """Whether a catalogue is ranked in which every item has a rating, as with no items file."""
    return settings.pool == "catalogue" and data.item_counts[data.rankable].all()


def generations(model: Model, cases: Sequence[Case]) -> Iterator[list[Ranking]]:
    """Algorithm 1's loop: for each step, the model's answers to all cases."""
    memories: list[Any] = [None] * len(cases)
    for step in range(len(cases[0].seen)):
        queries = [case.query(step, memory) for case, memory in zip(cases, memories, strict=True)]
        rankings = model.rank(queries)
        for query, ranking in zip(queries, rankings, strict=True):
            checked_scores(ranking.scores, len(query.candidates), model, "rank")
        yield rankings
        memories = [ranking.memory for ranking in rankings]
