"""Section II-C: sample individuals, and screen the search space for the items most like them."""

from typing import Any

import numpy as np


def sample(probabilities: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` individuals; each has tag j with chance `probabilities[..., j]`."""
    return (rng.random((size, probabilities.shape[-1])) < probabilities).astype(float)


def pearson(individuals: np.ndarray, items: Any) -> np.ndarray:
    """The correlation of each 0/1 individual with each 0/1 item; 0 if either is constant.

    It is computed from counts, which are exact, so ties are the same on every processor.
    """
    n = individuals.shape[1]
    a, b = individuals.sum(axis=1)[:, None], items.sum(axis=1)
    r = np.ascontiguousarray((n * individuals - a) @ items.T)  # n² × the covariance
    r *= 1 / np.sqrt(np.maximum(a * (n - a), 1))
    r *= 1 / np.sqrt(np.maximum(b * (n - b), 1))
    return r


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
