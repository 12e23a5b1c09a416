"""The paper's claims as paired comparisons on every eligible user."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from atrbm.data import simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment, Rows, gather
from atrbm.experiments.paper import REFITTED, TABLE2, TABLE3, Paper
from atrbm.experiments.statistics import CLAIM_WORDS, Effect, judged, log_ratio
from atrbm.experiments.study import Study
from atrbm.experiments.summary import PRIMARY, advantage, against, by_run, by_user
from atrbm.models.registry import as_model, registered_name

TIME = "log10 time ratio"
SIMPLE = ["Biases", "TagCosine", "TagRidge", "EASE"]
NEURAL, NEURAL_RUNS = ["ConvMF", "ATRank"], 5
CHANGING, STUCK = "simulated, changing taste", "never refitted"
EARLY, LATE = "first 3 generations", "last 3 generations"


class Claim(NamedTuple):
    """What the paper says, and the comparisons that would show it."""

    text: str
    evidence: str  # a table of `Claims._tables`
    subject: str
    rivals: Sequence[str]  # the claim holds only if the subject beats them all


CLAIMS = [
    Claim(
        "1. AtRBM beats the supervised baselines, RBMEDA and Random",
        "ranking", "AtRBM", ["BPRMF", *NEURAL, "RBMEDA", "Random"],
    ),
    Claim("2a. Attention helps the ranking", "ranking", "AtRBM", ["RBM"]),
    Claim("2b. Attention helps the search", "search", "AtRBMIEDA", ["RBMIEDA"]),
    Claim("3. The search helps", "search", "AtRBMIEDA", [REFITTED]),
    Claim("4a. AtRBMIEDA is the best of the five searches", "search", "AtRBMIEDA", TABLE3[:-1]),
    Claim("4b. An EDA beats a genetic algorithm (same surrogate)", "search", "RBMIEDA", ["RBMIGA"]),
    Claim("4c. An EDA beats a genetic algorithm (paper's pair)", "search", "RBMEDA", ["RBMIGA"]),
    Claim("5a. Results improve with the generations", "progress", LATE, [EARLY]),
    Claim("5b. The search follows a taste that changes", "change", LATE, [EARLY]),
    Claim("6. AtRBM is cheaper than the neural baselines", "time", "AtRBM", NEURAL),
]  # fmt: skip


class Claims:
    """The evidence and the verdicts for a study. Each is computed when it is first asked for."""

    def __init__(self, study: Study):
        self.study, self.paper = study, Paper(study)
        self.users = study.users or "all"
        self.rankers = self.paper.rankers(TABLE2 + SIMPLE)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Table II's protocol, with the simple baselines that the paper lacks."""
        slow = {label: m for label, m in self.rankers.items() if registered_name(m) in NEURAL}
        quick = {label: model for label, model in self.rankers.items() if label not in slow}
        parts = []
        for experiment in self.study.experiments:
            parts.append(experiment.scores("ranking", quick, self.users))
            parts.append(experiment.varied(NEURAL_RUNS).scores("ranking", slow, self.users))
        return gather(parts)

    @cached_property
    def search(self) -> pd.DataFrame:
        """Table III's protocol, with AtRBM refitted on the same ratings."""
        rows = self.paper.searches()
        return gather([_searches(e, rows, self.users) for e in self.study.experiments])

    @cached_property
    def change(self) -> pd.DataFrame:
        """Simulated users who join another taste group when their history ends."""
        experiment = self.study.experiment(simulate(change_at=0.2))
        if "AtRBMIEDA" not in self.paper.searches():
            return gather([])
        rows = {"AtRBMIEDA": "AtRBMIEDA", REFITTED: "AtRBM", STUCK: "AtRBMIEDA(refit='never')"}
        return experiment.scores("search", rows, "all").assign(dataset=CHANGING)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Every pair behind a claim, on every metric. Holm's adjustment runs over all claims and
        data sets: once for PRIMARY with the times, and once for each other metric."""
        rows = [row for claim in CLAIMS for row in self._compare(claim)]
        labels = ["claim", "dataset", "subject", "rival", "metric"]
        effects = pd.DataFrame(rows, columns=[*labels, *Effect._fields]).dropna(subset="effect")
        effects = judged(effects, families=effects.metric.replace(TIME, PRIMARY))
        return effects.assign(verdict=effects.verdict.replace(CLAIM_WORDS)).reset_index(drop=True)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """A row for each claim and data set: its least favourable comparison."""
        rivals = {claim.text: len(claim.rivals) for claim in CLAIMS}
        pairs = self.comparisons[self.comparisons.metric.isin([PRIMARY, TIME])]
        standing = {"does not hold": 0, "undecided": 1, "holds": 2}
        rows = []
        for (claim, _), group in pairs.groupby(["claim", "dataset"], sort=False):
            row = min(group.to_dict("records"), key=lambda r: (standing[r["verdict"]], r["effect"]))
            if row["verdict"] == "holds" and len(group) < rivals[claim]:  # a rival was not run
                row["verdict"] = "undecided"
            rows.append(row)
        columns = ["claim", "dataset", "verdict", "effect", "low", "high", "users", "metric"]
        return pd.DataFrame(rows, columns=[*columns, "subject", "rival", "p", "p_holm"])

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
            own = experiment.notes(self.rankers) + experiment.not_run(self.rankers)
            notes.append(f"{experiment.data.name}: {' '.join(own)}")
        return notes

    def _compare(self, claim: Claim) -> Iterator[tuple]:
        for dataset, metric, table, users in self._tables(claim.evidence):
            for rival in claim.rivals:
                if claim.subject in table and rival in table:
                    if claim.evidence == "time":  # shared training belongs to no one user
                        ratios = (table[rival] / table[claim.subject]).dropna()
                        effect = log_ratio(ratios)._replace(users=users)
                    else:
                        effect = advantage(table, claim.subject, rival, metric)
                    yield (claim.text, dataset, claim.subject, rival, metric, *effect)

    def _tables(self, evidence: str) -> Iterator[tuple[str, str, pd.DataFrame, int]]:
        """For each data set and metric: users (for times, runs) × the things compared."""
        source = {"time": "ranking", "progress": "search"}.get(evidence, evidence)
        scores = getattr(self, source)
        if evidence in ("progress", "change"):
            own = scores[scores.algorithm == "AtRBMIEDA"]
            early, late = own[own.generation <= 3], own[own.generation > own.generation.max() - 3]
            scores = pd.concat([early.assign(algorithm=EARLY), late.assign(algorithm=LATE)])
        for dataset, part in scores.groupby("dataset", sort=False):
            users = part.user.nunique()
            if evidence == "time":
                times = by_run(part).pivot(index="run", columns="algorithm", values="seconds")
                yield dataset, TIME, times, users
            else:
                yield from ((dataset, metric, by_user(part, metric), users) for metric in METRICS)


def _searches(experiment: Experiment, rows: Rows, users: str) -> pd.DataFrame:
    if "AtRBMIEDA" in rows:
        rows = {**rows, REFITTED: as_model("AtRBM")}
    return experiment.scores("search", rows, users)
