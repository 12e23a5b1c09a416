"""What the fused kernel computes on when it runs on a GPU: scalars, one lane a thread."""

import math
from typing import Any

import numpy as np
from numba import cuda

inline = cuda.jit(device=True)


@inline
def width(array: Any) -> int:
    return 1


@inline
def load(array: Any, row: int, column: int) -> Any:
    return array[row, column]


@inline
def store(array: Any, row: int, column: int, value: Any) -> None:
    array[row, column] = value


@inline
def fetch(array: Any, row: int, column: int) -> None:
    """Nothing to do: a GPU hides the wait behind other threads."""


@inline
def full(array: Any, value: float) -> Any:
    return array.dtype.type(value)


@inline
def offsets(array: Any) -> int:
    return 0


@inline
def below(draws: Any, limits: Any) -> Any:
    return np.float32(np.float32(draws) < limits)


@inline
def sigmoid(x: Any) -> Any:
    real = type(x)  # plain constants would raise float32 to float64
    return real(1) / (real(1) + math.exp(-max(x, real(-40))))
