"""How far the findings depend on our readings, on the choice of users, and on the data."""

from collections import defaultdict
from dataclasses import fields
from itertools import product
from typing import Any, Literal, get_args, get_origin

import numpy as np
import pandas as pd

from atrbm.data import simulate
from atrbm.experiments.experiment import gather
from atrbm.experiments.statistics import Effect, paired
from atrbm.experiments.study import Study
from atrbm.experiments.summary import PAPER_METRICS, PRIMARY, advantage, by_user
from atrbm.settings import Settings

MOST_USERS, RUNS = 100, 2
QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
ROWS = {
    "ranking": ["Random", "Popularity", "RBMEDA", "RBM", "AtRBM"],
    "search": ["AtRBM", "RBMIEDA", "AtRBMIEDA"],
}
EFFECTS = {  # name → protocol, subject, rival, metric
    "AtRBM − Random": ("ranking", "AtRBM", "Random", PRIMARY),
    "AtRBM − RBMEDA": ("ranking", "AtRBM", "RBMEDA", "MAP"),
    "Popularity − AtRBM": ("ranking", "AtRBM", "Popularity", "RMSE"),
    "AtRBM − RBM": ("ranking", "AtRBM", "RBM", PRIMARY),
    "AtRBMIEDA − RBMIEDA": ("search", "AtRBMIEDA", "RBMIEDA", PRIMARY),
    "AtRBMIEDA − AtRBM refitted": ("search", "AtRBMIEDA", "AtRBM", PRIMARY),
}


def alternatives(settings: Settings) -> dict[str, dict[str, Any]]:
    """Each other value of each reading that these rows use, one at a time."""
    choices = {f.name: get_args(f.type) for f in fields(Settings) if get_origin(f.type) is Literal}
    del choices["atrank"], choices["engine"]  # neither changes these rows
    del choices["dtype"]  # no reading of the paper
    del choices["pace"]  # `retrials` runs it on all users
    choices["hidden_ratio"] = (0.8, 1.0, 1.2)
    return {
        f"{name} = {value}": {name: value}
        for name, values in choices.items()
        for value in values
        if value != getattr(settings, name)
    }


def readings(study: Study) -> pd.DataFrame:
    """The main effects under each reading, on a seeded sample of users."""
    sample = study.affordable("search", MOST_USERS)
    variants: list[tuple] = [("default", {}, sample), ("ten heaviest users", {}, "heaviest:10")]
    variants += [(name, changes, sample) for name, changes in alternatives(study.settings).items()]
    rows = []
    for experiment in (e for e in study.experiments if e.data.tag_names):
        tasks, keys = [], []  # all in one list, so that the workers never wait
        for (reading, changes, users), (kind, names) in product(variants, ROWS.items()):
            more = experiment.varied(RUNS, **changes).tasks(kind, names, study.users or users)
            tasks += more
            keys += [(reading, kind)] * len(more)
        scores = defaultdict(list)
        for key, (_, result) in zip(keys, experiment.run(tasks, "readings"), strict=True):
            scores[key].append(result)
        for reading, _, _ in variants:
            for name, (kind, subject, rival, metric) in EFFECTS.items():
                table = by_user(gather(scores[reading, kind]), metric)
                effect = advantage(table, subject, rival, metric)
                rows.append((experiment.data.name, reading, name, metric, *effect))
    return pd.DataFrame(
        rows, columns=["dataset", "reading", "comparison", "metric", *Effect._fields]
    )


def ten_user_draws(scores: pd.DataFrame, draws: int = 2000, seed: int = 0) -> pd.DataFrame:
    """What Table II would say for many samples of ten users: the quantiles of each number."""
    rng, rows = np.random.default_rng(seed), []
    for dataset, part in scores.groupby("dataset", sort=False):
        samples = rng.random((draws, part.user.nunique())).argsort(axis=1)[:, :10]
        for metric in PAPER_METRICS:
            table = by_user(part, metric).reindex(sorted(part.user.unique()))
            for name in part.algorithm.unique():
                if table[name].notna().any():
                    means = pd.DataFrame(table[name].to_numpy()[samples]).mean(axis=1)
                    rows.append((dataset, name, metric, *means.quantile(QUANTILES)))
    quantiles = ["low", "q1", "median", "q3", "high"]
    return pd.DataFrame(rows, columns=["dataset", "algorithm", "metric", *quantiles])


def by_tag_share(study: Study) -> pd.DataFrame:
    """Precision on simulated users, as tags explain more and more of their opinions."""
    rows = []
    for share in (0.0, 0.2, 0.4, 0.6, 0.8, 1.0):
        experiment = study.experiment(simulate(tag_share=share)).varied(RUNS)
        names = ["Random", "Biases", "TagRidge", "RBM", "AtRBM"]
        table = by_user(experiment.scores("ranking", names, "all"), PRIMARY)
        rows += [(share, name, *paired(table[name])[:3]) for name in names]
    return pd.DataFrame(rows, columns=["tag_share", "algorithm", PRIMARY, "low", "high"])
