"""Sparse descriptions of items, and the per-user Bayesian ridge that `hybrid` fits on them."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from atrbm.data import Dataset


class Features:
    """Named blocks of columns, each items × anything, side by side."""

    def __init__(self, **blocks: sparse.csr_array):
        self.matrix = sparse.hstack(list(blocks.values()), format="csr")
        self._transposed = self.matrix.T.tocsr()
        widths = [block.shape[1] for block in blocks.values()]
        ends = np.cumsum(widths)
        self.columns = {
            name: slice(end - width, end)
            for name, width, end in zip(blocks, widths, ends, strict=True)
        }

    def prior(self, variances: Mapping[str, float]) -> np.ndarray:
        """The prior variance of each column's weight; 0 for the blocks that are not named."""
        prior = np.zeros(self.matrix.shape[1])
        for name, columns in self.columns.items():
            prior[columns] = variances.get(name, 0)
        return prior

    def times(self, weights: np.ndarray) -> np.ndarray:
        """`matrix @ weights`. One person touches few columns of a large catalogue."""
        used = np.flatnonzero(weights != 0)
        if 4 * len(used) > len(weights):
            return self.matrix @ weights
        return self._transposed[used].T @ weights[used]

    def predict(self, weights: np.ndarray, items: np.ndarray) -> np.ndarray:
        """`matrix[items] @ weights`."""
        if 8 * len(items) < self.matrix.shape[0]:
            return self.matrix[items] @ weights
        return self.times(weights)[items]


def posterior(
    rows: sparse.csr_array, targets: np.ndarray, prior: np.ndarray, noise: np.ndarray | float
) -> np.ndarray:
    """The mean of w given targets = rows @ w + ε, with w ~ N(0, prior) and ε ~ N(0, noise).

    Conjugate gradients on the observations × observations system, which is never built.
    """
    weights = np.zeros(len(prior))
    if len(targets):
        if rows.nnz < len(prior):  # solve for the columns in use alone
            used, columns = np.unique(rows.indices, return_inverse=True)
            rows = sparse.csr_array((rows.data, columns, rows.indptr), (len(targets), len(used)))
        else:
            used = np.arange(len(prior))
        variances, transposed = prior[used], rows.T
        kernel = LinearOperator(
            (len(targets),) * 2,
            lambda v: rows @ (variances * (transposed @ v)) + noise * v,
            dtype=float,
        )
        weights[used] = variances * (transposed @ cg(kernel, targets, rtol=1e-4)[0])
    return weights


def tags(data: Dataset) -> sparse.csr_array:
    """Items × tags, each row of length 1."""
    counts = np.maximum(data.tag_matrix.sum(axis=1), 1)
    return sparse.diags_array(counts**-0.5) @ data.tag_matrix


def years(data: Dataset) -> sparse.csr_array:
    """Items × overlapping periods, from titles that end in "(1995)". Old periods are longer."""
    year = data.years
    dated = np.flatnonzero(~np.isnan(year))
    age = 4 * np.log1p((year[dated].max(initial=0) - year[dated]) / 10)
    periods = np.round(age).astype(int)[:, None] + np.arange(3)
    values = np.exp(-((age[:, None] + 1 - periods) ** 2)) / 1.12
    shape = (len(year), periods.max(initial=-1) + 1)
    return sparse.csr_array(
        (values.ravel(), (dated.repeat(3).astype("i4"), periods.ravel().astype("i4"))), shape
    )


def by_item(data: Dataset, columns: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    """Items × `columns`, from a column and a value for each rating."""
    shape = (len(data.items), columns.max(initial=-1) + 1)
    return sparse.csr_array((values, (data.item_codes.astype("i4"), columns.astype("i4"))), shape)


def normalised(block: sparse.csr_array, counts: np.ndarray) -> sparse.csr_array:
    """Scaled so that the item of an average rating has a row of length 1."""
    power = block.power(2).sum(axis=1) @ counts
    return block * np.sqrt(counts.sum() / power) if power > 0 else block
