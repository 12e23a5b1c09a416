"""`training.fit` for many RBMs, as one Numba kernel whose one source serves CPU and CUDA.

A team of threads trains one RBM at a time. On a GPU the team is a block, and loops are strided
over it; on a CPU it is one thread whose numbers are SIMD vectors. `launch` imports this file a
second time, as `fused_cuda`, for the GPU.

The biases live in W, as the weights of a last visible and a last hidden unit that are always on.
Arrays are padded to whole tiles and vectors; what the padding holds is never used.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numba

from atrbm.keys import derive
from atrbm.rbm import counter
from atrbm.rbm.backend import Array
from atrbm.rbm.counter import HIDDEN, ORDER, STREAMS, VISIBLE, WEIGHTS

if __name__.endswith("_cuda"):
    from numba import cuda

    from atrbm.rbm.fast.lanes_cuda import (
        below,
        fetch,
        full,
        inline,
        load,
        offsets,
        sigmoid,
        store,
        width,
    )

    kernel = cuda.jit

    @inline
    def place() -> Any:
        """This team, the number of teams, and the thread's row and column in a team of ny × nx."""
        block, thread, size = cuda.blockIdx, cuda.threadIdx, cuda.blockDim
        return block.x, cuda.gridDim.x, (thread.y, size.y, thread.x, size.x)

    @inline
    def sync() -> None:
        cuda.syncthreads()
else:
    from atrbm.rbm.fast.lanes_cpu import (
        below,
        fetch,
        full,
        inline,
        load,
        offsets,
        sigmoid,
        store,
        width,
    )

    kernel = partial(numba.njit, nogil=True, error_model="numpy", _nrt=False)

    @inline
    def place() -> Any:
        return 0, 1, (0, 1, 0, 1)

    @inline
    def sync() -> None:
        pass


bits = inline(counter.bits)
TILE = 4  # rows of a product that are summed at once
STRIP = 32  # visible units whose weights are used twice while they are in the cache


@inline
def span(array: Array, stop: int, team: Any) -> Any:
    """This thread's columns."""
    return range(team[2] * width(array), stop, team[3] * width(array))


@inline
def sample(p: Any, key: int, counters: Any, like: Array) -> Any:
    return below(bits(key, counters) >> 8, p * full(like, 2**24))


@inline
def multiply(C: Array, A: Array, B: Array, extent: Any, soon: Any, team: Any) -> None:
    """C[rows, :stop] += A[rows, inner] @ B[inner, :stop], for (start, stop) pairs.

    Meanwhile the arrays in `soon[0]` are fetched into the cache, `soon[1]` rows further down.
    """
    rows, inner, stop = extent
    for c in span(B, stop, team):
        for r in range(rows[0] + TILE * team[0], rows[1], TILE * team[1]):
            c0, c1, c2, c3 = load(C, r, c), load(C, r + 1, c), load(C, r + 2, c), load(C, r + 3, c)
            for array in soon[0]:
                for k in range(TILE):
                    fetch(array, r + soon[1] + k, c)
            for k in range(inner[0], inner[1]):
                b = load(B, k, c)
                c0, c1 = c0 + b * at(A, r, k), c1 + b * at(A, r + 1, k)
                c2, c3 = c2 + b * at(A, r + 2, k), c3 + b * at(A, r + 3, k)
            store(C, r, c, c0)
            store(C, r + 1, c, c1)
            store(C, r + 2, c, c2)
            store(C, r + 3, c, c3)
    sync()


@inline
def at(array: Array, row: int, column: int) -> Any:
    """An element, without the test for negative indices."""
    return array[numba.uintp(row), numba.uintp(column)]


@inline
def clear(array: Array, rows: Any, stop: int, team: Any) -> None:
    for c in span(array, stop, team):
        for r in range(rows[0] + team[0], rows[1], team[1]):
            store(array, r, c, full(array, 0))
    sync()


