"""Choosing a baseline's settings inside its training data."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from atrbm.data import Dataset
from atrbm.keys import lottery
from atrbm.model import Model, Query, likes

USERS = 200


class Validation:
    """Holds out the latest 30% of the ratings of the (at most 200) users with most ratings."""

    def __init__(self, model: Model):
        data = model.data
        ratings, times = data.ratings.rating.to_numpy(), data.ratings.timestamp.to_numpy()
        counts = np.bincount(data.user_codes)
        ends = counts.cumsum()
        keep = np.ones(len(ratings), bool)
        self.queries, self.truths = [], []
        for user in np.argsort(-counts, kind="stable")[:USERS]:
            rows = np.arange(ends[user] - counts[user], ends[user])
            tickets = lottery(user.item(), data.item_hashes[data.item_codes[rows]])
            order = np.lexsort([tickets, times[rows]])
            cut = len(rows) - int(0.3 * len(rows))
            early, late = rows[order[:cut]], rows[order[cut:]][np.argsort(tickets[order[cut:]])]
            keep[late] = False
            history = (data.item_codes[early], ratings[early], times[early])
            self.queries.append(Query(*history, data.item_codes[late], user=data.users[user]))
            self.truths.append(likes(ratings[late], data, model.settings))
        self.train: Dataset = data.select(keep)

    def quality(self, model: Model) -> float:
        """Liked items in the users' top lists, from a model that was fitted on `train`."""
        answers = zip(model.rank(self.queries), self.truths, strict=True)
        return sum(liked[ranking.top(model.settings.top_n)].sum() for ranking, liked in answers)


def tune(model: Model, attribute: str, values: Sequence[Any]) -> Any:
    """The value of the model's attribute that does best on validation data."""
    validation = Validation(model)

    def quality(value: Any) -> float:
        trial = copy(model)
        setattr(trial, attribute, value)
        return validation.quality(trial.fit(validation.train))

    return max(values, key=quality)
