"""How long an experiment will take, estimated from its data and settings alone.

The unit is a second of one core of the machine in docs/performance.md. The estimates are meant to
tell minutes from hours.
"""

from collections.abc import Iterable

import numpy as np

from atrbm.data import Dataset
from atrbm.method.algorithm import AtRBM
from atrbm.models.interface import Model
from atrbm.models.registry import registered_name
from atrbm.models.splits import Protocol
from atrbm.models.tuning import Tuned

A_LIST, A_CANDIDATE = 1e-4, 5e-7  # to make a list and score it, and for each item that it is from
A_PRODUCT = 1.4e-11  # one weight times one number, in float32
ROWS_A_STEP = 12  # a step passes over the weights, which takes as long as so many rows
LIKED_SHARE = 0.7
ATRANK_SLOWER = 15  # it passes each candidate through its network
A_RATING = {"ConvMF": 6e-5, "ATRank": 9e-5}  # in a shared fit
ANY_RATING = 3e-6


def of_cases(
    models: Iterable[Model], protocol: Protocol, data: Dataset, counts: np.ndarray
) -> np.ndarray:
    """One run of the `models` on each of some users, who have `counts` ratings."""
    steps = protocol.settings.generations if protocol.kind == "search" else 1
    known = 0.7 if protocol.kind == "ranking" else 0.35  # of the ratings, on average over the steps
    candidates = counts / 2 + (data.rankable.sum() if protocol.settings.pool == "catalogue" else 0)
    seconds = np.zeros(len(counts))
    for model in models:
        model = model.candidates[0] if isinstance(model, Tuned) else model
        slower = ATRANK_SLOWER if registered_name(model) == "ATRank" else 1
        seconds += slower * steps * (A_LIST + A_CANDIDATE * candidates)
        if isinstance(model, AtRBM):
            model = model.for_run(protocol.settings, 0, "numpy")
            fits = np.minimum(steps, 1 + 0.3 * counts)  # only a new rating starts a refit
            ranked = np.minimum(candidates, 120) if model.searching else candidates
            products = fits * _training(model, LIKED_SHARE * known * counts) + steps * 8 * ranked
            seconds += products * _product(model, len(data.tag_names))
    return seconds


def of_fit(model: Model, protocol: Protocol, data: Dataset) -> float:
    """What the `model` learns from all users, with its tuning."""
    if isinstance(model, Tuned):
        counts = np.sort(np.bincount(data.user_codes))[-200:] * 0.7
        trials = of_cases(model.candidates, protocol, data, counts).sum()
        return trials + sum(of_fit(one, protocol, data) for one in model.candidates)
    if model.learns_from == "nothing":
        return 0.0
    return len(data.ratings) * A_RATING.get(registered_name(model) or "", ANY_RATING)


def _training(model: AtRBM, rows: np.ndarray) -> np.ndarray:
    """Products with the weights in one fit: three a row for a Gaussian RBM, one for a binary."""
    settings = model.settings
    passes = settings.epochs * (3 if settings.pace == "gentle" else 1)
    return passes * (rows + ROWS_A_STEP) * (4 if model.attention else 3)


def _product(model: AtRBM, tags: int) -> float:
    """One row times the weights. A narrow RBM is as slow as one with a few more tags."""
    is_double = model.settings.dtype_for(tags) == "float64"
    weights = (tags + 20) * (tags * model.settings.hidden_ratio + 20)
    return weights * A_PRODUCT * (2 if is_double else 1)
