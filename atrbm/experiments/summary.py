"""From scores of single lists to the rows of the paper's tables."""

import pandas as pd

from atrbm.experiments.protocol import METRICS
from atrbm.experiments.statistics import differs
from atrbm.files import shipped

PAPER_METRICS = ["RMSE", "HR", "MAP"]
COLUMNS = [
    *("dataset", "algorithm", *PAPER_METRICS),
    *(f"{metric}_{part}" for part in ("sd", "star") for metric in PAPER_METRICS),
    *("seconds", "seconds_sd", "precision", "nDCG", "AUC", "users", "runs", "best"),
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


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean and sd over the runs; a star where a result differs from the best of its column."""
    rows = []
    for dataset, runs in by_run(scores).groupby("dataset", sort=False):
        groups = runs.groupby("algorithm", sort=False)
        means = groups[[*METRICS, "seconds"]].mean()
        table = means.join(groups[[*PAPER_METRICS, "seconds"]].std().add_suffix("_sd"))
        table["best"] = ""
        for metric in PAPER_METRICS:
            merit = means[metric].dropna() * (-1 if metric == "RMSE" else 1)
            table.loc[merit.index[merit == merit.max()], "best"] += f"{metric} "
            table[f"{metric}_star"] = [
                name in merit and differs(own, groups.get_group(merit.idxmax())[metric])
                for name, own in groups[metric]
            ]
        users = scores.user[scores.dataset == dataset].nunique()
        table = table.assign(dataset=dataset, users=users, runs=groups.size())
        rows.append(table.assign(best=table.best.str.strip()).reset_index())
    return pd.concat(rows, ignore_index=True)[COLUMNS] if rows else pd.DataFrame(columns=COLUMNS)
