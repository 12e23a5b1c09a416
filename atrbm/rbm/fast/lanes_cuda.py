"""What the fused kernel computes on when it runs on a GPU: scalars, one lane a thread."""

from typing import Any

import numpy as np
from numba_cuda_mlir import cuda

from atrbm.rbm.fast import NARROW_ON_GPU

DEVICE = "cuda"
kernel = cuda.jit
inline = cuda.jit(device=True)
SHARED = (NARROW_ON_GPU + 1, NARROW_ON_GPU + 2)  # an odd length spreads a column over the banks


@inline
def place() -> Any:
    block, thread, size = cuda.blockIdx, cuda.threadIdx, cuda.blockDim
    return block.x, cuda.gridDim.x, (thread.y, size.y, thread.x, size.x)


@inline
def sync() -> None:
    cuda.syncthreads()


@inline
def hold(out: Any, speed: Any) -> Any:
    """In the block's shared memory."""
    weights = cuda.shared.array(SHARED, out.dtype)
    speeds = cuda.shared.array(SHARED, out.dtype)
    return weights, speeds


@inline
def at(array: Any, row: int, column: int) -> Any:
    return array[row, column]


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
def pick(table: Any, place: int) -> Any:
    return table[place]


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
    one, lowest = np.float32(1), np.float32(-40)  # plain constants would raise float32 to float64
    return one / (one + np.exp(-max(x, lowest)))
