"""The default CollaborativeRBM against myFM's Bayesian factorisation machine.

    pip install myfm
    python benchmarks/against_myfm.py [SAMPLE ...]

myFM knows who rated what, as features of both user and item. For each sample it takes the best of
CANDIDATES on validation ratings. Times are CPU seconds on one thread, for the last fit and its
predictions; myFM's tuning is not counted.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import myfm
import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import atrbm
from atrbm.experiments.metrics import rmse
from atrbm.experiments.statistics import paired
from atrbm.studies.ratings.experiment import rmse_shares
from atrbm.studies.ratings.fits import split

CANDIDATES = [(kind, rank) for kind in ("regression", "ordered probit") for rank in (8, 16, 32)]
SAMPLES, BURN_IN = 200, 5


def denser(data: atrbm.Dataset, items: int) -> atrbm.Dataset:
    """The ratings of the most rated items."""
    most_rated = np.argsort(-np.bincount(data.item_codes), kind="stable")[:items]
    return data.select(np.isin(data.item_codes, most_rated))


def sparser(data: atrbm.Dataset, share: float) -> atrbm.Dataset:
    """A random share of the ratings."""
    return data.select(np.random.default_rng(1).random(len(data.ratings)) < share)


def samples() -> dict[str, atrbm.Dataset]:
    found = {}
    for name in ("ml-latest-small", "cds-20core"):
        data = atrbm.load(name)
        found[name] = data
        found[f"{name}, its 400 most rated items"] = denser(data, 400)
        found[f"{name}, a random 30%"] = sparser(data, 0.3)
    return found


def factorisation_machine(
    train: pd.DataFrame, pairs: pd.DataFrame, kind: str, rank: int
) -> np.ndarray:
    both = pd.concat([train, pairs])
    users, items = pd.factorize(both.user_id)[0], pd.factorize(both.item_id)[0]
    n, shape = len(train), (users.max() + 1, items.max() + 1)
    rated = sparse.csr_matrix((np.ones(n), (users[:n], items[:n])), shape)
    blocks = []
    for side in (rated, rated.T):
        scaled = sparse.diags(side.getnnz(axis=1).clip(1) ** -0.5) @ side
        blocks.append(sparse.hstack([sparse.eye(side.shape[0]), scaled], format="csr"))

    def relations(rows: slice) -> list:
        return list(map(myfm.RelationBlock, (users[rows], items[rows]), blocks, strict=True))

    options = {
        "X_rel": relations(slice(n)),
        "group_shapes": [*shape, *shape[::-1]],
        "n_iter": SAMPLES,
        "n_kept_samples": SAMPLES - BURN_IN,
    }
    if kind == "regression":
        model = myfm.MyFMRegressor(rank).fit(None, train.rating.to_numpy(), **options)
        stars = model.predict(None, relations(slice(n, None)))
        return stars.clip(train.rating.min(), train.rating.max())
    level, levels = pd.factorize(train.rating, sort=True)
    model = myfm.MyFMOrderedProbit(rank).fit(None, level, **options)
    return model.predict_proba(None, relations(slice(n, None))) @ levels.to_numpy()


def ours(train: pd.DataFrame, pairs: pd.DataFrame) -> np.ndarray:
    return atrbm.CollaborativeRBM().fit(train).predict(pairs)


def timed(work: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def row(name: str, data: atrbm.Dataset) -> str:
    parts = split(data, seed=0)
    errors = [
        rmse(factorisation_machine(parts.inner, parts.validation, *one), parts.validation.rating)
        for one in CANDIDATES
    ]
    kind, rank = CANDIDATES[np.argmin(errors)]
    theirs, their_time = timed(partial(factorisation_machine, parts.train, parts.test, kind, rank))
    stars, our_time = timed(partial(ours, parts.train, parts.test))
    truth, users = parts.test.rating.to_numpy(), pd.factorize(parts.test.user_id)[0]
    lead = paired(rmse_shares((stars - truth) ** 2, (theirs - truth) ** 2, users))
    cells = [name, f"{len(data.ratings):,}", f"{rmse(stars, truth):.4f}"]
    cells.append(f"{rmse(theirs, truth):.4f} ({kind}, rank {rank})")
    cells.append(f"{lead.effect:+.4f} [{lead.low:+.4f}, {lead.high:+.4f}]")
    cells.append(f"{our_time:.1f} s against {their_time:.1f} s")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Sample | Ratings | CollaborativeRBM | myFM | Our lead [95%] | Time |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for name, data in samples().items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                print(row(name, data), flush=True)
