"""The switch between NumPy and CuPy."""

from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from atrbm.errors import AtrbmError, unknown

Array = Any  # a NumPy or a CuPy array
BACKENDS = ("numpy", "cupy")


@cache
def get(backend: str) -> ModuleType:
    """The array module of a backend. The GPU is probed by running something on it."""
    if backend not in BACKENDS:
        raise unknown("backend", backend, BACKENDS)
    if backend == "numpy":
        return np
    try:
        import cupy

        float((cupy.ones(2) * 2).sum())
    except Exception as error:  # a missing package, driver or compiler each raises its own kind
        raise refusal("found no working GPU", error) from error
    return cupy


def refusal(what: str, error: Exception) -> AtrbmError:
    """One line on a GPU that cannot be used."""
    return AtrbmError(
        f"backend 'cupy' {what} ({cause(error)}); choose numpy, "
        "or cupy after `make install BACKEND=cupy` on a machine with CUDA"
    )


def cause(error: Exception) -> str:
    """The first line of an error."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def namespace(array: Array) -> ModuleType:
    """The module that an array belongs to."""
    return get("cupy") if hasattr(array, "__cuda_array_interface__") else np


def to_host(array: Array) -> np.ndarray:
    """The array in NumPy, wherever it was."""
    return np.asarray(array) if namespace(array) is np else array.get()
