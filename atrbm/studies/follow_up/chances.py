"""The data on which each of the paper's ideas has its best chance."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np
import pandas as pd

from atrbm.data import Dataset, simulate
from atrbm.errors import AtrbmError
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.statistics import Effect, log_ratio
from atrbm.experiments.study import Study
from atrbm.models.registry import make_model
from atrbm.models.splits import Protocol
from atrbm.search.session import Search

MOST_TAGS = 200  # so that a rung takes seconds


def obstacle(study: Study) -> str | None:
    """Why the notebook cannot run on any of the study's data sets, if it cannot."""
    reasons = [make_model("CrowdRBM").obstacle(data) for data in study.datasets]
    return reasons[0] if all(reasons) else None


def experiments(study: Study) -> list[Experiment]:
    """One for each data set that has tags and dislikes."""
    if reason := obstacle(study):
        raise AtrbmError(f"notebook 10 cannot run, because {reason}")
    usable = [data for data in study.datasets if not make_model("CrowdRBM").obstacle(data)]
    return [study.experiment(data.with_commonest_tags(MOST_TAGS)) for data in usable]


def with_new_items(experiment: Experiment, users: str) -> Dataset:
    """The data, with a new copy of the item for each held-out rating of these `users`.

    A copy has the title and the tags of its item, and no rating that a model could train on.
    """
    data, protocol = experiment.data, Protocol("ranking", experiment.settings, experiment.seed)
    ratings, is_new = data.ratings.copy(), np.zeros(len(data.ratings), bool)
    places = np.zeros(len(ratings))
    for user in experiment.users(users):
        rows = protocol.timeline(data, user)
        places[rows] = np.arange(len(rows))  # as times, so that the split stays what it was
        is_new[rows[protocol.cuts(len(rows)).held_out :]] = True
    copies = data.items.iloc[data.item_codes[is_new]]
    copies = copies.set_axis(
        pd.Index([f"new copy {n}" for n in range(len(copies))], name="item_id")
    )
    ratings.loc[is_new, "item_id"] = copies.index
    ratings = ratings[["user_id", "item_id", "rating"]].assign(timestamp=1e9 + places)
    items = pd.concat([data.items, copies])
    return Dataset.from_frames(
        ratings, items, data.name, data.scale, liked=data.liked, kind="stars"
    )


def with_noise_tags(data: Dataset, count: int = 80, share: float = 0.1) -> Dataset:
    """The data with `count` more tags, each on a random `share` of the items."""
    has = np.random.default_rng(0).random((len(data.items), count)) < share
    tags = [
        (*own, *(f"noise{tag}" for tag in np.flatnonzero(row)))
        for own, row in zip(data.items.tags, has, strict=True)
    ]
    return Dataset.from_frames(data.ratings, data.items.assign(tags=tags), data.name, data.scale)


def changing_taste() -> Dataset:
    """Simulated users who join another taste group when their history ends."""
    return simulate(change_at=0.2)


def taste_in_tags() -> Dataset:
    """Simulated users whose opinions lie mostly in the tags."""
    return simulate(tag_share=0.8)


def speed_of_screening(items: int, models: Sequence[str] = ("AtRBM", "AtRBMIEDA")) -> Effect:
    """log₁₀ of how many times as fast the second model gives a page, among simulated `items`."""
    data = simulate(users=8, items=items, tags=60)
    seconds = np.zeros((len(models), len(data.users)))
    for row, name in enumerate(models):
        model = make_model(name).fit(data)
        for column, user in enumerate(data.users):
            search, start = Search(model, user=user), perf_counter()
            search.ask(10)
            seconds[row, column] = perf_counter() - start
    return log_ratio(seconds[0] / seconds[1])
