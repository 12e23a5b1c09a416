"""The claims tried again, wherever the first trial may have been unfair to the paper."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import pandas as pd

from atrbm.data import Dataset, load
from atrbm.errors import AtrbmError
from atrbm.experiments.experiment import Experiment, Rows, gather
from atrbm.experiments.paper import REFITTED, TABLE2, TABLE3
from atrbm.experiments.statistics import ENOUGH_FOR_A_BOUND
from atrbm.experiments.summary import PRIMARY
from atrbm.method.preference import Preference
from atrbm.studies.claims import verdicts
from atrbm.studies.claims.evidence import Claims

RUNS = 2  # users are the unit, so further seeds would only narrow the intervals a little
MANY_RATINGS = 240  # the search space then has twice the population's 60 items
MOST_TAGS = 500
PACES = {"printed": "Table I", "gentle": "Gentle pace"}


class Retrials:
    """Verdicts under other conditions. Each condition's tests are adjusted among themselves."""

    def __init__(self, claims: Claims):
        self.claims, self.study = claims, claims.study
        self.pace = self.study.settings.pace
        (self.other_pace,) = set(PACES) - {self.pace}
        self.rankers = _only(claims.rankers, TABLE2)
        self.searches = _only(claims.searches, [*TABLE3, REFITTED])

    @cached_property
    def users_tags(self) -> Dataset | None:
        """ml-latest-small with the tags that its users wrote; None if it is not to be had."""
        if "ml-latest-small" not in [data.source for data in self.study.datasets]:
            return None
        try:
            return load("ml-latest-small", tags="tags.csv").with_commonest_tags(MOST_TAGS)
        except AtrbmError:
            return None

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each condition, claim and data set, beginning with the first trial."""
        found = [self.claims.verdicts.assign(condition=PACES[self.pace])]
        for condition, evidence, whole_catalogue in self._conditions():
            shown = ["dataset", "algorithm", "user", "run", "generation", PRIMARY]
            evidence = {name: scores[shown] for name, scores in evidence.items()}
            pairs = verdicts.comparisons(evidence, whole_catalogue)
            found.append(verdicts.verdicts(pairs).assign(condition=condition))
        return pd.concat(found, ignore_index=True).drop(columns="printed")

    @cached_property
    def notes(self) -> list[str]:
        """What each condition is."""
        runs = min(RUNS, self.study.n_runs)
        heavy = self._heavy_users.groupby("dataset", sort=False).user.nunique()
        counts = "; ".join(f"{count} on {name}" for name, count in heavy.items())
        notes = [
            f"Heavy users have at least {MANY_RATINGS} ratings, so that most of their search space "
            f"is not screened: {counts or 'none'}. A data set with under {ENOUGH_FOR_A_BOUND} is "
            "not run.",
            f"On the whole catalogue an unrated item is a miss, and the margin is "
            f"{verdicts.RELATIVE_MARGIN:.0%} of the rival's precision.",
        ]
        if self.users_tags is not None:
            notes.append(
                f"Users' tags: the {MOST_TAGS} commonest of MovieLens's genres and of the tags "
                "that its users wrote. Some were written after the split, which may favour the "
                "models that read tags."
            )
        return [*notes, f"What is run anew has {runs} seeds. A dash: not run.", *self.study.notes]

    def _conditions(self) -> Iterator[tuple[str, dict[str, pd.DataFrame], Collection[str]]]:
        """Each condition's name and evidence, and the data sets with a relative margin."""
        claims, relative = self.claims, self.claims.whole_catalogue
        experiments = [experiment.varied(RUNS) for experiment in self.study.experiments]

        ranking = self._at_other_pace(experiments, "ranking", self.rankers, claims.ranking)
        search = self._at_other_pace(experiments, "search", self.searches, claims.search)
        evidence = {"ranking": ranking, "search": search, "progress": search}
        yield PACES[self.other_pace], evidence, relative

        yield "Heavy users", {"search": self._heavy_users}, relative

        wider = [
            one.varied(pool="catalogue") for one in experiments if one.data.name not in relative
        ]
        search = gather([one.scores("search", self.searches, claims.users) for one in wider])
        yield "Whole catalogue", {"search": search}, [one.data.name for one in wider]

        if self.users_tags is not None:
            tagged = replace(experiments[0], source=self.users_tags)
            ranking = tagged.scores("ranking", self.rankers, claims.users)
            yield "Users' tags", {"ranking": ranking}, relative
            ranking = self._at_other_pace([tagged], "ranking", self.rankers, ranking)
            yield f"Users' tags, {PACES[self.other_pace].lower()}", {"ranking": ranking}, relative

    def _at_other_pace(
        self, experiments: list[Experiment], protocol: str, rows: Rows, scores: pd.DataFrame
    ) -> pd.DataFrame:
        """The `scores`, with the rows that train RBMs run again."""
        again = {
            label: model.updated({"pace": self.other_pace})
            for label, model in rows.items()
            if isinstance(model, Preference)
        }
        new = [one.scores(protocol, again, self.claims.users) for one in experiments]
        return gather([scores[~scores.algorithm.isin(again)], *new])

    @cached_property
    def _heavy_users(self) -> pd.DataFrame:
        search, parts = self.claims.search, []
        for experiment in self.study.experiments:
            heavy = experiment.counts.index[experiment.counts >= MANY_RATINGS]
            part = search[(search.dataset == experiment.data.name) & search.user.isin(heavy)]
            if part.user.nunique() >= ENOUGH_FOR_A_BOUND:
                parts.append(part)
        return gather(parts)


def _only(rows: Rows, labels: Collection[str]) -> Rows:
    return {label: model for label, model in rows.items() if label in labels}
