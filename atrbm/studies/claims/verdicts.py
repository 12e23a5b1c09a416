"""The paper's claims as paired comparisons, and the rule that gives each its verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.paper import REFITTED, TABLE3
from atrbm.experiments.statistics import (
    ALPHA,
    CLAIM_WORDS,
    Effect,
    holm,
    judged,
    log_ratio,
    p_below_zero,
)
from atrbm.experiments.summary import PRIMARY, advantage, by_run, by_user

TIME = "log10 time ratio"
NEURAL = ["ConvMF", "ATRank"]
EARLY, LATE = "first 3 generations", "last 3 generations"
MARGIN = 0.01  # of precision: one more liked item in ten lists of ten
RELATIVE_MARGIN = 0.05  # of the rival's precision, where the whole catalogue is ranked
NEGLIGIBLE = "holds, negligible"
WORST_FIRST = ["does not hold", "undecided", NEGLIGIBLE, "holds"]


class Claim(NamedTuple):
    """What the paper says, and the comparisons that would show it."""

    text: str
    evidence: str  # "ranking", "search", "change"; or the first's "time", the second's "progress"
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


def comparisons(
    evidence: Mapping[str, pd.DataFrame], whole_catalogue: Collection[str] = ()
) -> pd.DataFrame:
    """Every pair behind the claims for which there is `evidence`, on every metric.

    `evidence` holds scores under the names that the claims use. `whole_catalogue` names the data
    sets that get the relative margin.

    Holm's adjustment runs over all claims and data sets: once for precision with the times, once
    for each other metric, and once for the one-sided tests against the margin.
    """
    rows = []
    for claim in CLAIMS:
        for dataset, metric, table, users in _tables(claim.evidence, evidence):
            for rival in claim.rivals:
                if claim.subject in table and rival in table:
                    pair = (claim.subject, rival, metric)
                    measured = _measure(table, *pair, users, dataset in whole_catalogue)
                    rows.append((claim.text, dataset, *pair, *measured))
    labels = ["claim", "dataset", "subject", "rival", "metric"]
    pairs = pd.DataFrame(rows, columns=[*labels, *Effect._fields, "relative", "margin", "p_small"])
    pairs = pairs.dropna(subset="effect").reset_index(drop=True)
    pairs = judged(pairs, families=pairs.metric.replace(TIME, PRIMARY))

    tested = pairs.p_small.dropna()
    pairs["p_small_holm"] = pd.Series(holm(tested), tested.index)
    is_small, verdict = pairs.p_small_holm < ALPHA, pairs.verdict.replace(CLAIM_WORDS)
    verdict[is_small & (verdict == "undecided")] = "does not hold"
    verdict[is_small & (verdict == "holds")] = NEGLIGIBLE
    return pairs.assign(verdict=verdict)


def verdicts(pairs: pd.DataFrame) -> pd.DataFrame:
    """From `comparisons`, a row for each claim and data set: its least favourable pair."""
    rivals = {claim.text: len(claim.rivals) for claim in CLAIMS}
    deciding = pairs[pairs.metric.isin([PRIMARY, TIME])]
    rows = []
    for (claim, _), group in deciding.groupby(["claim", "dataset"], sort=False):
        row = min(
            group.to_dict("records"), key=lambda r: (WORST_FIRST.index(r["verdict"]), r["effect"])
        )
        if row["verdict"].startswith("holds") and len(group) < rivals[claim]:  # one was not run
            row["verdict"] = "undecided"
        rows.append(row)
    first = ["claim", "dataset", "verdict", "effect", "low", "high", "users", "metric"]
    return pd.DataFrame(rows, columns=[*first, *pairs.columns.drop(first)])


def _measure(
    table: pd.DataFrame, subject: str, rival: str, metric: str, users: int, is_relative: bool
) -> tuple:
    """An `Effect`; then its share of the rival's score, the margin, and the one-sided p-value."""
    if metric == TIME:  # shared training belongs to no one user, so the rows are runs
        effect = log_ratio((table[rival] / table[subject]).dropna())._replace(users=users)
        return *effect, np.nan, np.nan, np.nan
    effect, theirs = advantage(table, subject, rival, metric), table[rival]
    relative = effect.effect / theirs.mean() if theirs.mean() > 0 else np.nan
    if metric != PRIMARY:
        return *effect, relative, np.nan, np.nan
    margins = RELATIVE_MARGIN * theirs if is_relative else MARGIN
    return *effect, relative, np.mean(margins), p_below_zero(table[subject] - theirs - margins)


def _tables(
    name: str, evidence: Mapping[str, pd.DataFrame]
) -> Iterator[tuple[str, str, pd.DataFrame, int]]:
    """For each data set and metric: users (for times, runs) × the things compared."""
    if name not in evidence:
        return
    scores = evidence[name]
    if name in ("progress", "change"):
        own = scores[scores.algorithm == "AtRBMIEDA"]
        early, late = own[own.generation <= 3], own[own.generation > own.generation.max() - 3]
        scores = pd.concat([early.assign(algorithm=EARLY), late.assign(algorithm=LATE)])
    for dataset, part in scores.groupby("dataset", sort=False):
        users = part.user.nunique()
        if name == "time":
            times = by_run(part).pivot(index="run", columns="algorithm", values="seconds")
            yield dataset, TIME, times, users
        else:
            for metric in part.columns.intersection(METRICS):
                yield dataset, metric, by_user(part, metric), users
