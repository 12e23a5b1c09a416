"""Lays out the fused kernel's input and workspace, and calls it on the CPU or the GPU."""

import importlib.util
import math
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from atrbm.rbm import backend as backends
from atrbm.rbm import counter
from atrbm.rbm.backend import Array
from atrbm.rbm.fast import NARROW_ON_CPU
from atrbm.rbm.kernels import RBM
from atrbm.rbm.training import Training, check_input

MOST_BLOCKS = 2048


def train_fused(
    Xs: Sequence[Array], seeds: np.ndarray, plan: Training, dtype: str, xp: ModuleType, gpu: bool
) -> RBM:
    """One call of the kernel. Returns the parameters, with the models as their first axis."""
    n, m = Xs[0].shape[1], plan.hidden
    rows = [X.shape[0] for X in Xs]
    row_starts, units, values = _sparse_rows(Xs, dtype, xp)
    check_input(values, is_binary=not plan.gaussian)
    batch = max(1, min(plan.batch_size, max(rows)))
    teams = min(len(Xs), MOST_BLOCKS) if gpu else 1
    momenta = [plan.momentum_in(epoch) for epoch in range(plan.epochs + 1)]

    def padded(count: int, height: int, length: int) -> Array:
        """Whole tiles of aligned rows. An odd number of vectors spreads rows over the cache."""
        size = np.dtype(dtype).itemsize
        lanes = 128 // size
        vectors = math.ceil(length / lanes)
        shape = (count, 8 * math.ceil(height / 8), vectors * lanes + (vectors % 8 == 0) * lanes)
        flat = xp.zeros(math.prod(shape) + lanes, dtype)
        skip = 0 if gpu else -flat.ctypes.data % 128 // size
        return flat[skip : skip + math.prod(shape)].reshape(shape)

    out = padded(len(Xs), n + 1, m + 1)
    # With both layers sampled, the wide step could skip no tag, and would be the slower one.
    all_sampled = plan.sample_hidden and not plan.gaussian
    kernel = _fused(gpu).train_narrow
    spare: Any = 0
    if gpu:
        kernel = kernel[teams, (32, 4)]
    elif max(n, m) > NARROW_ON_CPU and not all_sampled:
        kernel = _fused(gpu).train_wide
        lag, chosen = np.zeros((n + 1, 2)), np.zeros(8, np.intp)
        spare = (*padded(3, max(batch, 10), m + 1), *padded(1, batch, batch), lag, chosen)
    kernel(
        out,
        n,
        m,
        xp.asarray(seeds),
        xp.asarray(np.cumsum([0, *rows])),
        row_starts,
        units,
        values,
        xp.asarray(counter.INITIAL_WEIGHTS, dtype),
        xp.asarray(momenta, dtype),
        batch,
        float(plan.rate),
        bool(plan.gaussian),
        bool(plan.sample_hidden),
        padded(teams, n + 1, m + 1),
        padded(teams, batch, m + 1),
        padded(teams, m + 1, batch),
        padded(teams, n + 1, batch),
        xp.zeros((teams, max(rows) + 1), "int64"),
        xp.zeros((teams, batch, 2), "int64"),
        xp.zeros((teams, batch * (n + 1) + 1), "int32"),
        xp.ones(batch * (n + 1), dtype),
        spare,
    )
    return RBM(out[:, :n, :m], out[:, :n, m], out[:, n, :m])


def _sparse_rows(Xs: Sequence[Array], dtype: str, xp: ModuleType) -> tuple[Array, Array, Array]:
    """All rows in CSR form, each ending in the unit that is always on."""
    home = backends.namespace(Xs[0])
    X = home.concatenate([X.toarray() if hasattr(X, "toarray") else X for X in Xs])
    X = xp.asarray(X if home is xp else backends.to_host(X))
    n = X.shape[1]
    on = xp.ones((len(X), n + 1), bool)
    on[:, :n] = X != 0
    where = xp.flatnonzero(on)
    row = where // (n + 1)
    units = (where - row * (n + 1)).astype("int32")
    ends = xp.flatnonzero(units == n)
    values = X.take(xp.minimum(where - row, X.size - 1)).astype(dtype)
    values[ends] = 1
    return xp.concatenate([xp.zeros(1, "int64"), ends + 1]), units, values


@cache
def _fused(gpu: bool) -> ModuleType:
    if not gpu:
        return importlib.import_module("atrbm.rbm.fast.fused")
    from numba_cuda_mlir import cuda

    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # a few users make a small grid, and that is fine
    source = Path(__file__).with_name("fused.py")
    spec: Any = importlib.util.spec_from_file_location("atrbm.rbm.fast.fused_cuda", source)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
