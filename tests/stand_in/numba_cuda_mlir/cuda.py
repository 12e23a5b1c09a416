"""Runs a kernel as plain Python.

A block's threads take turns in a random order, each up to its next barrier. So a missing barrier,
or two threads that own one number, gives wrong results.
"""

import os
import random
import signal
import sys
import time
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
from cupy import FAULT, _on_host
from greenlet import getcurrent, greenlet

if FAULT == "no nvvm":
    raise ImportError("libnvvm.so: cannot open shared object file\nand more lines")

config = SimpleNamespace()
gridDim, blockDim, blockIdx, threadIdx = (SimpleNamespace() for _ in range(4))
_shared = {}


def _shared_array(shape, dtype):
    """One array for each line that asks. Like a card's, it starts with rubbish in it."""
    line = sys._getframe(1).f_lineno
    if line not in _shared:
        _shared[line] = np.full(shape, np.nan, dtype)
    return _shared[line]


shared = SimpleNamespace(array=_shared_array)


def syncthreads():
    if FAULT != "no barriers":
        getcurrent().parent.switch(sys._getframe(2).f_lineno)


def jit(function=None, device=False, cache=False):
    if function is None:
        return partial(jit, device=device)
    return function if device else _Kernel(function)


class _Kernel:
    def __init__(self, function):
        self.function = function

    def __getitem__(self, sizes):
        gridDim.x, (blockDim.x, blockDim.y) = sizes
        return self.launch

    def launch(self, *arguments):
        if FAULT == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if FAULT == "hang":
            time.sleep(600)
        arguments = _on_host(arguments)
        for blockIdx.x in range(gridDim.x):
            _shared.clear()
            with np.errstate(all="ignore"):  # a card computes on the padding in silence
                self.run_block(partial(self.function, *arguments))
        if FAULT == "kernel wrong in float32" and arguments[0].dtype == "float32":
            arguments[0][:] *= 1.1

    def run_block(self, work):
        places = list(product(range(blockDim.x), range(blockDim.y)))
        threads = {place: greenlet(work) for place in places}
        turns = random.Random(0)
        while not threads[0, 0].dead:
            turns.shuffle(places)
            barriers = set()
            for threadIdx.x, threadIdx.y in places:
                barriers.add(threads[threadIdx.x, threadIdx.y].switch())
            assert len(barriers) == 1, "the threads wait at different barriers"
