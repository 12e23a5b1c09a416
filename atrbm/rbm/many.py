"""Many small RBMs at once: hands chunks of them to the fused kernel, on threads or on a GPU."""

import importlib.util
import math
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from atrbm.errors import AtrbmError, unknown
from atrbm.rbm import backend as backends
from atrbm.rbm import counter
from atrbm.rbm.backend import Array
from atrbm.rbm.kernels import RBM
from atrbm.rbm.training import WARM_EPOCHS, Training

CHUNK_BYTES = 2**26  # of input and parameters, in one call on a CPU
WORTH_A_THREAD = 2e6  # rows × weights


def fit_many(
    Xs: Sequence[Array],
    hidden: int | None = None,
    *,
    seed: int | Sequence[int] = 0,
    backend: str = "numpy",
    dtype: str = "float64",
    threads: int | None = None,
    **training: Any,
) -> list[RBM]:
    """Train one RBM on each matrix (rows × visible; dense or sparse; all equally wide).

    `hidden` defaults to the width, and `training` takes the other fields of `Training`. With one
    seed for each matrix, RBM i is `fit(Xs[i], …, seed[i])` whatever else is in the call; a single
    seed is combined with each matrix's position. Results are on the GPU if the input was.
    """
    xp = backends.get(backend)
    if np.dtype(dtype).name not in ("float32", "float64"):
        raise unknown("dtype", dtype, ["float32", "float64"])
    Xs = [X if hasattr(X, "ndim") else np.asarray(X) for X in Xs]
    if not Xs:
        return []
    if any(X.ndim != 2 for X in Xs) or len({X.shape[1] for X in Xs}) > 1 or not Xs[0].shape[1]:
        raise AtrbmError("fit_many needs matrices of rows × tags, all with the same tags")
    n = Xs[0].shape[1]
    plan = Training(n if hidden is None else hidden, **training)
    seeds = np.asarray(seed, np.int64) & 0xFFFFFFFF
    if seeds.ndim == 0:
        seeds = counter.bits(counter.bits(0, int(seeds)), np.arange(len(Xs)))
    if len(seeds) != len(Xs):
        raise AtrbmError(f"fit_many got {len(seeds)} seeds for {len(Xs)} matrices")

    rows = np.array([X.shape[0] for X in Xs])
    footprint = (rows + plan.hidden + 1) * (n + 1) * 8
    if xp is np:
        from numba import config

        work = rows.sum() * n * plan.hidden * plan.epochs
        threads = int(min(threads or config.NUMBA_NUM_THREADS, 1 + work // WORTH_A_THREAD))
        pieces = max(footprint.sum() // CHUNK_BYTES + 1, 4 * threads if threads > 1 else 1)
    else:  # the workspace and the sparse copy of the input take a few times the footprint
        threads, pieces = 1, 8 * footprint.sum() // xp.cuda.Device().mem_info[0] + 1
    share = (footprint.cumsum() - footprint) * pieces // footprint.sum()
    edges = [*np.unique(share, return_index=True)[1], len(Xs)]

    def train(start: int, stop: int) -> list[RBM]:
        out = train_chunk(Xs[start:stop], seeds[start:stop], plan, dtype, xp, gpu=xp is not np)
        if not xp.isfinite(out).all():
            raise AtrbmError("RBM training diverged; lower the learning rate, or scale the input")
        if backends.namespace(Xs[0]) is np:
            out = backends.to_host(out)
        return list(map(RBM, out[:, :-1, :-1], out[:, :-1, -1], out[:, -1, :-1]))

    if threads == 1:
        return [rbm for chunk in map(train, edges, edges[1:]) for rbm in chunk]
    with ThreadPoolExecutor(threads) as pool:
        return [rbm for chunk in pool.map(train, edges, edges[1:]) for rbm in chunk]


def train_chunk(
    Xs: Sequence[Array], seeds: np.ndarray, plan: Training, dtype: str, xp: ModuleType, gpu: bool
) -> Array:
    """One call of the kernel. Returns models × (visible + 1) × (hidden + 1), the biases last."""
    n, m = Xs[0].shape[1], plan.hidden
    rows = [X.shape[0] for X in Xs]
    batch = max(1, min(plan.batch_size, max(rows)))
    teams = min(len(Xs), 2048) if gpu else 1
    momenta = np.where(np.arange(plan.epochs + 1) < WARM_EPOCHS, *plan.momentum)
    out = xp.empty((len(Xs), n + 1, m + 1), dtype)

    def workspace(height: int, length: int) -> Array:
        """Whole tiles of aligned rows. An odd number of vectors spreads rows over the cache."""
        lanes = 128 // out.itemsize
        shape = (teams, -(-height // 4) * 4, (-(-length // lanes) | 1) * lanes)
        flat = xp.zeros(math.prod(shape) + lanes, dtype)
        skip = 0 if gpu else -flat.ctypes.data % 128 // out.itemsize
        return flat[skip : skip + math.prod(shape)].reshape(shape)

    kernel = _kernel(gpu)  # a thread takes about 200 registers, so a block holds at most 256
    (kernel[teams, (32, 4 if m < 64 else 8)] if gpu else kernel)(
        out,
        xp.asarray(seeds),
        xp.asarray(np.cumsum([0, *rows])),
        *_sparse_rows(Xs, dtype, xp),
        xp.asarray(counter.INITIAL_WEIGHTS, dtype),
        xp.asarray(momenta, dtype),
        batch,
        float(plan.rate),
        bool(plan.gaussian),
        bool(plan.sample_hidden),
        *(workspace(n + 1, m + 1) for _ in ("weights", "speed")),
        workspace(batch, m + 1),
        workspace(m + 1, batch),
        workspace(n + 1, batch),
        xp.zeros((teams, max(rows) + 1), "int64"),
        xp.zeros((teams, batch, 2), "int64"),
        xp.zeros((teams, batch * (n + 1) + 1), "int32"),
        xp.ones(batch * (n + 1), dtype),
    )
    return out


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
    if not xp.isfinite(values).all():
        raise AtrbmError("an RBM's input holds NaN or infinity")
    return xp.concatenate([xp.zeros(1, "int64"), ends + 1]), units, values


@cache
def _kernel(gpu: bool) -> Any:
    if not gpu:
        return importlib.import_module("atrbm.rbm.fused").train
    source = __file__.replace("many.py", "fused.py")
    spec: Any = importlib.util.spec_from_file_location("atrbm.rbm.fused_cuda", source)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.train
