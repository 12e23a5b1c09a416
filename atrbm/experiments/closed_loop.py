"""Closed-loop search: who is scored, how the peers are tuned, and the paired summaries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments.closed_loop_play import ROUNDS, Arm, Options, play
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.protocol import Protocol
from atrbm.experiments.statistics import paired
from atrbm.keys import derive
from atrbm.registry import display_name, model_version

FOLDS, POOLS, STARTS = 5, ("shortlist", "catalogue"), ("history", "nothing")
HEAVY, ENOUGH_HEAVY = 200, 100  # with this many ratings, and this many such users, pages hold ten
MOST_SCORED, MOST_TUNING, FEWEST_TUNING = 200, 100, 30


def _grid(**values: Sequence[Any]) -> list[Options]:
    return [tuple(zip(values, choice, strict=True)) for choice in product(*values.values())]


# The first setting of a grid is the usual one. It stays unless another wins by more than MARGIN.
MARGIN = 0.003
PEERS = {
    "ALS": [
        options
        for alpha, ridge in ((2, 10), (1, 3), (4, 20))
        for options in _grid(factors=(32, 16, 80), alpha=(alpha,), regularization=(ridge,))
    ],
    "EASE": _grid(ridge=(300, 30, 100, 1000)),
    "SVD": _grid(factors=(40, 100), regularization=(0.08, 0.05, 0.12))
    + _grid(
        initial_sd=(0.005,), epochs=(80,), bias_rate=(0.0005, 0.002), regularization=(0.08, 0.05)
    ),
}
ALGORITHMS = ("Random", "Popularity", "AtRBM", "AtRBMIEDA", "CollaborativeRBM", *PEERS, "hybrid")
RBMS, RBM_WEIGHTS = ("AtRBM", "CollaborativeRBM"), (0.03, 0.1, 0.3)
# What is left out of hybrid: on both pools, and from the probability model of a catalogue.
PARTS = {
    "tags and years": ("tags", "years"),
    "audience and opinions": ("audience", "opinions"),
    "dislikes": ("dislikes",),
    "answers": ("answers",),
}
CATALOGUE_PARTS = {
    "surrogate": ("liking",),
    "neighbours": ("neighbours",),
    "EASE": ("ease", "skips"),
    "sittings": ("sittings", "recent", "passed over"),
    "known or skipped": ("recognised", "skips"),
}


@dataclass(frozen=True)
class ClosedLoop:
    """`ClosedLoop(Experiment(data)).scores()`. The first `n_runs` of the five folds are run."""

    experiment: Experiment
    choice: str | None = None  # of users, in place of the default
    algorithms: Sequence[str] = ALGORITHMS

    @property
    def data(self) -> Dataset:
        """With the items that have no tags: a person searches the whole catalogue."""
        return self.experiment.source

    @property
    def protocol(self) -> Protocol:
        return Protocol("history", self.experiment.settings, self.experiment.seed)

    @cached_property
    def counts(self) -> pd.Series:
        """Ratings by user, most first."""
        counts = pd.Series(np.bincount(self.data.user_codes), self.data.users)
        return counts.sort_values(ascending=False, kind="stable")

    @cached_property
    def groups(self) -> tuple[list[str], list[str]]:
        """The users who are scored, and the others on whom everything is tuned."""
        heavy = self.counts.index[self.counts >= HEAVY].tolist()
        if self.choice:
            scored = self.experiment.users(self.choice)
        else:
            scored = heavy if len(heavy) >= ENOUGH_HEAVY else self.experiment.users()
            scored = self._shuffled(scored)[:MOST_SCORED]
        others = self.counts[self.counts >= 2 * ROUNDS].drop(scored, errors="ignore")
        tuning = others.index[:MOST_TUNING].tolist()
        if len(tuning) < FEWEST_TUNING:
            tuning += scored[2::3]
        return [user for user in scored if user not in tuning], tuning

    @property
    def page(self) -> int:
        """Ten items for heavy users, else three, or fewer if a shortlist would run out."""
        fewest = int(self.counts[self.groups[0]].min())
        return 10 if fewest >= HEAVY else int(np.clip(fewest // 2 // ROUNDS, 1, 3))

    @property
    def folds(self) -> list[list[str]]:
        users = self._shuffled(self.groups[0])
        return [users[i::FOLDS] for i in range(min(FOLDS, self.experiment.n_runs, len(users)))]

    def describe(self) -> str:
        return (
            f"{self.data.name}: {sum(map(len, self.folds))} users, {ROUNDS} rounds of {self.page}; "
            f"tuned on {len(self.groups[1])} other users"
        )

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """Each candidate setting's score on the tuning users; `chosen` marks each pool's best."""
        groups = [
            [Arm(name, name, pool, options=options) for pool in POOLS]
            for name in self._names
            for options in PEERS.get(name, ())
        ]
        groups += [
            [
                Arm(f"with {name}", "hybrid", pool, plus=(name, weight))
                for pool, weight in product(POOLS, RBM_WEIGHTS)
            ]
            for name in RBMS
            if name in self._names
        ]
        arms = [arm for group in groups for arm in group]
        table = self._labels(arms).drop(columns="start").assign(liked=0.0, arm=arms)
        scored, users = self.groups
        users = users[: -(-len(users) * min(self.experiment.n_runs, FOLDS) // FOLDS)]
        if users and arms:  # their pages take the same share of a shortlist as the scored users'
            page = self.page * self.counts[users].median() / self.counts[scored].median()
            played = self._play(groups, [users], int(np.clip(round(page), 1, 10)), "tuning")
            table["liked"] = played.groupby("arm").liked.mean()
        merit = table.liked + MARGIN * ~table.duplicated(["algorithm", "pool"])
        best = merit.groupby([table.algorithm, table.pool]).idxmax()
        return table.assign(chosen=table.index.isin(best))

    def scores(self) -> pd.DataFrame:
        """A row for each algorithm, pool, start, user and round, with the share liked.

        Variants of hybrid are labelled "without PART" and "with MODEL".
        """
        chosen = {(arm.algorithm, arm.pool): arm for arm in self.tuning.arm[self.tuning.chosen]}
        groups = {
            name: [
                chosen.get((name, pool), Arm(display_name(name), name, pool))._replace(start=start)
                for pool, start in product(POOLS, STARTS)
            ]
            for name in [*self._names, "Oracle"]
        }
        for parts, pools in ((PARTS, POOLS), (CATALOGUE_PARTS, POOLS[1:])):
            for (part, without), pool in product(parts.items(), pools):
                groups["hybrid"].append(Arm(f"without {part}", "hybrid", pool, without=without))
        for arm in chosen.values():
            if arm.plus:
                groups[arm.plus[0]].append(arm)
        slowest_first = list(groups.values())[::-1]
        played = self._play(slowest_first, self.folds, self.page, "closed loop")
        labels = self._labels([arm for group in slowest_first for arm in group])
        rows = played.join(labels.drop(columns="setting"), on="arm")
        return rows[["dataset", "algorithm", "pool", "start", "user", "round", "liked"]]

    @property
    def _names(self) -> list[str]:
        names = dict.fromkeys([*self.algorithms, "hybrid"])
        return list(filter(self.experiment.can_run, names))

    def _play(
        self, groups: Sequence[Sequence[Arm]], folds: Sequence[Sequence[str]], page: int, label: str
    ) -> pd.DataFrame:
        """A task for each group of arms and fold. Arms are numbered through all the groups."""
        firsts = np.cumsum([0, *map(len, groups)])
        jobs = list(product(range(len(groups)), folds))
        tasks = [
            (self.data, self.protocol, fold, page, groups[g], self.experiment.backend, version)
            for g, fold in jobs
            for name in [groups[g][0].model]
            for version in ["" if name == "Oracle" else model_version(name)]
        ]
        frames = self.experiment.runner.map(play, tasks, f"{self.data.name}, {label}")
        pairs = zip(jobs, frames, strict=True)
        return pd.concat(
            [f.assign(arm=f.arm + firsts[g]) for (g, _), f in pairs], ignore_index=True
        )

    def _labels(self, arms: Sequence[Arm]) -> pd.DataFrame:
        def setting(arm: Arm) -> str:
            options = [("weight", arm.plus[1])] if arm.plus else arm.options
            return ", ".join(f"{name} {value:g}" for name, value in options)

        rows = [(self.data.name, arm.algorithm, arm.pool, arm.start, setting(arm)) for arm in arms]
        return pd.DataFrame(rows, columns=["dataset", "algorithm", "pool", "start", "setting"])

    def _shuffled(self, users: Iterable[str]) -> list[str]:
        return sorted(users, key=lambda user: (derive(self.experiment.seed, user, "folds"), user))


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Each algorithm's share liked, and its paired difference from hybrid with a 95% interval."""
    rows: list[Mapping[str, Any]] = []
    for (dataset, start, pool), part in scores.groupby(["dataset", "start", "pool"], sort=False):
        shares = part.pivot_table("liked", "user", "algorithm", sort=False)
        peers = shares.mean().filter(PEERS)
        for name in shares.mean().sort_values(ascending=False, kind="stable").index:
            effect = paired(shares[name] - shares["hybrid"])
            rows.append(
                {"dataset": dataset, "algorithm": name, "pool": pool, "start": start}
                | {"liked": shares[name].mean(), "difference": effect.effect}
                | {"low": effect.low, "high": effect.high, "p": effect.p, "users": effect.users}
                | {"best_peer": name in peers and name == peers.idxmax()}
                | {"variant": name.startswith(("with ", "without "))}
            )
    return pd.DataFrame(rows)


def mean_by(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """The mean share liked for each "round" or each "user", and its standard error."""
    keys = ["dataset", "algorithm", "pool", "start", column]
    return scores.groupby(keys, sort=False, as_index=False).liked.agg(liked="mean", sem="sem")
