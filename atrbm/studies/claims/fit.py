"""Are the RBMs well trained? Their fit to liked items that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.experiments.runner import Task
from atrbm.experiments.statistics import paired
from atrbm.experiments.study import Study
from atrbm.method.algorithm import AtRBM
from atrbm.models.splits import Protocol
from atrbm.rbm import kernels
from atrbm.studies.claims.retrials import MOST_TAGS, PACES

USERS, MOST_ROWS = "random:60", 15
INDEPENDENT = "No RBM"
PRIOR_ROWS = 5  # a tag's frequency is drawn towards the mean of all, as by so many items


def early_and_late(X: np.ndarray) -> list[np.ndarray]:
    """A user's training likes, cut again: 70% to fit and the rest to validate."""
    return np.split(X, [len(X) * 7 // 10])


def independent_log_likelihood(X: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """For each `unseen` row: its log-likelihood if tags were independent, and as common as in X."""
    density = (X.sum() + 1) / (X.size + 2)
    p = (X.sum(axis=0) + PRIOR_ROWS * density) / (len(X) + PRIOR_ROWS)
    return unseen @ np.log(p) + (1 - unseen) @ np.log(1 - p)


@dataclass(frozen=True)
class Validation(Task):
    """Both RBMs of each of `users` at one pace, and what counting tags would give."""

    data: Dataset
    protocol: Protocol
    users: list[str]
    pace: str

    def run(self) -> pd.DataFrame:
        """A row for each user and model: the first RBM's `likelihood`, the second's `error`."""
        model = AtRBM(settings=self.protocol.settings, pace=self.pace).fit(self.data)
        rows = []
        for user in self.users:
            query = next(self.protocol.cases(self.data, user, [0])).query(0)
            early, late = early_and_late(model.dominant_group(query))
            if not len(early):
                continue
            taste, late = model.for_user(early, query.key).fit(early), late[:MOST_ROWS]
            v = taste.attend(late)
            h = kernels.hidden_probabilities(taste.second, v)
            for name, likelihoods, rebuilt in [
                (PACES[self.pace], kernels.pseudo_log_likelihood(taste.first, late),
                 kernels.visible_means(taste.second, h)),
                (INDEPENDENT, independent_log_likelihood(early, late),
                 taste.attend(early).mean(axis=0)),
            ]:  # fmt: skip
                error = ((rebuilt - v) ** 2).sum(axis=1).mean()
                rows.append((user, name, likelihoods.mean(), error))
        return pd.DataFrame(rows, columns=["user", "model", "likelihood", "error"])


def validation_fit(study: Study, datasets: Sequence[Dataset]) -> pd.DataFrame:
    """For each data set and model: the mean fit, and its gain in likelihood over Table I."""
    rows = []
    for data in (data for data in datasets if data.tag_names):
        experiment = study.experiment(data.with_commonest_tags(MOST_TAGS))
        protocol = Protocol("ranking", experiment.settings, study.seed)
        users = experiment.users(study.users or USERS)
        tasks = [Validation(experiment.data, protocol, users, pace) for pace in PACES]
        fits = pd.concat(study.runner.map(tasks, f"{data.name}, fit"))
        fits = fits.drop_duplicates(["user", "model"]).set_index(["model", "user"])
        for name in (*PACES.values(), INDEPENDENT) if len(fits) else ():
            own, tags = fits.loc[name], len(experiment.data.tag_names)
            gain = paired(own.likelihood - fits.loc[PACES["printed"]].likelihood)
            rows.append((data.name, tags, name, *own.mean(), *gain[:3], gain.users))
    measures = ["likelihood", "error", "effect", "low", "high", "users"]
    return pd.DataFrame(rows, columns=["dataset", "tags", "model", *measures])
