"""Which algorithms and users stand behind each of the paper's tables and figures."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from atrbm.experiments.experiment import Experiment, Rows, gather
from atrbm.experiments.statistics import can_differ
from atrbm.experiments.study import Study
from atrbm.experiments.summary import by_run, printed, summarise
from atrbm.models.interface import Model, own_settings
from atrbm.models.registry import as_model, labelled, registered_name
from atrbm.settings import Settings

TABLE2 = ["Random", "Popularity", "BPRMF", "ConvMF", "ATRank", "RBMEDA", "RBM", "AtRBM"]
TABLE3 = ["IEDA", "RBMIGA", "RBMEDA", "RBMIEDA", "AtRBMIEDA"]
RANDOM_PANEL = "random:10"
REFITTED = "AtRBM refitted"  # the surrogate alone, in the search protocol
PAPERS_USERS = {"ranking": "heaviest:10", "search": "heaviest:1"}


class PaperTable(NamedTuple):
    """One of the paper's tables, as measured."""

    rows: pd.DataFrame
    scores: pd.DataFrame  # of every single list
    printed: pd.DataFrame  # no rows if only the user's own data was run
    users: dict[str, str]  # data set → who was evaluated
    not_run: dict[str, list[str]]  # data set → which rows were not run, and why
    can_star: bool  # whether there are enough runs for the test behind the stars
    notes: list[str]


class Curves(NamedTuple):
    """One of the paper's figures: a row for each algorithm, generation and run."""

    runs: pd.DataFrame
    caption: str


class Paper:
    """The paper's tables and figures for a study. Each is computed when it is first asked for."""

    def __init__(self, study: Study):
        self.study = study

    def rankers(self, default: Sequence[str] = TABLE2) -> Rows:
        """Table II's rows: those asked for, less the pure searches, and the user's own models."""
        asked = [as_model(one) for one in self.study.algorithms or default]
        pure_searches = set(TABLE3) - set(TABLE2)
        rankers = [model for model in asked if registered_name(model) not in pure_searches]
        return labelled(rankers + self.study.models)

    def searches(self) -> Rows:
        """Table III's rows: the searches asked for, and the user's own models."""
        asked = [as_model(one) for one in self.study.algorithms or TABLE3]
        searches = [model for model in asked if registered_name(model) in (*TABLE3, None)]
        return labelled(searches + self.study.models, searching=True)

    def users(self, experiment: Experiment, kind: str) -> str:
        """The paper's handful of users in this protocol; on own data, as many as take minutes."""
        if self.study.users:
            return self.study.users
        return PAPERS_USERS[kind] if experiment.data.source else experiment.affordable(kind)

    def printed(self, number: int) -> pd.DataFrame:
        """A printed table. A user's own data is never set beside it, whatever its folder's name."""
        own = [data.name for data in self.study.datasets if data.source is None]
        table = printed(number)
        if len(own) == len(self.study.datasets):
            return table[:0]
        return table[~table.dataset.isin(own)]

    @cached_property
    def table2(self) -> PaperTable:
        """The ranking protocol, on the paper's ten users."""
        return self._table(2, *self._ranking, self._choices("ranking"))

    @cached_property
    def table2_random_users(self) -> PaperTable:
        """The ranking protocol, on ten users drawn at random."""
        table = self._table(2, *self._ranking, [RANDOM_PANEL] * len(self.study.experiments))
        return table._replace(printed=table.printed[table.printed.dataset.isin(table.users)])

    @cached_property
    def table3(self) -> PaperTable:
        """The search protocol, on the paper's one user."""
        rows, runs = (
            self.searches(),
            zip(self.study.experiments, self._choices("search"), strict=True),
        )
        scores = [experiment.scores("search", rows, users) for experiment, users in runs]
        return self._table(3, rows, scores, self._choices("search"))

    @cached_property
    def figure2(self) -> Curves:
        """AtRBM on the history alone, AtRBM refitted on every rating so far, and AtRBMIEDA."""
        experiment = self._prefer("kindle")[0]
        users = self.users(experiment, "search")
        once = experiment.scores("history", ["AtRBM"], users)
        generations = range(1, experiment.settings.generations + 1)
        moving = experiment.scores("search", {REFITTED: "AtRBM", "AtRBMIEDA": "AtRBMIEDA"}, users)
        scores = gather([*(once.assign(generation=g) for g in generations), moving])
        return _curves(experiment, users, scores)

    @cached_property
    def figure3(self) -> Curves:
        """Table III's searches by generation, on the first data set."""
        experiment = self._prefer("kindle")[0]
        users = self.users(experiment, "search")
        return _curves(experiment, users, experiment.scores("search", self.searches(), users))

    @cached_property
    def figure4(self) -> Curves | None:
        """Figure 3 on the second data set or, with only one, on as many users as take minutes.

        None if that would be Figure 3 again.
        """
        first = self._prefer("kindle")[0]
        experiment = next((e for e in self._prefer("cds") if e is not first), first)
        users = self.users(experiment, "search")
        if experiment is first:
            chosen, users = first.users(users), first.affordable("search")
            if self.study.users or chosen == first.users(users):
                return None
        return _curves(experiment, users, experiment.scores("search", self.searches(), users))

    @cached_property
    def _ranking(self) -> tuple[Rows, list[pd.DataFrame]]:
        """Both panels are held out together, so that a shared model is trained once for both."""
        rows, runs = (
            self.rankers(),
            zip(self.study.experiments, self._choices("ranking"), strict=True),
        )
        return rows, [e.scores("ranking", rows, users, RANDOM_PANEL) for e, users in runs]

    def _choices(self, kind: str) -> list[str]:
        return [self.users(experiment, kind) for experiment in self.study.experiments]

    def _prefer(self, source: str) -> list[Experiment]:
        return sorted(self.study.experiments, key=lambda e: e.data.source != source)

    def _table(
        self, number: int, rows: Rows, parts: list[pd.DataFrame], choices: list[str]
    ) -> PaperTable:
        study, notes, users, not_run = self.study, list(self.study.notes), {}, {}
        scores = gather([part[part.panel == c] for part, c in zip(parts, choices, strict=True)])
        for experiment, choice in zip(study.experiments, choices, strict=True):
            name = experiment.data.name
            users[name], not_run[name] = experiment.describe(choice), experiment.not_run(rows)
            own = experiment.notes(rows, scores)
            if not study.users and choice.startswith("random:") and choice != RANDOM_PANEL:
                everyone = experiment.describe("all")
                own.append(f"The users are as many as take minutes; '--users all' runs {everyone}.")
            notes.append(f"{name}: {' '.join(own)}")
        means = summarise(scores)
        stars_from = means.algorithm.map(lambda label: _stars_from(rows[label], study.settings))
        means["stars_from"] = stars_from.where(means.RMSE.notna(), "none")
        can_star = can_differ(study.n_runs)
        return PaperTable(means, scores, self.printed(number), users, not_run, can_star, notes)


def _stars_from(model: Model, settings: Settings) -> str:
    """How a row's scores become stars: "own", "none", "line" or "raw"."""
    if model.stars != "line":
        return model.stars
    return own_settings(model).get("baseline_stars", settings.baseline_stars)


def _curves(experiment: Experiment, users: str, scores: pd.DataFrame) -> Curves:
    caption = f"{experiment.data.name}, {experiment.describe(users)}"
    if scores.empty:
        cause = "no search was asked for" if experiment.data.tag_names else "the items have no tags"
        caption = f"{experiment.data.name}: not run, because {cause}"
    return Curves(by_run(scores, "generation"), caption)
