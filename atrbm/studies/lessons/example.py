"""The one user whom notebooks 01–05 follow."""

import numpy as np
import pandas as pd

from atrbm.data import load
from atrbm.experiments.study import Study
from atrbm.keys import lottery
from atrbm.method.algorithm import AtRBM
from atrbm.models.splits import Case, Protocol

MOST_TAGS = 200  # so that every cell of a lesson takes seconds
MOST_UNRATED = 1000  # beside the user's own items, where the whole catalogue is ranked


class Example:
    """The user with most ratings in the first data set that has tags.

    Attributes:
        experiment: that data set, with all of its users.
        data: this user's ratings alone, and their items.
        tags: `data.items` × tags, dense.
        settings: the study's, as far as they fit the data.
        ranking, search: the user's `Case` in the protocol of Table II, and of Table III.
        query: what a model is told in Table II's protocol.
        history, held_out: the titles, tags and ratings of its items, and of its candidates.
        model: `atrbm.AtRBM`, ready for this data.
        taste: its copy for this user, trained as in Table II's first run.
    """

    def __init__(self, study: Study):
        tagged = [data for data in study.datasets if data.tag_names]
        source = tagged[0] if tagged else load("simulated")
        self.caveat = "" if tagged else " (your items have no tags, which this lesson needs)"
        if len(source.tag_names) > MOST_TAGS:
            self.caveat = f", the {MOST_TAGS} commonest tags"
        self.experiment = study.experiment(source.with_commonest_tags(MOST_TAGS))
        everyone, self.settings = self.experiment.data, self.experiment.settings
        (self.user,) = self.experiment.users("heaviest:1")

        theirs = (everyone.ratings.user_id == self.user).to_numpy()
        items = np.bincount(everyone.item_codes[theirs], minlength=len(everyone.items)) > 0
        if self.settings.pool == "catalogue":
            shuffled = lottery(study.seed, everyone.item_hashes).argsort()
            items[shuffled[everyone.rankable[shuffled]][:MOST_UNRATED]] = True
        self.data = everyone.select(theirs, items)
        self.tags = self.data.tag_matrix.toarray()

        self.ranking, self.search = self._case("ranking", study), self._case("search", study)
        self.query = self.ranking.query(0)
        self.history = self.listed(self.query.items, self.query.ratings)
        self.held_out = self.listed(self.query.candidates, self.ranking.ratings)
        self.held_out["liked"] = self.ranking.liked
        self.model = AtRBM(settings=self.settings).fit(self.data)
        (self.taste,) = self.model.trained([self.query])

    def threshold(self, ratings: np.ndarray | pd.Series) -> float:
        """δ: the least of these `ratings` that counts as liked or, if none does, the highest."""
        stars = np.asarray(ratings)
        return stars[self.model.likes(stars)].min(initial=stars.max(initial=-np.inf))

    def by_tag(self, **columns: np.ndarray) -> pd.DataFrame:
        """Values for each tag, on the 20 tags that are most common in D."""
        common = np.argsort(-self.taste.X.sum(axis=0), kind="stable")[:20]
        return pd.DataFrame(columns, pd.Index(self.data.tag_names, name="tag")).iloc[common]

    def listed(self, items: np.ndarray, ratings: np.ndarray) -> pd.DataFrame:
        """The titles and tags of `items`, which are rows of `data.items`, with their `ratings`."""
        rows = self.data.items.iloc[items]
        titles = rows.title.where(rows.title != "", rows.index)
        return pd.DataFrame({"title": titles, "tags": rows.tags, "rating": ratings})

    def __str__(self) -> str:
        return f"{self.data.name}, user {self.user}{self.caveat}"

    def _case(self, protocol: str, study: Study) -> Case:
        return next(Protocol(protocol, self.settings, study.seed).cases(self.data, self.user, [0]))
