"""Section II-C: sample individuals, and screen the search space for the items most like them."""

from typing import Any

import numpy as np

from atrbm.rbm.fast.products import times


def sample(probabilities: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` individuals; each has tag j with chance `probabilities[..., j]`."""
    dtype: Any = np.result_type(probabilities, np.float32)
    return (rng.random((size, probabilities.shape[-1]), dtype) < probabilities).astype(dtype)


def pearson(individuals: np.ndarray, items: Any) -> np.ndarray:
    """The correlation of each individual with each item (dense or sparse); 0 if one is constant.

    It is computed from sums. Those of zeros and ones are exact, so ties are the same everywhere.
    """
    individuals = np.asarray(individuals, float)
    n = individuals.shape[1]
    centred = n * individuals - individuals.sum(axis=1, keepdims=True)
    correlations = times(items, centred.T.copy()).T.copy()  # so far, n² × the covariance
    correlations *= 1 / _spread(individuals)[:, None]
    correlations *= 1 / _spread(items)
    return correlations


def _spread(rows: Any) -> np.ndarray:
    """n × the standard deviation of each row of n tags; 1 for a constant row."""
    ones = np.ones(rows.shape[1])
    variances = rows.shape[1] * ((rows * rows) @ ones) - (rows @ ones) ** 2
    return np.sqrt(np.where(variances > 1e-9, variances, 1))


def screen(correlations: np.ndarray, column: np.ndarray) -> np.ndarray:
    """The feasible set S: each individual in turn takes its most correlated candidate still free.

    Candidate c is column `column[c]` of `correlations`. Returns positions among the candidates.
    """
    if len(column) <= len(correlations):
        return np.arange(len(column))
    taken = np.zeros(len(column))
    for row in correlations:
        taken[(row.take(column) + taken).argmax()] = -np.inf
    return np.flatnonzero(taken)
