"""Stands in for CuPy's sparse arrays, with only the operations that the package may rely on."""

import cupy
from scipy import sparse


def _from_device(array):
    if not isinstance(array, cupy.ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    return array.get()


class coo_array:
    def __init__(self, entries, shape):
        self.data, (self.row, self.col) = entries
        data, row, col = map(_from_device, (self.data, self.row, self.col))
        if data.dtype not in ("float32", "float64"):
            raise ValueError(f"cuSPARSE cannot multiply {data.dtype}")
        self._host, self.shape = sparse.coo_array((data, (row, col)), shape=shape), shape

    def __matmul__(self, dense):
        return cupy.asarray(self._host @ _from_device(dense))


def vstack(blocks, format):
    assert format == "coo"
    stack = sparse.vstack([block._host for block in blocks], format=format)
    data, row, col = map(cupy.asarray, (stack.data, stack.row, stack.col))
    return coo_array((data, (row, col)), stack.shape)