@inline
def sparse_phase(
    W: Array, speed: Array, H: Array, v: Any, size: int, m: int, rate: Any, team: Any
) -> None:
    """H = σ(v W) and speed += rate vᵀ H. Row r of v has values[k] at units[k], k in bounds[r]."""
    bounds, units, values = v
    for c in span(W, m + 1, team):
        for r in range(team[0], size, team[1]):
            total = full(W, 0)
            for k in range(numba.uintp(at(bounds, r, 0)), numba.uintp(at(bounds, r, 1))):
                total = total + load(W, units[k], c) * values[k]
            store(H, r, c, total)
        for r in range(team[0], size, team[1]):
            store(H, r, c, sigmoid(load(H, r, c)))
    sync()
    for c in span(W, m + 1, team):
        for r in range(size):
            step = load(H, r, c) * rate
            for k in range(numba.uintp(at(bounds, r, 0)), numba.uintp(at(bounds, r, 1))):
                if units[k] & (team[1] - 1) == team[0]:  # its one owner; ny is a power of 2
                    store(speed, units[k], c, load(speed, units[k], c) + step * values[k])
    sync()


@inline
def turn_hidden(Ht: Array, H: Array, shape: Any, key: int, first: int, team: Any) -> None:
    """Ht = Hᵀ, sampled unless the key is negative."""
    size, m = shape
    if key >= 0:
        for c in span(H, m + 1, team):
            for r in range(team[0], size, team[1]):
                store(H, r, c, sample(load(H, r, c), key, offsets(H) + ((first + r) * m + c), H))
        sync()
    for j in range(team[0], m + 1, team[1]):
        for r in range(team[2], size, team[3]):
            Ht[numba.uintp(j), numba.uintp(r)] = at(H, r, j)
    sync()


@inline
def activate_visible(Vt: Array, strip: Any, shape: Any, key: int, first: int, team: Any) -> None:
    """Turn the inputs of a strip of visible units into samples, unless the key is negative."""
    size, n = shape
    for r in span(Vt, size, team):
        for i in range(strip[0] + team[0], strip[1], team[1]):
            if i == n:
                store(Vt, i, r, full(Vt, 1))
            elif key >= 0:
                counters = (offsets(Vt) + (first + r)) * n + i
                store(Vt, i, r, sample(sigmoid(load(Vt, i, r)), key, counters, Vt))
    sync()


@inline
def list_active(bounds: Array, active: Array, Vt: Array, size: int, n: int, team: Any) -> None:
    """Write the units that are on in each column of Vt as sparse rows."""
    for r in range(team[0] * team[3] + team[2], size, team[1] * team[3]):
        end = bounds[r, 0] = r * (n + 1)
        for i in range(n + 1):
            active[numba.uintp(end)] = i
            end += at(Vt, i, r) != 0
        bounds[r, 1] = end
    sync()


@inline
def cd_step(
    arrays: Any, v0: Any, shape: Any, keys: Any, first: int, rate: Any, momentum: Any, team: Any
) -> None:
    """One minibatch. `speed` comes and goes already multiplied by the coming step's momentum."""
    W, speed, H, Ht, Vt, active, ones = arrays
    size, n, m = shape
    dense = keys[1] < 0 or n < STRIP  # else the sampled reconstruction is worth keeping sparse

    sparse_phase(W, speed, H, v0, size, m, rate, team)
    turn_hidden(Ht, H, (size, m), keys[0], first, team)
    clear(H, (0, size), m + 1, team)
    for top in range(0, n + 1, STRIP):
        strip = (top, min(top + STRIP, n + 1))
        clear(Vt, strip, size, team)
        multiply(Vt, W, Ht, (strip, (0, m + 1), size), ((Vt,), 0), team)
        activate_visible(Vt, strip, (size, n), keys[1], first, team)
        if dense:
            multiply(H, Vt.T, W, ((0, size), strip, m + 1), ((W,), top + STRIP), team)
    if dense:
        for c in span(H, m + 1, team):
            for r in range(team[0], size, team[1]):
                store(H, r, c, sigmoid(load(H, r, c)) * -rate)
        sync()
    else:
        list_active(v0[0], active, Vt, size, n, team)
        sparse_phase(W, speed, H, (v0[0], active, ones), size, m, -rate, team)
    for top in range(0, n + 1, TILE * team[1]):
        strip = (top, min(top + TILE * team[1], n + 1))
        if dense:
            multiply(speed, Vt, H, (strip, (0, size), m + 1), ((W, speed), TILE), team)
        for i in range(top + team[0], strip[1], team[1]):
            for c in span(W, m + 1, team):
                change = load(speed, i, c)
                store(W, i, c, load(W, i, c) + change)
                store(speed, i, c, change * momentum)
    sync()


