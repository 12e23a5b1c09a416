"""Two array operations that scoring spends its time in, with the results of the plain ones."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from atrbm.rbm.backend import Array, namespace

MANY_WEIGHTS, MANY_NUMBERS = 20_000, 800


def times(v: Array, W: Array) -> Array:
    """v @ W. An item has few of many tags, so most of a dense product would be of zeros."""
    if W.size > MANY_WEIGHTS and type(v) is type(W) is np.ndarray and v.ndim == W.ndim == 2:
        places = np.flatnonzero(v != 0)
        if 20 * len(places) < v.size and W.flags.c_contiguous:
            rows, columns = np.divmod(places, v.shape[1])
            starts = rows.searchsorted(np.arange(len(v) + 1))
            return sparse.csr_array((v[rows, columns], columns, starts), v.shape) @ W
    return v @ W


def sigmoid(x: Array) -> Array:
    """1 ÷ (1 + e^−x). SciPy's is quicker to start, and NumPy's exp works on vectors."""
    xp = namespace(x)
    is_stack = np.ndim(x) > 2  # of models; their last bits must not depend on how many they are
    if xp is np and np.size(x) < MANY_NUMBERS and not is_stack:
        return expit(x)
    return 1 / (1 + xp.exp(-xp.maximum(x, -80)))
