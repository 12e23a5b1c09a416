"""One data set made ready for the protocols: who is evaluated, and how the work is cut up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.errors import AtrbmError, unknown
from atrbm.experiments.protocol import METRICS, Protocol, evaluate
from atrbm.experiments.runner import Runner
from atrbm.keys import derive, lottery
from atrbm.registry import display_name, model_class, model_version
from atrbm.settings import Settings

FEWEST_RATINGS, ENOUGH_USERS = 10, 10
TASK_CASES, TASK_BYTES = 400, 2**28  # the most (user, run) pairs in a task, and their RBMs' size


def parse_users(users: str) -> tuple[str, int | None]:
    match = re.fullmatch(r"all|(heaviest|random):([1-9]\d*)", str(users))
    if not match:
        raise unknown("choice of users", users, ["all", "heaviest:N", "random:N"])
    return (match[1], int(match[2])) if match[1] else ("heaviest", None)


@dataclass(frozen=True)
class Experiment:
    """`Experiment(data).scores("ranking", ["RBM", "AtRBM"], "all")` needs no notebook."""

    source: Dataset
    requested: Settings = field(default_factory=Settings)
    seed: int = 0
    n_runs: int = 10
    backend: str = "numpy"
    runner: Runner = field(default_factory=lambda: Runner(jobs=1))

    @cached_property
    def data(self) -> Dataset:
        """Without the items that have no tags, unless none has any."""
        tagged = self.source.tagged
        if tagged.all() or not self.source.tag_names:
            return self.source
        return self.source.select(tagged[self.source.item_codes], tagged)

    @cached_property
    def counts(self) -> pd.Series:
        """Ratings by user, most first; equal counts in a seeded shuffle."""
        counts = np.bincount(self.data.user_codes)
        some = np.flatnonzero(counts >= min(FEWEST_RATINGS, self.requested.min_ratings))
        users = self.data.users[some]
        order = np.lexsort([self._tickets(users, "ties"), -counts[some]])
        return pd.Series(counts[some], users).iloc[order]

    @cached_property
    def settings(self) -> Settings:
        """As requested, but on small data with a lower threshold and a list that fits it."""
        if self.counts.empty:
            raise AtrbmError(
                f"{self.data.name} is too small to evaluate: users need at least {FEWEST_RATINGS} "
                f"ratings each{' of items with tags' * bool(self.data.tag_names)}, and the most "
                f"that one has is {np.bincount(self.data.user_codes).max(initial=0)}"
            )
        least = int(self.counts.iloc[:ENOUGH_USERS].min())
        if least >= self.requested.min_ratings:
            return self.requested
        top_n = min(self.requested.top_n, least // 5)
        return replace(self.requested, min_ratings=least, top_n=top_n)

    def users(self, choice: str = "all") -> list[str]:
        """Of the eligible users: all, heaviest:N or random:N."""
        how, n = parse_users(choice)
        eligible = self.counts.index[self.counts >= self.settings.min_ratings]
        if how == "random":
            eligible = eligible[self._tickets(eligible, "sample").argsort()]
        return list(eligible[:n])

    def describe(self, choice: str) -> str:
        (how, n), count = parse_users(choice), len(self.users(choice))
        if n is None or count < n:
            return f"all {count} eligible users" if count > 1 else "the one eligible user"
        who = f"{count} users" if count > 1 else "user"
        return f"{who} drawn at random" if how == "random" else f"the {who} with most ratings"

    def notes(self, algorithms: Sequence[str] = ()) -> list[str]:
        """What a reader of a table with these rows must know."""
        source, data, settings = self.source, self.data, self.settings
        liked = {
            "above_middle": f"above {0.75 * data.liked:g}",
            "user_mean": "the user's mean or more",
        }
        notes = [
            f"Liked means {liked.get(settings.liked, f'{data.liked:g} or more')}.",
            *data.notes,
        ]
        if data is not source:
            items, ratings = (
                len(source.items) - len(data.items),
                len(source.ratings) - len(data.ratings),
            )
            notes.append(f"{items:,} items without tags ({ratings:,} ratings) are left out.")
        if settings != self.requested:
            notes.append(
                f"Fewer than {ENOUGH_USERS} users have {self.requested.min_ratings} ratings, so "
                f"the threshold is lowered to {settings.min_ratings} ratings, and the lists hold "
                f"{settings.top_n} items."
            )
        if len(self.users()) < ENOUGH_USERS:
            notes.append(
                f"A comparison needs {ENOUGH_USERS} users with {FEWEST_RATINGS} ratings each."
            )
        if skipped := [display_name(name) for name in algorithms if not self.can_run(name)]:
            notes.append(f"Not run, because the items have no tags: {', '.join(skipped)}.")
        cut = [display_name(a) for a in algorithms if model_class(a).learns_from == "subset"]
        if cut and self._is_large:
            notes.append(
                f"{', '.join(cut)}: trained on a subset, the evaluated users and "
                f"{settings.subset_ratings:,} ratings of those who share most items with them."
            )
        return notes

    def can_run(self, algorithm: str) -> bool:
        return bool(self.data.tag_names) or not model_class(algorithm).needs_tags

    def varied(self, n_runs: int | None = None, **changes: Any) -> Self:
        """The same experiment with other settings, or at most `n_runs` runs."""
        runs = min(self.n_runs, n_runs or self.n_runs)
        return replace(self, requested=self.requested.updated(changes), n_runs=runs)

    def scores(self, kind: Any, algorithms: Sequence[str], *choices: str) -> pd.DataFrame:
        """A row for each algorithm, user, run and generation. Each choice of users is a panel."""
        tasks = self.tasks(kind, algorithms, *choices)
        return gather(self.runner.map(evaluate, tasks, f"{self.data.name}, {kind}"))

    def tasks(self, kind: Any, algorithms: Sequence[str], *choices: str) -> list[tuple]:
        """The calls of `evaluate` behind `scores`."""
        protocol = Protocol(kind, self.settings, self.seed)
        panels = {choice: self.users(choice) for choice in choices}
        theirs = self._rows_of(self.data, [user for users in panels.values() for user in users])
        data = self.data.with_tags_of(np.unique(self.data.item_codes[theirs]))
        runs, tasks = list(range(self.n_runs)), []
        pieces: dict[tuple, list[tuple]] = {}
        for name in filter(self.can_run, algorithms):
            model = model_class(name)
            need = (model.learns_from, model.seeded)
            if need not in pieces and model.learns_from == "nothing":
                pieces[need] = list(self._batches(self._only(data, theirs), panels, runs))
            elif need not in pieces:
                cut = model.learns_from == "subset" and self._is_large
                shared = self._only(data, self._neighbourhood(theirs)) if cut else data
                groups = [[run] for run in runs] if model.seeded else [runs]
                pieces[need] = [(shared, panels, group) for group in groups]
            for part, who, when in pieces[need]:
                tasks.append((part, protocol, name, who, when, self.backend, model_version(name)))
        return tasks

    def _batches(
        self, data: Dataset, panels: Mapping[str, list[str]], runs: list[int]
    ) -> Iterator[tuple]:
        """For a model that shares nothing: groups of users and runs that fit in memory."""
        each = 24 * len(data.tag_names) ** 2 + 64 * len(data.items) * (
            self.settings.pool != "held_out"
        )
        cases = int(np.clip(TASK_BYTES // (each + 1), 1, TASK_CASES))
        for panel, users in panels.items():
            count = -(-len(users) // max(1, cases // len(runs)))
            for group in (users[i::count] for i in range(count)):  # heavy and light users mixed
                part = self._only(data, self._rows_of(data, group))
                for i in range(0, len(runs), cases):
                    yield part, {panel: group}, runs[i : i + cases]

    def _neighbourhood(self, theirs: np.ndarray) -> np.ndarray:
        """These ratings, and more from the users who share most items: on those items first."""
        users, items = self.data.user_codes, self.data.item_codes
        on_their_items = np.isin(items, items[theirs])
        shared = np.bincount(users, on_their_items)[users]
        order = np.lexsort([-shared, ~on_their_items, theirs])
        rows = theirs.copy()
        rows[order[: self.settings.subset_ratings]] = True
        return rows

    def _only(self, data: Dataset, rows: np.ndarray) -> Dataset:
        if self.settings.pool == "catalogue":
            return data.select(rows)
        return data.select(rows, np.bincount(data.item_codes[rows], minlength=len(data.items)) > 0)

    @property
    def _is_large(self) -> bool:
        limit = self.settings.subset_ratings
        return len(self.data.ratings) > limit * (1 if len(self.data.items) > 30_000 else 4)

    @staticmethod
    def _rows_of(data: Dataset, users: Sequence[str]) -> np.ndarray:
        return data.users.isin(users)[data.user_codes]

    def _tickets(self, users: pd.Index, purpose: str) -> np.ndarray:
        return lottery(derive(self.seed, purpose), pd.util.hash_array(users.to_numpy(object)))


def gather(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The results of `evaluate` as one frame, with its columns even if there are none."""
    if frames:
        return pd.concat(frames, ignore_index=True)
    numbers = ["run", "generation", *METRICS, "seconds", "fit_seconds", "compile_seconds"]
    columns = dict.fromkeys(["dataset", "algorithm", "panel", "user"], "str")
    columns |= dict.fromkeys(numbers, "float")
    return pd.DataFrame(columns=list(columns)).astype(columns)
