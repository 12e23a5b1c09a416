"""Many small RBMs at once: checks the input, and hands chunks of it to an engine."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from itertools import pairwise
from types import ModuleType
from typing import Any, Literal

import numpy as np

from atrbm.errors import AtrbmError, Diverged, unknown
from atrbm.parameters import Count, checked
from atrbm.rbm import backend as backends
from atrbm.rbm import counter
from atrbm.rbm import training as arrays
from atrbm.rbm.backend import Array
from atrbm.rbm.fast import NARROW_ON_GPU, guard
from atrbm.rbm.fast.launch import train_fused
from atrbm.rbm.gpu_checks import check_backend, kernel_works
from atrbm.rbm.kernels import RBM
from atrbm.rbm.training import Step, Training, check_input

CHUNK_BYTES = 2**26  # of input and parameters, in one call of the kernel on a CPU
ARRAY_CHUNK_BYTES = 2**23  # the array code holds several copies, which should stay in the cache
WORTH_A_THREAD = 2e6  # rows × weights
THREADS: ContextVar[int | None] = ContextVar("threads", default=None)  # a task's allowance


def fit_many(
    Xs: Sequence[Array],
    hidden: int | None = None,
    *,
    seed: int | Sequence[int] = 0,
    backend: str = "numpy",
    dtype: str = "float64",
    threads: int | None = None,
    engine: Literal["fused", "arrays"] = "fused",
    step: Step | None = None,
    **training: Any,
) -> list[RBM]:
    """Train one RBM on each matrix. The results are on the GPU if the input was.

    Parameters:
        Xs: matrices of rows × visible, dense or sparse, all equally wide. Their values lie
            from 0 to 1, unless the visible units are `gaussian`.
        hidden: the number of hidden units; by default the width.
        seed: one for each matrix, and then no RBM depends on the others in the call; or a single
            one (by default 0), which is combined with each matrix's position.
        backend: "numpy" (the default) or "cupy".
        dtype: "float64" (the default) or "float32".
        threads: on a CPU; by default one a core.
        engine: "fused" (the default) is the fast kernel, and "arrays" the code in `rbm.training`.
            On a GPU, RBMs of 48 units or more always take the latter.
        step: a gradient of your own, in place of `rbm.training.cd_gradient`. It runs on arrays.
        **training: `epochs`, `batch_size`, `learning_rate`, `momentum`, `gaussian` and
            `sample_hidden`, as `Training` describes them.
    """
    check_backend(backend)
    xp = backends.get(backend)
    checked("engine", engine, Literal["fused", "arrays"])
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise unknown("dtype", dtype, ["float32", "float64"])
    Xs = [X if hasattr(X, "ndim") else np.asarray(X) for X in Xs]
    if not Xs:
        return []
    if any(X.ndim != 2 for X in Xs) or len({X.shape[1] for X in Xs}) > 1 or not Xs[0].shape[1]:
        raise AtrbmError("fit_many needs matrices of rows × tags, all with the same tags")
    plan = Training(hidden=Xs[0].shape[1] if hidden is None else hidden, **training)
    seeds = _seeds(seed, len(Xs))
    if step is None and not (engine == "fused" and _has_kernel(xp, Xs[0].shape[1], plan.hidden)):
        step = arrays.cd_gradient
    train_one = partial(_train_chunk, plan=plan, step=step, dtype=dtype, xp=xp)

    # A step of the user's own may keep state, so it is never called from two threads.
    count = 1 if xp is not np or step else _threads(threads, Xs, plan)
    edges = _chunk_edges(Xs, plan, count, xp, ARRAY_CHUNK_BYTES if step else CHUNK_BYTES)
    chunks = [Xs[start:stop] for start, stop in pairwise(edges)], np.split(seeds, edges[1:-1])
    if count == 1:
        return [rbm for chunk in map(train_one, *chunks) for rbm in chunk]
    with ThreadPoolExecutor(count) as pool:
        return [rbm for chunk in pool.map(train_one, *chunks) for rbm in chunk]


def _train_chunk(
    Xs: Sequence[Array],
    seeds: np.ndarray,
    plan: Training,
    step: Step | None,
    dtype: str,
    xp: ModuleType,
) -> list[RBM]:
    """By the array code with this `step` or, with none, by the kernel."""
    if step is None:
        rbms = train_fused(Xs, seeds, plan, dtype, xp, gpu=xp is not np)
    else:
        rbms = _train_on_arrays(Xs, seeds, plan, step, dtype, xp)
    if not all(xp.isfinite(part).all() for part in rbms):
        raise Diverged("RBM training diverged; lower the learning rate, or scale the input")
    if backends.namespace(Xs[0]) is np:
        rbms = RBM(*map(backends.to_host, rbms))
    return list(map(RBM, *rbms))


def _has_kernel(xp: ModuleType, visible: int, hidden: int) -> bool:
    """On a GPU the kernel must pass a further check, and leaves wide RBMs to cuBLAS."""
    is_narrow = max(visible, hidden) <= NARROW_ON_GPU
    return guard.is_unchanged() and (xp is np or (is_narrow and kernel_works()))


def _seeds(seed: Any, count: int) -> np.ndarray:
    if np.ndim(seed) == 0:
        key = counter.bits(0, checked("seed", seed, int) & 0xFFFFFFFF)
        return counter.bits(key, np.arange(count))
    if len(seed) != count:
        raise AtrbmError(f"fit_many got {len(seed)} seeds for {count} matrices")
    if np.asarray(seed).dtype.kind not in "iu":
        raise AtrbmError("each seed must be a whole number")
    return np.asarray(seed).astype(np.int64) & 0xFFFFFFFF


def _threads(asked: int | None, Xs: Sequence[Array], plan: Training) -> int:
    from numba import config

    allowed = checked("threads", asked, Count | None) or THREADS.get() or config.NUMBA_NUM_THREADS
    work = sum(X.shape[0] for X in Xs) * Xs[0].shape[1] * plan.hidden * plan.epochs
    return int(min(allowed, 1 + work // WORTH_A_THREAD))


def _chunk_edges(
    Xs: Sequence[Array], plan: Training, threads: int, xp: ModuleType, most_bytes: int
) -> list[int]:
    """Where to cut the matrices into chunks of about equal size, each of which fits in memory."""
    rows = np.array([X.shape[0] for X in Xs])
    sizes = 8 * (rows + plan.hidden + 1) * (Xs[0].shape[1] + 1)
    if xp is not np:  # speeds, gradients and random numbers take several times the size
        free = xp.cuda.Device().mem_info[0] + xp.get_default_memory_pool().free_bytes()
        most_bytes = free // 12
    chunks = sizes.sum() // most_bytes + 1
    if threads > 1:
        chunks = max(chunks, 4 * threads)
    bytes_before = sizes.cumsum() - sizes
    chunk_of = bytes_before * chunks // sizes.sum()
    firsts = np.flatnonzero(np.diff(chunk_of, prepend=-1))
    return [*firsts, len(Xs)]


def _train_on_arrays(
    Xs: Sequence[Array], seeds: np.ndarray, plan: Training, step: Step, dtype: str, xp: ModuleType
) -> RBM:
    dense = [X.toarray() if hasattr(X, "toarray") else X for X in Xs]
    dense = [xp.asarray(backends.to_host(X) if xp is np else X, dtype) for X in dense]
    check_input(xp.concatenate(dense), is_binary=not plan.gaussian)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports a run-away
        weights, visible_bias, hidden_bias = arrays.fit(dense, seeds, plan, step)
    return RBM(weights, visible_bias[:, 0], hidden_bias[:, 0])
