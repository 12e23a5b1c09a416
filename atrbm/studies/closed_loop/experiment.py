"""Closed-loop search: who is scored, how the peers are tuned, and the paired summaries."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.data.dataset import LIKED_MEANS
from atrbm.experiments.experiment import Experiment, Rows
from atrbm.experiments.statistics import judged, paired
from atrbm.keys import derive
from atrbm.models.registry import as_model, labelled, tuned
from atrbm.models.splits import Protocol
from atrbm.models.tuning import setting_names, trial_table
from atrbm.studies.closed_loop import fans
from atrbm.studies.closed_loop.people import ROUNDS, Arm, Rounds

FOLDS, POOLS = 5, ("shortlist", "catalogue", "long tail", "fans")
MAIN_POOLS = POOLS[:2]  # these are also run from no history, and with an RBM added
HEAVY, ENOUGH_HEAVY = 200, 100  # with this many ratings, and this many such users, pages hold ten
MOST_SCORED, MOST_TUNING, FEWEST_TUNING = 200, 100, 30

# What each peer is tuned over. Its first setting is the usual one, and stays unless another wins
# by more than MARGIN.
MARGIN = 0.003
PEERS = {
    "ALS": [
        "ALS(factors=[32, 16, 80], alpha=2, regularization=10)",
        "ALS(factors=[32, 16, 80], alpha=1, regularization=3)",
        "ALS(factors=[32, 16, 80], alpha=4, regularization=20)",
    ],
    "EASE": ["EASE(ridge=[300, 30, 100, 1000])"],
    "SVD": [
        "SVD(factors=[40, 100], regularization=[0.08, 0.05, 0.12])",
        "SVD(initial_sd=0.005, epochs=80, bias_rate=[0.0005, 0.002], regularization=[0.08, 0.05])",
    ],
}
ALGORITHMS = ("Random", "Popularity", "AtRBM", "AtRBMIEDA", "CollaborativeRBM", *PEERS, "hybrid")
RBMS, RBM_WEIGHTS = ("AtRBM", "CollaborativeRBM"), (0.03, 0.1, 0.3)
# What is left out of hybrid: on every pool, and from the probability model of a catalogue.
PARTS = {
    "tags and years": ("tags", "years"),
    "audience and opinions": ("audience", "opinions"),
    "dislikes": ("dislikes",),
    "answers": ("answers",),
}
CATALOGUE_PARTS = {
    "surrogate": ("liking",),
    "neighbours": ("neighbours",),
    "EASE": ("ease", "against", "ease on ratings"),
    "sittings": ("sittings", "recent", "passed over"),
    "known or skipped": ("recognised",),
    "the tag and series": ("tag", "series", "disliked series"),
}


@dataclass(frozen=True)
class ClosedLoop:
    """`ClosedLoop(Experiment(data)).scores()`. The first `n_runs` of the five folds are run."""

    experiment: Experiment
    choice: str | None = None  # of users, in place of the default
    algorithms: Sequence[Any] = ALGORITHMS  # anything that `make_model` takes

    @property
    def data(self) -> Dataset:
        """With the items that have no tags: a person searches the whole catalogue."""
        return self.experiment.source

    @property
    def protocol(self) -> Protocol:
        """Its cuts give a user's history and shortlist."""
        return Protocol("history", self.experiment.settings, self.experiment.seed)

    @property
    def pools(self) -> Sequence[str]:
        """A shortlist of clicks would hold nothing but liked items, and fans need tags."""
        unfit = {"shortlist": self.data.kind == "clicks", "fans": not fans.tags_of(self.data)}
        return [pool for pool in POOLS if not unfit.get(pool)]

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
        """The scored users of each fold that is run."""
        users = self._shuffled(self.groups[0])
        return [users[i::FOLDS] for i in range(min(FOLDS, self.experiment.n_runs, len(users)))]

    def notes(self) -> list[str]:
        """What a reader of the results must know."""
        who = f"{sum(map(len, self.folds))} users, {ROUNDS} rounds of {self.page}"
        notes = [f"{who}; tuned on {len(self.groups[1])} other users."]
        if tags := fans.tags_of(self.data):
            notes.append(f"Fans of {', '.join(tags)}.")
        if self.data.kind != "stars":
            notes.append(f"Liked means {LIKED_MEANS[self.data.kind]}.")
        notes += self.data.caveats() + self.experiment.not_run(self._asked)
        return [f"{self.data.name}: {' '.join(notes)}"]

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """Each setting's `score` on the tuning users; `chosen` marks each pool's best."""
        trials: list[tuple[str, Arm]] = []  # a setting's name, and the arm that tries it
        groups = []  # arms that share their fits
        for name in [name for name in PEERS if name in self._rows]:
            candidates = tuned(PEERS[name]).candidates
            for setting, model in zip(setting_names(candidates), candidates, strict=True):
                groups.append([Arm(name, model, pool) for pool in self.pools])
                trials += [(setting, arm) for arm in groups[-1]]
        for name in [name for name in RBMS if name in self._rows]:
            hybrid, rbm = self._rows["hybrid"], self._rows[name]
            arms = [
                Arm(f"with {name}", hybrid, pool, plus=rbm, weight=weight)
                for pool, weight in product(self.pools, RBM_WEIGHTS)
                if pool in MAIN_POOLS
            ]
            groups.append(arms)
            trials += [(f"weight={arm.weight}", arm) for arm in arms]

        table = self._labels([arm for _, arm in trials]).drop(columns="start")
        table["arm"] = [arm for _, arm in trials]
        table["setting"] = [setting for setting, _ in trials]
        table["score"], table["chosen"] = self._tuning_scores(groups), False
        for _, tried in table.groupby(["algorithm", "pool"]):
            choice = trial_table(list(tried.setting), list(tried.score), MARGIN)
            table.loc[tried.index, "chosen"] = choice.chosen.to_numpy()
        return table

    def scores(self) -> pd.DataFrame:
        """A row for each algorithm, pool, start, user and round, with the share liked.

        Variants of hybrid are labelled "without PART" and "with MODEL".
        """
        chosen = {(arm.algorithm, arm.pool): arm for arm in self.tuning.arm[self.tuning.chosen]}
        groups: dict[str, list[Arm]] = {}
        for name, model in {**self._rows, "Oracle": None}.items():
            arms = [chosen.get((name, pool), Arm(name, model, pool)) for pool in self.pools]
            cold = [replace(arm, start="nothing") for arm in arms if arm.pool in MAIN_POOLS]
            groups[name] = arms + cold
        hybrid = self._rows["hybrid"]
        open_pools = [pool for pool in self.pools if pool != "shortlist"]
        for parts, pools in ((PARTS, self.pools), (CATALOGUE_PARTS, open_pools)):
            for (part, without), pool in product(parts.items(), pools):
                groups["hybrid"].append(Arm(f"without {part}", hybrid, pool, without=without))
        for arm in chosen.values():
            if arm.plus:
                groups[arm.algorithm.removeprefix("with ")].append(arm)
        slowest_first = list(groups.values())[::-1]
        played = self._play(slowest_first, self.folds, self.page, "closed loop")
        labels = self._labels([arm for group in slowest_first for arm in group])
        rows = played.join(labels, on="arm")
        return rows[["dataset", "algorithm", "pool", "start", "user", "round", "liked"]]

    @cached_property
    def _asked(self) -> Rows:
        rows = labelled(list(self.algorithms), searching=True)
        return rows if "hybrid" in rows else {**rows, "hybrid": as_model("hybrid")}

    @cached_property
    def _rows(self) -> Rows:
        return {name: model for name, model in self._asked.items() if not model.obstacle(self.data)}

    def _tuning_scores(self, groups: Sequence[list[Arm]]) -> Any:
        """Each arm's share liked on the tuning users; 0 if there are none."""
        scored, users = self.groups
        share_of_folds = min(self.experiment.n_runs, FOLDS) / FOLDS
        users = users[: math.ceil(round(len(users) * share_of_folds, 6))]
        if not (users and groups):
            return 0.0
        # Their pages take the same share of a shortlist as the scored users' do.
        page = self.page * self.counts[users].median() / self.counts[scored].median()
        played = self._play(groups, [users], int(np.clip(round(page), 1, 10)), "tuning")
        return played.groupby("arm").liked.mean()

    def _play(
        self, groups: Sequence[list[Arm]], folds: Sequence[list[str]], page: int, label: str
    ) -> pd.DataFrame:
        """A task for each group of arms and fold. Arms are numbered through all the groups."""
        tasks, firsts, first = [], [], 0
        for arms in groups:
            for fold in folds:
                tasks.append(
                    Rounds(self.data, self.protocol, fold, page, arms, self.experiment.backend)
                )
                firsts.append(first)
            first += len(arms)
        frames = self.experiment.runner.map(tasks, f"{self.data.name}, {label}")
        for frame, first in zip(frames, firsts, strict=True):
            frame["arm"] += first
        return pd.concat(frames, ignore_index=True)

    def _labels(self, arms: Sequence[Arm]) -> pd.DataFrame:
        rows = [(self.data.name, arm.algorithm, arm.pool, arm.start) for arm in arms]
        return pd.DataFrame(rows, columns=["dataset", "algorithm", "pool", "start"])

    def _shuffled(self, users: Iterable[str]) -> list[str]:
        return sorted(users, key=lambda user: (derive(self.experiment.seed, user, "folds"), user))


