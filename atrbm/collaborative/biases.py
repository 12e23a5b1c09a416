"""Visible biases started from the data: p(level k) ∝ exp(overall_k + user_k + item_k).

A user's or an item's bias is a tilt towards high or low ratings, plus a fondness for particular
levels. Both are shrunk towards zero. Tables are levels × owners.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from atrbm.rbm.kernels import softmax

ROUNDS = 4
LEVEL_SHRINKAGE = 8.0  # in ratings
BLOCK = 2**15  # ratings worked on at a time


def fit_biases(
    level: np.ndarray,
    values: np.ndarray,
    base: np.ndarray,
    owners: Sequence[np.ndarray],
    sizes: Sequence[int],
    shrinkage: float,
) -> list[np.ndarray]:
    """A table for each side, by alternating damped Newton steps on the penalised likelihood.

    `level` and each of `owners` have an entry for each rating. `values` are the standardised
    levels, and `base` the logits that stay fixed: levels × ratings, or levels × 1. A tilt is
    drawn towards zero as by `shrinkage` ratings.
    """
    tilts = [np.zeros(size, np.float32) for size in sizes]
    tables = [np.zeros((len(values), size), np.float32) for size in sizes]
    counts = [
        np.bincount(level.astype(np.intp) * size + owner, minlength=table.size).reshape(table.shape)
        for owner, size, table in zip(owners, sizes, tables, strict=True)
    ]
    for _ in range(ROUNDS):
        for owner, tilt, table, seen in zip(owners, tilts, tables, counts, strict=True):
            expected, variance = _totals(level_chances(base, tables, owners), values, owner, tilt)
            slope = values @ (seen - expected) - shrinkage * tilt
            step = (slope / (variance + shrinkage)).clip(-1, 1)
            tilt += step
            table += np.outer(values, step)

            expected, _ = _totals(level_chances(base, tables, owners), values, owner, tilt)
            slope = seen - expected - LEVEL_SHRINKAGE * (table - np.outer(values, tilt))
            table += slope / (np.maximum(seen, expected) + LEVEL_SHRINKAGE)
    return tables


def level_chances(
    base: np.ndarray, tables: Sequence[np.ndarray], owners: Sequence[np.ndarray]
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of ratings, each with its levels × ratings probabilities under the biases alone."""
    base = np.broadcast_to(base, (len(base), len(owners[0])))
    for start in range(0, base.shape[1], BLOCK):
        block = slice(start, start + BLOCK)
        own = (table.take(owner[block], 1) for table, owner in zip(tables, owners, strict=True))
        yield block, softmax(sum(own, base[:, block]), axis=0)


def _totals(
    blocks: Iterator[tuple[slice, np.ndarray]],
    values: np.ndarray,
    owner: np.ndarray,
    tilt: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each owner, the expected count of each level and the summed variance of its ratings."""
    totals = np.zeros((len(values) + 1, len(tilt)), np.float32)
    for block, chances in blocks:
        rows = [*chances, values**2 @ chances - (values @ chances) ** 2]
        for total, row in zip(totals, rows, strict=True):
            np.add.at(total, owner[block], row)
    return totals[:-1], totals[-1]
