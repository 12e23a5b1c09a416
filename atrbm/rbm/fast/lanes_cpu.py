"""What the fused kernel computes on when it runs on a CPU: SIMD vectors, as a Numba type.

LLVM does not keep a tile of a matrix product in registers unless it is handed vectors. Every
lane does the same arithmetic, so only a `total` depends on the width. `lanes_cuda` has what narrow
RBMs need on scalars, where a thread plays the part of a lane.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import binding, ir
from numba import njit, types, uintp
from numba.core import cgutils
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic, models, overload, register_model

# Two registers, with AVX-512 and with AVX2.
BYTES = 128 if binding.get_host_cpu_features().get("avx512f") else 64
TILE = BYTES // 16  # rows of a product whose sums fill half of the registers
I32 = ir.IntType(32)
FUSE = ("contract",)  # lets a multiplication and an addition become one instruction

DEVICE = "cpu"
kernel = partial(njit, nogil=True, error_model="numpy", _nrt=False)
# Python never calls these, and wrappers for it would double the time to compile.
inline = kernel(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@inline
def place() -> Any:
    """This team, the number of teams, and the thread's row and column in a team of ny × nx."""
    return 0, 1, (0, 1, 0, 1)


@inline
def sync() -> None:
    pass


@inline
def hold(out: Any, speed: Any) -> Any:
    """Where a team keeps its weights and their speeds while it trains."""
    return out, speed


@inline
def at(array: Any, row: int, column: int) -> Any:
    """An element, without the test for negative indices."""
    return array[uintp(row), uintp(column)]


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int | None = None):
        self.dtype, self.count = dtype, count or BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({self.count} x {dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes):
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` in every lane, unless it is a vector already."""
    if isinstance(kind, Lanes):
        return value
    empty = context.get_value_type(lanes)(None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(I32, lanes.count)(None))


def _pointer(context: Any, builder: Any, signature: Any, args: Any, to: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    where = [context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2)]
    element = cgutils.get_item_pointer(context, builder, kind, array, where)
    return builder.bitcast(element, context.get_data_type(to).as_pointer())


def _define(operation: Callable[..., Any], real: str | None, whole: str | None) -> None:
    """Give lanes an operator, by the names of LLVM's instructions for floats and integers."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        lanes = a if isinstance(a, Lanes) else b

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            x, y = (_spread(context, builder, args[k], signature.args[k], lanes) for k in (0, 1))
            if isinstance(lanes.dtype, types.Float):
                return getattr(builder, str(real))(x, y, flags=FUSE)
            return getattr(builder, str(whole))(x, y)

        return lanes(a, b), emit

    @overload(operation, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: apply(a, b)


_define(operator.add, "fadd", "add")
_define(operator.mul, "fmul", "mul")
_define(operator.xor, None, "xor")
_define(operator.and_, None, "and_")
_define(operator.rshift, None, "lshr")


@intrinsic
def width(_: Any, array: Any) -> Any:
    """How many of the array's elements one load takes."""
    count = Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_pointer(context, builder, signature, args, signature.return_type), align=4)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    return Lanes(array.dtype)(array, row, column), _load


@intrinsic(prefer_literal=True)
def load_some(_: Any, array: Any, row: Any, column: Any, count: Any) -> Any:
    return Lanes(array.dtype, count.literal_value)(array, row, column, count), _load


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _pointer(context, builder, signature, args, value), align=4)

    return types.void(array, row, column, value), emit


@intrinsic
def full(_: Any, array: Any, value: Any) -> Any:
    """`value` in every lane, in the array's precision."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[1], signature.args[1], lanes)

    return lanes(array, value), emit


@intrinsic
def offsets(_: Any, array: Any) -> Any:
    """0, 1, 2 …: each lane's distance from the column that was asked for."""
    lanes = Lanes(types.uint32, Lanes(array.dtype).count)
    numbers = ir.VectorType(I32, lanes.count)(list(range(lanes.count)))
    return lanes(array), lambda *_: numbers


@intrinsic
def pick(_: Any, table: Any, places: Any) -> Any:
    """table[places], lane by lane."""
    lanes = Lanes(table.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(table)(context, builder, args[0]).data
        found = context.get_value_type(lanes)(None)
        for lane in map(I32, range(lanes.count)):
            element = builder.load(builder.gep(start, [builder.extract_element(args[1], lane)]))
            found = builder.insert_element(found, element, lane)
        return found

    return lanes(table, places), emit


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of the lanes, by adding halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, count = args[0], x.count
        while count > 1:
            count //= 2
            halves = [ir.VectorType(I32, count)(list(range(k, k + count))) for k in (0, count)]
            value = builder.fadd(*(builder.shuffle_vector(value, value, half) for half in halves))
        return builder.extract_element(value, I32(0))

    return x.dtype(x), emit


@intrinsic(prefer_literal=True)
def blank_tile(_: Any, array: Any, rows: Any) -> Any:
    """A tuple of so many `rows` of zeros, which LLVM keeps in registers."""
    tile = types.UniTuple(Lanes(array.dtype), rows.literal_value)
    return tile(array, rows), lambda context, *_: context.get_constant_null(tile)


@intrinsic
def below(_: Any, draws: Any, limits: Any) -> Any:
    """1.0 where the integer `draws` are under `limits`, else 0.0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        under = builder.fcmp_ordered("<", builder.sitofp(args[0], args[1].type), args[1])
        return builder.uitofp(under, args[1].type)

    return limits(draws, limits), emit


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return a(a, b), emit


@intrinsic
def sigmoid(_: Any, x: Any) -> Any:
    """1 ÷ (1 + e^−x), with e^−x = 2^k e^r for a whole k and a Taylor series in the small r."""
    size = x.dtype.bitwidth
    mantissa, bias, terms = (23, 127, 7) if size == 32 else (52, 1023, 13)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, real = args[0], args[0].type
        whole = ir.VectorType(ir.IntType(size), x.count)

        def every(number: float, kind: Any = real) -> Any:
            return kind([number] * x.count)

        def fma(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=FUSE), c, flags=FUSE)

        for test, edge in (("<", every(40.0)), (">", every(-40.0))):
            value = builder.select(builder.fcmp_ordered(test, value, edge), value, edge)
        rounder = every(1.5 * 2**mantissa + bias)  # adding it leaves k + bias in the low bits
        shifted = fma(value, every(-1 / math.log(2)), rounder)
        minus_r = fma(builder.fsub(shifted, rounder), every(math.log(2)), value)
        series = every((-1) ** (terms - 1) / math.factorial(terms - 1))
        for power in reversed(range(terms - 1)):
            series = fma(series, minus_r, every((-1) ** power / math.factorial(power)))
        two_to_k = builder.shl(builder.bitcast(shifted, whole), every(mantissa, whole))
        return builder.fdiv(every(1.0), fma(series, builder.bitcast(two_to_k, real), every(1.0)))

    return x(x), emit


@intrinsic
def fetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask for what `load` would read to be brought into the cache. It may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = _pointer(context, builder, signature, args, types.uint8)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, BYTES, 64):
            builder.call(hint, [builder.gep(start, [I32(line)]), I32(0), I32(3), I32(1)])

    return types.void(array, row, column), emit


@inline
def add_product(tile: Any, A: Any, B: Any, r: int, c: int, start: int, stop: int) -> Any:
    """`tile` + A[:, start:stop] @ B[start:stop], from row r and at column c."""
    for k in range(start, stop):
        b = load(B, k, c)
        for t in range(len(tile)):
            tile = tuple_setitem(tile, t, tile[t] + b * at(A, r + t, k))
    return tile
