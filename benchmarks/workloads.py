"""The inputs, the clock and the measure of fit that the `fit_many` benchmarks share."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

import atrbm
from atrbm.rbm import RBM, kernels


def narrow() -> list[np.ndarray]:
    """The liked films of each MovieLens user, as genres and a column for "none"."""
    data = atrbm.load("ml-latest-small")
    tags = np.column_stack([data.tag_matrix.toarray(), ~data.tagged]).astype("f4")
    liked = data.ratings.rating.to_numpy() >= data.liked
    users = data.user_codes[liked]
    return np.split(tags[data.item_codes[liked]], np.flatnonzero(np.diff(users)) + 1)


def generated(models: int, tags: int, rows: tuple[int, int], density: float) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    sizes = rng.integers(*rows, models, endpoint=True)
    return [(rng.random((size, tags)) < density).astype("f4") for size in sizes]


def wide(models: int = 24) -> list[np.ndarray]:
    return generated(models, 400, (50, 600), 0.02)


def with_tastes(models: int = 24) -> list[np.ndarray]:
    """As large and as sparse as `wide`, which is noise; here each user favours some tags."""
    rng = np.random.default_rng(0)
    tastes = 8 * rng.dirichlet(np.full(400, 0.3), models)
    return [(rng.random((rng.integers(50, 600), 400)) < taste).astype("f4") for taste in tastes]


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The least wall time, after one untimed call that compiles and starts workers."""
    times = []
    for _ in range(repeats + 1):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times[1:])


def pseudo_likelihood(rbms: list[RBM], Xs: list[np.ndarray]) -> float:
    """Σ_i log P(x_i | the other tags), exactly, averaged over up to 20 rows of each X."""
    totals = [kernels.pseudo_log_likelihood(rbm, X[:20]) for rbm, X in zip(rbms, Xs, strict=True)]
    return float(np.concatenate(totals).mean())
