"""Compiles and links the GPU kernel, then runs the compiler's LLVM code on this machine's threads.

That shows what the compiler made of the source, which running the source as Python cannot. A wrong
translation may crash, so test_gpu.py runs this file in a process of its own.
"""

import ctypes
import math
import re
import threading
from itertools import product
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
from numba_cuda_mlir import cuda

from atrbm.rbm import Training, cd_gradient, gpu_checks, training
from atrbm.rbm.fast import fused as on_cpu
from atrbm.rbm.fast import launch

SCALARS = {bool: ctypes.c_bool, int: ctypes.c_int64, float: ctypes.c_double}
grid, thread = SimpleNamespace(), threading.local()
register = ctypes.CFUNCTYPE(ctypes.c_int)
double, single = ctypes.c_double, ctypes.c_float
# What the card and NVIDIA's library would supply.
BUILT_IN = {
    "card.ctaid.x": register(lambda: grid.block),
    "card.nctaid.x": register(lambda: grid.blocks),
    "card.ntid.x": register(lambda: grid.width),
    "card.ntid.y": register(lambda: grid.height),
    "card.tid.x": register(lambda: thread.x),
    "card.tid.y": register(lambda: thread.y),
    "card.barrier": ctypes.CFUNCTYPE(None)(lambda: grid.barrier.wait()),
    "__nv_exp": ctypes.CFUNCTYPE(double, double)(math.exp),
    "__nv_expf": ctypes.CFUNCTYPE(single, single)(math.exp),
    "__nv_fmax": ctypes.CFUNCTYPE(double, double, double)(max),
    "__nv_fmaxf": ctypes.CFUNCTYPE(single, single, single)(max),
}


def for_this_machine(code):
    """The code without what only a GPU has. One block runs at a time, so a global is shared."""
    code = re.sub(r"(?m)^target .*$| addrspace\(\d\)", "", code)
    code = code.replace("addrspacecast", "bitcast")
    code = re.sub(r'asm "mov.u32 \$0, %([\w.]+);", "=r"', r"@card.\1", code)
    code = code.replace('asm sideeffect "bar.sync 0;", ""', "@card.barrier")
    for result, name in set(re.findall(r"call (\w+) (@card[\w.]+)", code)):
        code += f"\ndeclare {result} {name}()"
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(code), machine)
    engine.finalize_object()
    return engine


def flattened(arguments):
    """The compiler takes an array as its address twice, an offset, its shape and its strides."""
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            strides = [stride // argument.itemsize for stride in argument.strides]
            yield from [ctypes.c_void_p(argument.ctypes.data)] * 2
            yield from map(ctypes.c_int64, [0, *argument.shape, *strides])
        else:
            yield SCALARS[type(argument)](argument)


class Kernel:
    def __init__(self, function):
        self.compiler, self.engine = cuda.jit(function, chip="sm_90"), None

    def __getitem__(self, sizes):
        grid.blocks, (grid.width, grid.height) = sizes
        grid.barrier = threading.Barrier(grid.width * grid.height, timeout=60)
        return self.launch

    def compile(self, arguments):
        linked = self.compiler.compile_for(*arguments).metadata["cubin"]
        assert linked.startswith(b"\x7fELF") and b".nv.shared." in linked
        (code,) = self.compiler.inspect_llvm().values()
        self.engine = for_this_machine(code)
        name = re.search(r"@(\w+train_narrow\w+)", code)[1]
        self.address = self.engine.get_function_address(name)

    def launch(self, *arguments):
        if not self.engine:
            self.compile(arguments)
        values = list(flattened(arguments))
        function = ctypes.CFUNCTYPE(None, *map(type, values))(self.address)

        def work(x, y):
            thread.x, thread.y = x, y
            function(*values)

        for block in range(grid.blocks):
            grid.block = block
            places = product(range(grid.width), range(grid.height))
            threads = [threading.Thread(target=work, args=place) for place in places]
            for one in threads:
                one.start()
            for one in threads:
                one.join()


if __name__ == "__main__":
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name, function in BUILT_IN.items():
        llvm.add_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)

    fused = launch._fused(True)
    source = fused.train_narrow.py_func
    assert source.__qualname__ != on_cpu.train_narrow.py_func.__qualname__  # the cache file's name
    launch.MOST_BLOCKS = 2  # so that a block trains one RBM after another
    rng = np.random.default_rng(0)
    for dtype, tolerance in {"float64": 1e-12, "float32": 1e-5}.items():
        fused.train_narrow = Kernel(source)
        for tags, rows, plan in [*gpu_checks.TRIALS, (20, [40, 3, 33], Training(epochs=6))]:
            Xs = [(rng.random((count, tags)) < 0.3) * 1.0 for count in rows]
            seeds = 2**31 + np.arange(len(Xs))
            found = launch.train_fused(Xs, seeds, plan, dtype, np, gpu=True)
            expected = training.fit(Xs, seeds, plan, cd_gradient)
            for part, same in zip(found, expected, strict=True):
                np.testing.assert_allclose(part.ravel(), same.ravel(), rtol=0, atol=tolerance)
