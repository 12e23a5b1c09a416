"""Which algorithms and users stand behind each of the paper's tables and figures."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from atrbm.data.dataset import MAX_TAGS
from atrbm.experiments.experiment import Experiment, gather
from atrbm.experiments.study import Study
from atrbm.experiments.summary import by_run, printed, summarise
from atrbm.registry import display_name, model_class

TABLE2 = ["Random", "Popularity", "BPRMF", "ConvMF", "ATRank", "RBMEDA", "RBM", "AtRBM"]
TABLE3 = ["IEDA", "RBMIGA", "RBMEDA", "RBMIEDA", "AtRBMIEDA"]
RANDOM_PANEL = "random:10"
WIDE = 500  # tags. Past this an RBM takes seconds, so the tables never default to all users.


class Result(NamedTuple):
    """One of the paper's tables, as measured."""

    rows: pd.DataFrame
    scores: pd.DataFrame  # of every single list
    printed: pd.DataFrame  # no rows if only the user's own data was run
    users: dict[str, str]  # data set → who was evaluated
    notes: list[str]


class Curves(NamedTuple):
    """One of the paper's figures: a row for each algorithm, generation and run."""

    runs: pd.DataFrame
    caption: str


class Paper:
    def __init__(self, study: Study):
        self.study = study

    def rankers(self, default: Sequence[str] = TABLE2) -> list[str]:
        """Table II's rows: those asked for, less the pure searches, and the user's own models."""
        asked = [a for a in self.study.algorithms or default if a in TABLE2 or a not in TABLE3]
        return asked + self.study.models

    def searches(self) -> list[str]:
        return [name for name in self.study.algorithms or TABLE3 if name in TABLE3]

    def users(self, experiment: Experiment, heaviest: int) -> str:
        """The paper's handful of users; on own data, everyone."""
        data = experiment.data
        own = data.source is None and len(data.tag_names) <= WIDE
        return self.study.users or ("all" if own else f"heaviest:{heaviest}")

    def printed(self, number: int) -> pd.DataFrame:
        """A printed table. A user's own data is never set beside it, whatever its folder's name."""
        own = [data.name for data in self.study.datasets if data.source is None]
        table = printed(number)
        return table[(len(own) < len(self.study.datasets)) & ~table.dataset.isin(own)]

    @cached_property
    def table2(self) -> Result:
        return self._table(2, self._ranking_scores, self.rankers(), self._choices(10))

    def some_of_table2(self, algorithms: list[str]) -> pd.DataFrame:
        """A few rows, from the very tasks that the whole table will find in the store."""
        return self._table(2, self._both_panels(algorithms), algorithms, self._choices(10)).rows

    @cached_property
    def table2_random_users(self) -> Result:
        choices = [RANDOM_PANEL] * len(self.study.experiments)
        table = self._table(2, self._ranking_scores, self.rankers(), choices)
        return table._replace(printed=table.printed[table.printed.dataset.isin(table.users)])

    @cached_property
    def table3(self) -> Result:
        runs = zip(self.study.experiments, self._choices(1), strict=True)
        scores = [experiment.scores("search", self.searches(), users) for experiment, users in runs]
        return self._table(3, scores, self.searches(), self._choices(1))

    @cached_property
    def figure2(self) -> Curves:
        """AtRBM on the history alone, AtRBM refitted on every rating so far, and AtRBMIEDA."""
        experiment = self._prefer("kindle")[0]
        users = self.users(experiment, 1)
        once = experiment.scores("history", ["AtRBM"], users)
        generations = range(1, experiment.settings.generations + 1)
        moving = experiment.scores("search", ["AtRBM", "AtRBMIEDA"], users)
        moving["algorithm"] = moving.algorithm.replace("AtRBM", "AtRBM refitted")
        scores = gather([*(once.assign(generation=g) for g in generations), moving])
        return _curves(experiment, users, scores)

    @cached_property
    def figure3(self) -> Curves:
        experiment = self._prefer("kindle")[0]
        users = self.users(experiment, 1)
        return _curves(experiment, users, experiment.scores("search", self.searches(), users))

    @cached_property
    def figure4(self) -> Curves:
        """Figure 3 on the second data set or, with only one, on all of its eligible users."""
        first = self._prefer("kindle")[0]
        experiment = next((e for e in self._prefer("cds") if e is not first), first)
        users = self.users(experiment, 1)
        if experiment is first and not self.study.users and len(first.data.tag_names) <= WIDE:
            users = "all" if len(first.users()) <= 1000 else "random:1000"
        return _curves(experiment, users, experiment.scores("search", self.searches(), users))

    @cached_property
    def _ranking_scores(self) -> list[pd.DataFrame]:
        return self._both_panels(self.rankers())

    def _both_panels(self, algorithms: list[str]) -> list[pd.DataFrame]:
        """They are held out together, so that a shared model is trained once for both."""
        runs = zip(self.study.experiments, self._choices(10), strict=True)
        return [e.scores("ranking", algorithms, users, RANDOM_PANEL) for e, users in runs]

    def _choices(self, heaviest: int) -> list[str]:
        return [self.users(experiment, heaviest) for experiment in self.study.experiments]

    def _prefer(self, source: str) -> list[Experiment]:
        return sorted(self.study.experiments, key=lambda e: e.data.source != source)

    def _table(
        self, number: int, parts: list[pd.DataFrame], algorithms: list[str], choices: list[str]
    ) -> Result:
        study, notes, users = self.study, list(self.study.notes), {}
        for experiment, choice in zip(study.experiments, choices, strict=True):
            data = experiment.data
            users[data.name] = experiment.describe(choice)
            own = experiment.notes(algorithms)
            if len(data.tag_names) == MAX_TAGS:
                own.append(
                    f"Visible units: at most {MAX_TAGS:,} tags, by frequency on the rated items."
                )
            notes.append(f"{data.name}: {' '.join(own)}")
        scores = gather([part[part.panel == c] for part, c in zip(parts, choices, strict=True)])
        line = study.settings.baseline_stars == "line"
        kinds = {display_name(name): model_class(name).stars for name in algorithms}
        rows = summarise(scores)
        rows["stars_from"] = rows.algorithm.map(kinds).replace({"line": "line" if line else "raw"})
        return Result(rows, scores, self.printed(number), users, notes)


def _curves(experiment: Experiment, users: str, scores: pd.DataFrame) -> Curves:
    caption = f"{experiment.data.name}, {experiment.describe(users)}"
    if scores.empty:
        cause = "no search was asked for" if experiment.data.tag_names else "the items have no tags"
        caption = f"{experiment.data.name}: not run, because {cause}"
    return Curves(by_run(scores, "generation"), caption)
