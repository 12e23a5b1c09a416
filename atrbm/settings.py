"""Table I, and one reading for each gap in the paper. docs/method.md gives the reasons."""

from dataclasses import dataclass
from typing import Literal

from atrbm.errors import AtrbmError
from atrbm.parameters import Count, Parametrised, Positive, Share

FLOAT32_ABOVE = 200  # tags


@dataclass(frozen=True, init=False, repr=False)
class Settings(Parametrised):
    """Every choice that changes a result, by keyword. Of several values, the first is the default.

    A `Settings` remembers which values it was given. Those of a model go before an experiment's.

    The protocol; all but `stars` and `baseline_stars` are the same for every model of a table:
        liked: "high" (4 or more of 5), "above_middle" or "user_mean".
        pool: what is ranked: the user's "held_out" items, or the "catalogue".
        ap: AP is divided by the "hits", or by the "liked" items.
        stars: the surrogate's fitness is "scaled" to stars, or passed through a fitted "line".
        baseline_stars: a ranker's scores go through a fitted "line", or are taken "raw".
        min_ratings: 50, which make a user eligible.
        top_n: 10 items in a list.
        generations: 10 in a search.
        subset_ratings: 300,000, on which the heavy baselines train if the data is large.

    The method; each of these is also a parameter of `AtRBM` and of the paper's rows:
        epochs, learning_rate, batch_size: 20, 0.1 and 32.
        momentum: (0.5, 0.9), for five epochs and after them; or one number for all.
        pace: as "printed", or "gentle": smaller steps, and three passes over D in an epoch.
        batch: "mini" or "full".
        hidden_ratio: 1.0 hidden units for each visible one.
        hidden_units: "real" or "binary".
        dtype: "by_width", which is float32 above 200 tags and else float64; or "float64".
        engine: train by the "fused" kernel, or by the readable code on "arrays".
        projection: Eq. 9 as "printed", or "tied".
        probability: Eq. 14 "scaled", or as "printed".
        energy: in Eq. 15, the "joint", "gaussian" or "free" one.
        refit: step 10 is "managed", or refits "always" or "never".
        overlap: 0.7, below which a managed search refits.
        population: 60 individuals.

    The baselines:
        atrank: "causal" or "original".
    """

    liked: Literal["high", "above_middle", "user_mean"] = "high"
    pool: Literal["held_out", "catalogue"] = "held_out"
    ap: Literal["hits", "liked"] = "hits"
    stars: Literal["scaled", "line"] = "scaled"
    baseline_stars: Literal["line", "raw"] = "line"
    min_ratings: Count = 50
    top_n: Count = 10
    generations: Count = 10
    subset_ratings: Count = 300_000

    epochs: Count = 20
    learning_rate: Positive = 0.1
    momentum: Share | tuple[Share, Share] = (0.5, 0.9)
    pace: Literal["printed", "gentle"] = "printed"
    batch: Literal["mini", "full"] = "mini"
    batch_size: Count = 32
    hidden_ratio: Positive = 1.0
    hidden_units: Literal["real", "binary"] = "real"
    dtype: Literal["by_width", "float64"] = "by_width"
    engine: Literal["fused", "arrays"] = "fused"

    projection: Literal["printed", "tied"] = "printed"
    probability: Literal["scaled", "printed"] = "scaled"
    energy: Literal["joint", "gaussian", "free"] = "joint"
    refit: Literal["managed", "always", "never"] = "managed"
    overlap: Positive = 0.7
    population: Count = 60

    atrank: Literal["causal", "original"] = "causal"

    def dtype_for(self, tags: int) -> str:
        """The numbers in which a model of so many `tags` trains and scores."""
        return "float32" if self.dtype == "by_width" and tags > FLOAT32_ABOVE else "float64"


# The settings that only an experiment has.
PROTOCOL = ("liked", "pool", "ap", "min_ratings", "top_n", "generations", "subset_ratings")
# The settings that one model of the paper may have for itself, as in "AtRBM(epochs=5)".
METHOD = (
    "epochs", "learning_rate", "momentum", "pace", "batch", "batch_size", "hidden_ratio",
    "hidden_units", "dtype", "engine", "projection", "probability", "energy", "refit", "overlap",
    "population",
)  # fmt: skip


def as_settings(settings: object) -> Settings:
    """Settings, from Settings, from a dict of changes, or from None for the defaults."""
    if settings is None:
        return Settings()
    if isinstance(settings, dict):
        return Settings().updated(settings)
    if not isinstance(settings, Settings):
        raise AtrbmError(f"settings must be an atrbm.Settings or a dict, not {settings!r:.40}")
    return settings
