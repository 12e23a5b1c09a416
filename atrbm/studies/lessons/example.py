"""The one user whom notebooks 01–04 follow."""

import numpy as np
import pandas as pd

from atrbm.data import load
from atrbm.experiments.study import Study
from atrbm.method.rows import AtRBMIEDA
from atrbm.models.splits import Protocol, generations


class Example:
    """The user with most ratings in the first data set that has tags, split as in Table II."""

    def __init__(self, study: Study):
        tagged = [experiment for experiment in study.experiments if experiment.data.tag_names]
        experiment = tagged[0] if tagged else study.experiment(load("simulated"))
        self.caveat = "" if tagged else " (your items have no tags, which this lesson needs)"
        self.settings, self.seed = experiment.settings, study.seed
        (self.user,) = experiment.users("heaviest:1")
        theirs = (experiment.data.ratings.user_id == self.user).to_numpy()
        self.data = experiment.data.with_tags_of(experiment.data.item_codes[theirs])
        self.tags = pd.Index(self.data.tag_names, name="tag")
        self.model = AtRBMIEDA(settings=self.settings, backend=study.backend).fit(self.data)

        case = next(Protocol("ranking", self.settings, self.seed).cases(self.data, self.user, [0]))
        rated = ~np.isnan(case.ratings)
        if self.data.kind == "clicks":  # beside the clicked items stand some others, rated 0
            rated[np.flatnonzero(~rated)[:1000]] = True
        self.X = self.model.dominant_group(case.query(0))  # Eq. 4
        self.candidates = self.model.catalogue.rows(
            case.known.candidates[rated]
        )  # the held-out items
        self.stars, self.liked = np.nan_to_num(case.ratings[rated]), case.liked[rated]

    def by_tag(self, **columns: np.ndarray) -> pd.DataFrame:
        """Values for each tag, on the 20 tags that are most common in D."""
        common = np.argsort(-self.X.sum(axis=0), kind="stable")[:20]
        return pd.DataFrame(columns, self.tags).iloc[common]

    def generations(self) -> pd.DataFrame:
        """Run Algorithm 1 as in Table III: tags × generations, each tag's share of S."""
        case = next(Protocol("search", self.settings, self.seed).cases(self.data, self.user, [0]))
        feasible = [rankings[0].memory.feasible for rankings in generations(self.model, [case])]
        shares = {
            str(g): self.model.catalogue.rows(S).mean(axis=0) for g, S in enumerate(feasible, 1)
        }
        return self.by_tag(**shares).rename_axis(columns="generation")

    def __str__(self) -> str:
        return f"{self.data.name}, user {self.user}{self.caveat}"