def against_hybrid(scores: pd.DataFrame) -> pd.DataFrame:
    """Each algorithm's share liked, and its paired difference from hybrid with a verdict.

    The tests in one data set and pool of one table are adjusted together.
    """
    rows = []
    for (dataset, start, pool), part in scores.groupby(["dataset", "start", "pool"], sort=False):
        shares = part.pivot_table("liked", "user", "algorithm", sort=False)
        means = shares.mean().sort_values(ascending=False, kind="stable")
        best_peer = next((name for name in means.index if name in PEERS), None)
        for name, liked in means.items():
            row = {"dataset": dataset, "algorithm": name, "pool": pool, "start": start}
            row |= {"liked": liked, **paired(shares[name] - shares["hybrid"])._asdict()}
            if pool == "fans":
                tags = shares.index.str.rpartition(" #").get_level_values(0)
                row["least"] = shares[name].groupby(tags).mean().min()
            row["best_peer"] = name == best_peer
            row["variant"] = name.startswith(("with ", "without "))
            rows.append(row)
    table = pd.DataFrame(rows)
    table["least"] = table.get("least", np.nan)
    others = table[table.algorithm != "hybrid"]
    families = others.groupby(["dataset", "start", "pool", "variant"]).ngroup()
    table = table.join(judged(others, families)[["p_holm", "verdict"]])
    return table.fillna({"verdict": "reference"})


def mean_by(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """The mean share liked for each "round" or each "user", and its standard error."""
    keys = ["dataset", "algorithm", "pool", "start", column]
    return scores.groupby(keys, sort=False, as_index=False).liked.agg(liked="mean", sem="sem")
