"""Stands in for CuPy where there is no GPU. Like CuPy's, its arrays never mix with NumPy's."""

import os
from types import SimpleNamespace

import numpy as np

with open(os.environ["STAND_IN_LOG"], "a") as log:
    print(os.getpid(), file=log)
FAULT = os.environ.get("STAND_IN_FAULT")
__version__ = "stand-in"


def _on_host(value, strict=True):
    if isinstance(value, list | tuple):
        return type(value)(_on_host(part, strict) for part in value)
    if strict and isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value._host if isinstance(value, ndarray) else value


def _on_device(function, strict=True):
    def call(*args, **options):
        options = {name: _on_host(value, strict) for name, value in options.items()}
        result = function(*_on_host(args, strict), **options)
        return ndarray(result) if isinstance(result, np.ndarray | np.generic) else result

    return call


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, host):
        self._host = np.asarray(host)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        if ufunc is np.matmul and FAULT == "no cuBLAS":
            raise ImportError("libcublas.so.12: cannot open shared object file\nand more lines")
        result = _on_device(getattr(ufunc, method))(*args, **options)
        if ufunc is np.matmul and f"wrong in {result.dtype}" == FAULT:
            return result * 2
        return result

    def __array_function__(self, function, _, args, options):
        return _on_device(function)(*args, **options)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._host, name)
        return _on_device(value) if callable(value) else _on_device(lambda: value)()

    def __getitem__(self, index):
        return ndarray(self._host[_on_host(index, strict=False)])

    def __setitem__(self, index, value):
        self._host[_on_host(index, strict=False)] = _on_host(value)

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        return bool(self._host)

    def __float__(self):
        return float(self._host)

    def get(self):
        return self._host.copy()


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    return _on_device(getattr(np, name), strict=name != "asarray")


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(mem_info=(2**22, 2**22)),
    runtime=SimpleNamespace(getDeviceProperties=lambda device: {"name": b"no card"}),
)
