"""The runs behind the verdicts: both protocols, on every eligible user if that takes minutes."""

from functools import cached_property

import pandas as pd

from atrbm.data import simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import gather
from atrbm.experiments.paper import REFITTED, TABLE2, Paper
from atrbm.experiments.statistics import Effect
from atrbm.experiments.study import Study
from atrbm.experiments.summary import against
from atrbm.models.registry import as_model, registered_name
from atrbm.studies.claims import verdicts
from atrbm.studies.claims.as_printed import printed_gain

SIMPLE = ["Biases", "TagCosine", "TagRidge", "EASE"]
NEURAL_RUNS = 5
CHANGING, STUCK = "simulated, changing taste", "never refitted"


class Claims:
    """The evidence and the verdicts for a study. Each is computed when it is first asked for."""

    def __init__(self, study: Study):
        self.study, self.paper = study, Paper(study)
        self.users = study.affordable("search")
        self.rankers = self.paper.rankers(TABLE2 + SIMPLE)
        self.searches = dict(self.paper.searches())
        if "AtRBMIEDA" in self.searches:
            self.searches[REFITTED] = as_model("AtRBM")
        self.whole_catalogue = [
            one.data.name for one in study.experiments if one.settings.pool == "catalogue"
        ]

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Table II's protocol, with the simple baselines that the paper lacks."""
        rankers = self.rankers.items()
        slow = {label: one for label, one in rankers if registered_name(one) in verdicts.NEURAL}
        quick = {label: one for label, one in rankers if label not in slow}
        parts = []
        for experiment in self.study.experiments:
            parts.append(experiment.scores("ranking", quick, self.users))
            parts.append(experiment.varied(NEURAL_RUNS).scores("ranking", slow, self.users))
        return gather(parts)

    @cached_property
    def search(self) -> pd.DataFrame:
        """Table III's protocol, with AtRBM refitted on the same ratings."""
        experiments = self.study.experiments
        return gather([one.scores("search", self.searches, self.users) for one in experiments])

    @cached_property
    def change(self) -> pd.DataFrame:
        """Simulated users who join another taste group when their history ends."""
        if "AtRBMIEDA" not in self.searches:
            return gather([])
        experiment = self.study.experiment(simulate(change_at=0.2)).varied(pool="held_out")
        rows = {"AtRBMIEDA": "AtRBMIEDA", REFITTED: "AtRBM", STUCK: "AtRBMIEDA(refit='never')"}
        return experiment.scores("search", rows, "all").assign(dataset=CHANGING)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Every pair behind a claim, on every metric."""
        evidence = {"ranking": self.ranking, "search": self.search, "change": self.change}
        evidence |= {"time": self.ranking, "progress": self.search}
        return verdicts.comparisons(evidence, self.whole_catalogue)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each claim and data set, with the gain in HR that the paper prints."""
        rows = verdicts.verdicts(self.comparisons)
        sources = {data.name: data.source for data in self.study.datasets}
        printed = [printed_gain(sources.get(row.dataset), row) for row in rows.itertuples()]
        return rows.assign(printed=printed)

    @cached_property
    def against_atrbm(self) -> pd.DataFrame:
        """Every other ranker, a user's own too, against AtRBM, as `atrbm.compare` would give it."""
        parts = [
            against(scores, "AtRBM", metric).assign(dataset=dataset)
            for dataset, scores in self.ranking.groupby("dataset", sort=False)
            for metric in METRICS
            if "AtRBM" in set(scores.algorithm)
        ]
        columns = ["dataset", "algorithm", "metric", *Effect._fields, "p_holm", "verdict"]
        return pd.concat(parts)[columns] if parts else pd.DataFrame(columns=columns)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the verdicts must know."""
        notes = list(self.study.notes)
        for experiment in self.study.experiments:
            own = experiment.notes(self.rankers, self.search) + experiment.not_run(self.rankers)
            if self.users != "all":
                own.append(f"Evaluated: {experiment.describe(self.users)}.")
            if experiment.data.source == "cds-20core":
                own.append("Its printed gains are those on the whole of CDs_and_Vinyl.")
            notes.append(f"{experiment.data.name}: {' '.join(own)}")
        return notes
