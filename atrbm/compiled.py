"""Numba's compiler, with its cache on disk wherever there is a folder to write to."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

PLAIN = partial(numba.njit, error_model="numpy")  # with no test for zero, a loop can be vectorised


def compiled(function: Callable[..., Any], compiler: Callable[..., Any] = PLAIN) -> Any:
    """The `function`, compiled when it is first called."""
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the home can be written to
        return compiler(cache=False)(function)
