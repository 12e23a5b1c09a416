"""From scores of single lists to the rows of the paper's tables."""

from typing import Any

import pandas as pd

from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.statistics import Effect, differs, judged, paired
from atrbm.files import shipped

PRIMARY = "precision"  # the same hits as HR, but every user weighs the same
PAPER_METRICS = ["RMSE", "HR", "MAP"]
COLUMNS = [
    *("dataset", "algorithm", *PAPER_METRICS),
    *(f"{metric}_{part}" for part in ("sd", "star") for metric in PAPER_METRICS),
    *("seconds", "seconds_sd", "precision", "nDCG", "AUC", "users", "runs", "best"),
    *(f"{metric}_users" for metric in PAPER_METRICS),
]


def printed(table: int) -> pd.DataFrame:
    """The paper's Table II or III; `starred` names the columns that carry its star."""
    return pd.read_csv(shipped("data") / f"printed_table{table}.csv").fillna({"starred": ""})


def by_run(scores: pd.DataFrame, *also: str) -> pd.DataFrame:
    """Each run's mean over users (and generations), and its seconds with shared training."""
    runs = scores.groupby(["dataset", "algorithm", *also, "run"], sort=False)
    seconds = runs.seconds.sum() + runs.fit_seconds.max()
    return runs[METRICS].mean().assign(seconds=seconds).reset_index()


def by_user(scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Users × algorithms: the mean over runs and generations."""
    return scores.groupby(["user", "algorithm"])[metric].mean().unstack()


def merit(values: Any, metric: str) -> Any:
    """Values of a metric, turned so that higher is better."""
    return -values if metric == "RMSE" else values


def advantage(table: pd.DataFrame, subject: str, rival: str, metric: str) -> Effect:
    """By how much the subject is better than the rival, in a table of `by_user`."""
    return paired(merit(table[subject] - table[rival], metric))


def against(scores: pd.DataFrame, reference: str, metric: str) -> pd.DataFrame:
    """Each other algorithm's advantage over the reference, paired by user, with its verdict."""
    table = by_user(scores, metric)
    others = [name for name in scores.algorithm.unique() if name != reference]
    rows = [(name, metric, *advantage(table, name, reference, metric)) for name in others]
    effects = pd.DataFrame(rows, columns=["algorithm", "metric", *Effect._fields])
    return judged(effects.dropna(subset="effect"))


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of a paper's table, from the `scores` that `Experiment.scores` returns.

    For each data set and algorithm: each metric's mean over the runs, its `_sd`, its `_star` if it
    differs from the column's best, and how many `_users` have it; `best` names the columns won.
    """
    tables = [_summary(part) for _, part in scores.groupby("dataset", sort=False)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def _summary(scores: pd.DataFrame) -> pd.DataFrame:
    runs = by_run(scores).groupby("algorithm", sort=False)
    table = runs[[*METRICS, "seconds"]].mean()
    table = table.join(runs[[*PAPER_METRICS, "seconds"]].std().add_suffix("_sd"))
    won: dict[str, list[str]] = {name: [] for name in table.index}
    for metric in PAPER_METRICS:
        merits = merit(table[metric].dropna(), metric)
        table[f"{metric}_users"] = by_user(scores, metric).count()
        table[f"{metric}_star"] = False
        for name in merits.index:
            own, best = (runs.get_group(one)[metric] for one in (name, merits.idxmax()))
            table.loc[name, f"{metric}_star"] = differs(own, best)
            if merits[name] == merits.max():
                won[name].append(metric)
    table["best"] = [" ".join(metrics) for metrics in won.values()]
    table = table.assign(dataset=scores.dataset.iloc[0], users=scores.user.nunique())
    return table.assign(runs=runs.size()).reset_index()[COLUMNS]
