"""Before a GPU is used, it must train a few tiny RBMs as the CPU does."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

import numpy as np

from atrbm.rbm import backend as backends
from atrbm.rbm import training
from atrbm.rbm.backend import Array
from atrbm.rbm.fast import NARROW_ON_GPU
from atrbm.rbm.fast.launch import train_fused
from atrbm.rbm.kernels import RBM
from atrbm.rbm.training import Training

# The tags, each RBM's rows, and the training. Together they take every branch of the kernel.
TRIALS = [
    (5, [7, 2], Training(hidden=6, epochs=2, batch_size=4, gaussian=True, sample_hidden=False)),
    (NARROW_ON_GPU, [5, 0], Training(hidden=NARROW_ON_GPU, epochs=1, batch_size=4)),
    (5, [0], Training(hidden=5, epochs=1)),
]
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
KERNEL_SECONDS = 300  # it compiles in about 20

type Trainer = Callable[[list[Array], np.ndarray, Training], RBM]


@cache
def check_backend(backend: str) -> None:
    """Refuse a GPU on which CuPy's array code fails, or differs from the CPU's."""
    if backends.get(backend) is np:
        return
    try:
        _compare_with_cpu(_by_definition)
    except Exception as error:  # a driver or cuBLAS each raises its own kind
        raise backends.refusal("cannot train a tiny RBM with CuPy", error) from error
    kernel_works()


@cache
def kernel_works() -> bool:
    """Whether the GPU can use the compiled kernel. If it cannot, one line says why."""
    fault = _kernel_fault()
    if fault:
        print(
            f"The GPU kernel is not used ({fault}). CuPy's array code trains the RBMs in its "
            f"place, which is slower for those of up to {NARROW_ON_GPU} units.",
            file=sys.stderr,
        )
    return not fault


def _kernel_fault() -> str | None:
    """Try the kernel in a process of its own: after a bad access, CUDA refuses all further work."""
    if not find_spec("numba_cuda_mlir"):
        return "numba-cuda-mlir is not installed"
    command = [sys.executable, "-P", "-c", f"import {__name__} as checks; checks._try_kernel()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        trial = subprocess.run(
            command, env=environment, capture_output=True, timeout=KERNEL_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"it did not finish in {KERNEL_SECONDS} s"
    if trial.returncode == 0:
        return None
    said = trial.stdout.decode(errors="replace").splitlines()
    return said[-1] if said else f"it crashed with status {trial.returncode}"


def _try_kernel() -> None:
    try:
        _compare_with_cpu(_by_kernel)
    except Exception as error:
        print(backends.cause(error), flush=True)
        raise


def _compare_with_cpu(train: Trainer) -> None:
    cupy, rng = backends.get("cupy"), np.random.default_rng(0)
    for tags, rows, plan in TRIALS:
        Xs = [(rng.random((count, tags)) < 0.3) * 1.0 for count in rows]
        seeds = np.arange(len(Xs))
        expected = _by_definition(Xs, seeds, plan)
        for dtype, tolerance in TOLERANCES.items():
            found = train([cupy.asarray(X, dtype) for X in Xs], seeds, plan)
            for on_gpu, on_cpu in zip(found, expected, strict=True):
                errors = backends.to_host(on_gpu).ravel() - on_cpu.ravel()
                if not abs(errors).max() <= tolerance:
                    raise ValueError(f"its numbers in {dtype} differ from the CPU's")


def _by_definition(Xs: list[Array], seeds: np.ndarray, plan: Training) -> RBM:
    return training.fit(Xs, seeds, plan, training.cd_gradient)


def _by_kernel(Xs: list[Array], seeds: np.ndarray, plan: Training) -> RBM:
    return train_fused(Xs, seeds, plan, Xs[0].dtype.name, backends.get("cupy"), gpu=True)