@inline
def initialise(W: Array, speed: Array, table: Array, key: int, n: int, m: int, team: Any) -> None:
    clear(W, (0, len(W)), m + 1, team)
    clear(speed, (0, len(W)), m + 1, team)
    for i in range(team[0], n, team[1]):
        for j in range(team[2], m, team[3]):
            W[i, j] = table[numba.uintp(bits(key, i * m + j) >> 20)]
    W[n, m] = 1e30  # holds the last hidden unit on; its gradient is 0
    sync()


@inline
def shuffle(order: Array, first_row: int, rows: int, key: int, team: Any) -> None:
    """`counter.permutation`, by one thread."""
    if team[0] + team[2] == 0:
        for i in range(rows):
            j = bits(key, i) * (i + 1) >> 32
            order[i] = order[j]
            order[j] = first_row + i
    sync()


def _build(helpers: int) -> Any:
    """Numba's cache watches this file alone, and the closure: `helpers` digests the other files."""

    def train(
        out: Array, seeds: Array, starts: Array, indptr: Array, units: Array, values: Array,
        table: Array, momenta: Array, batch_size: int, rate: float, gaussian: bool, sampled: bool,
        Ws: Array, speeds: Array, Hs: Array, Hts: Array, Vts: Array,
        orders: Array, boundss: Array, actives: Array, ones: Array,
    ) -> None:  # fmt: skip
        """Train an RBM on each run of rows in `starts`. From Ws on: workspace, one for a team."""
        _ = helpers
        slot, slots, team = place()
        n, m = out.shape[1] - 1, out.shape[2] - 1
        W, order, bounds = Ws[slot], orders[slot], boundss[slot]
        arrays = (W, speeds[slot], Hs[slot], Hts[slot], Vts[slot], actives[slot], ones)
        for model in range(slot, len(out), slots):
            seed, rows = seeds[model], starts[model + 1] - starts[model]
            initialise(W, speeds[slot], table, bits(seed, WEIGHTS), n, m, team)
            for epoch in range(len(momenta) - 1):
                shuffle(order, starts[model], rows, bits(seed, STREAMS * epoch + ORDER), team)
                for_h = bits(seed, STREAMS * epoch + HIDDEN) if sampled else -1
                for_v = -1 if gaussian else bits(seed, STREAMS * epoch + VISIBLE)
                for first in range(0, rows, batch_size):
                    size = min(batch_size, rows - first)
                    for r in range(team[0] * team[3] + team[2], size, team[1] * team[3]):
                        bounds[r, 0] = indptr[order[first + r]]
                        bounds[r, 1] = indptr[order[first + r] + 1]
                    sync()
                    momentum = momenta[epoch + (first + size == rows)]
                    step, v0 = W.dtype.type(rate / min(batch_size, rows)), (bounds, units, values)
                    cd_step(arrays, v0, (size, n, m), (for_h, for_v), first, step, momentum, team)
            for i in range(team[0], n + 1, team[1]):
                for j in range(team[2], m + 1, team[3]):
                    out[model, i, j] = W[i, j]
            sync()

    try:
        return kernel(cache=True)(train)
    except RuntimeError:  # neither the package's folder nor the home can be written to
        return kernel(cache=False)(train)


_HELPERS = ("../counter.py", "lanes_cpu.py", "lanes_cuda.py")
train = _build(derive(*((Path(__file__).parent / name).read_bytes() for name in _HELPERS)))
