"""`atrbm.compare`: any models on the same users, each paired against the first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from atrbm.data import Dataset, load
from atrbm.errors import AtrbmError
from atrbm.experiments import remarks
from atrbm.experiments.evaluation import METRICS, Evaluation
from atrbm.experiments.experiment import Experiment, gather
from atrbm.experiments.record import record_of
from atrbm.experiments.runner import Runner
from atrbm.experiments.summary import PRIMARY, against, by_run
from atrbm.models.registry import labelled
from atrbm.models.text import pairs
from atrbm.parameters import checked
from atrbm.report.comparison import Comparison
from atrbm.settings import Settings, as_settings


def compare(
    data: Dataset | str | Path,
    models: Any,
    protocol: Literal["ranking", "search"] = "ranking",
    users: str = "all",
    n_runs: int = 10,
    seed: int = 0,
    *,
    settings: Settings | dict[str, Any] | str | None = None,
    backend: str = "numpy",
    jobs: int | None = None,
    store: str | Path | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Run models on the same users, splits and seeds, and test each against the first.

    Parameters:
        data: a `Dataset`, or a name or a folder for `load`.
        models: a list of names, `FILE.py:Class(name=value)` texts, classes, instances and `tuned`
            models; or a dict of them under labels of your own.
        protocol: "ranking" (the default) is Table II's, and "search" is Table III's.
        users: "all" (the default) of the eligible users, "heaviest:N" or "random:N".
        n_runs: 10. A user's runs are averaged before users are paired.
        seed: 0.
        settings: a `Settings`, or changes to the paper's. A model's own settings go before them.
        backend: "numpy" (the default) or "cupy".
        jobs: processes; by default one a core. A class from this process runs in this process.
        store: a folder in which to keep the built-in models' results; by default none are kept.
        scheduler: the address of a Dask scheduler; by default none.

    Returns a `Comparison`, whose `table` has a row for each model and whose `save` writes it.
    """
    checked("protocol", protocol, Literal["ranking", "search"])
    data = load(data) if isinstance(data, str | Path) else data
    settings = as_settings(pairs(settings) if isinstance(settings, str) else settings)
    experiment = Experiment(data, settings, seed, n_runs, backend, Runner(store, scheduler, jobs))
    rows = labelled(models, searching=protocol == "search")
    if not rows:
        raise AtrbmError("compare needs models; the others are tested against the first")
    if reasons := experiment.not_run(rows):
        raise AtrbmError(" ".join(reasons))

    tasks = experiment.tasks(protocol, rows, users, keep_lists=True)
    results = experiment.run(tasks, protocol)
    scores = gather([frame for _, frame in results]).drop(columns="panel")
    lists = _lists(scores)
    scores = scores.drop(columns="items")
    training = tasks[0][1].protocol.training_data(experiment.data, experiment.users(users))

    means = by_run(scores).groupby("algorithm", sort=False)[[*METRICS, "seconds"]].mean()
    effects = against(scores, next(iter(rows)), PRIMARY).set_index("algorithm")
    table = means.join(_reach(lists, training)).join(effects.drop(columns=["metric", "users"]))
    table = table.fillna({"verdict": "reference"}).assign(users=scores.user.nunique())
    table.insert(0, PRIMARY, table.pop(PRIMARY))
    table["notes"] = pd.Series(remarks.by_model(scores, data.name)).map("; ".join)

    record = record_of([experiment], rows, users, experiment.notes(rows, scores))
    record |= {
        "protocol": protocol,
        "pool": experiment.settings.pool,
        "evaluated": experiment.describe(users),
        "top_n": experiment.settings.top_n,
    }
    return Comparison(table.reset_index(), scores, lists, _tuning(results), record)


def _lists(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each item of each list."""
    lengths = scores["items"].map(len).to_numpy()
    owners = scores[["algorithm", "user", "run", "generation"]]
    lists = owners.iloc[np.repeat(np.arange(len(scores)), lengths)].reset_index(drop=True)
    firsts = np.repeat(lengths.cumsum() - lengths, lengths)
    lists["rank"] = np.arange(len(lists)) - firsts + 1
    lists["item_id"] = np.concatenate(scores["items"].tolist())
    return lists


def _reach(lists: pd.DataFrame, training: Dataset) -> pd.DataFrame:
    """Coverage: the share of all items that a run shows. Fame: a shown item's training ratings."""
    counts = training.item_counts
    shown = lists.assign(fame=counts[training.items.index.get_indexer(lists.item_id)])
    distinct = shown.groupby(["algorithm", "run"]).item_id.nunique().groupby("algorithm").mean()
    fame = shown.groupby("algorithm").fame.mean()
    return pd.DataFrame({"coverage": distinct / training.rankable.sum(), "fame": fame})


def _tuning(results: Sequence[tuple[Evaluation, pd.DataFrame]]) -> pd.DataFrame:
    """Each setting's mean validation score, and the share of the fits that chose it."""
    rows = [
        {"algorithm": frame.algorithm.iloc[0], "number": number, **trial}
        for _, frame in results
        for number, trial in enumerate(frame.attrs.get("trials", ()))
    ]
    trials = pd.DataFrame(rows, columns=["algorithm", "number", "setting", "score", "chosen"])
    means = trials.groupby(["algorithm", "number", "setting"], sort=False).mean()
    return means.reset_index().drop(columns="number")
