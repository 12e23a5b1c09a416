"""`training.fit` for many RBMs, as one Numba kernel whose one source serves CPU and CUDA.

A team of threads trains one RBM at a time. On a GPU the team is a block, and loops are strided
over it; on a CPU it is one thread whose numbers are SIMD vectors. `launch` imports this file a
second time, as `fused_cuda`, for the GPU. The step here is for narrow RBMs, and `wide` has another.

The biases live in W, as the weights of a last visible and a last hidden unit that are always on.
Arrays are padded to whole tiles and vectors; what the padding holds is never used.

Write `shape[0]` for a matrix, never `len`: numba-cuda-mlir 0.7 compiles that to the matrix's size.
"""

from pathlib import Path
from typing import Any

from numpy import uint64

from atrbm.compiled import compiled
from atrbm.keys import derive
from atrbm.rbm import counter
from atrbm.rbm.backend import Array
from atrbm.rbm.counter import HIDDEN, ORDER, STREAMS, VISIBLE, WEIGHTS
from atrbm.rbm.fast import wide

if __name__.endswith("_cuda"):
    from atrbm.rbm.fast import lanes_cuda as lanes
else:
    from atrbm.rbm.fast import lanes_cpu as lanes  # type: ignore[no-redef]

at, full, load, store, width = lanes.at, lanes.full, lanes.load, lanes.store, lanes.width
inline, offsets, sigmoid, sync = lanes.inline, lanes.offsets, lanes.sigmoid, lanes.sync
bits = inline(counter.bits)
TILE = 4  # rows of a product that are summed at once


@inline
def span(array: Array, stop: int, team: Any) -> Any:
    """This thread's columns."""
    return range(team[2] * width(array), stop, team[3] * width(array))


@inline
def sample(p: Any, key: int, counters: Any, like: Array) -> Any:
    return lanes.below(bits(key, counters) >> 8, p * full(like, 2**24))


@inline
def product(A: Array, B: Array, r: int, c: int, inner: int) -> Any:
    """Rows r to r + 3 of A[:, :inner] @ B[:inner], at column c."""
    c0 = c1 = c2 = c3 = full(B, 0)
    for k in range(inner):
        b = load(B, k, c)
        c0, c1 = c0 + b * at(A, r, k), c1 + b * at(A, r + 1, k)
        c2, c3 = c2 + b * at(A, r + 2, k), c3 + b * at(A, r + 3, k)
    return c0, c1, c2, c3


@inline
def multiply(C: Array, A: Array, B: Array, shape: Any, team: Any) -> None:
    """C = A @ B, for a shape of (rows, inner, columns)."""
    rows, inner, columns = shape
    for c in span(B, columns, team):
        for r in range(TILE * team[0], rows, TILE * team[1]):
            tile = product(A, B, r, c, inner)
            for t in range(TILE):
                store(C, r + t, c, tile[t])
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
            for k in range(uint64(at(bounds, r, 0)), uint64(at(bounds, r, 1))):
                total = total + load(W, units[k], c) * values[k]
            store(H, r, c, total)
        for r in range(team[0], size, team[1]):
            store(H, r, c, sigmoid(load(H, r, c)))
    sync()
    for c in span(W, m + 1, team):
        for r in range(size):
            step = load(H, r, c) * rate
            for k in range(uint64(at(bounds, r, 0)), uint64(at(bounds, r, 1))):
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
            Ht[uint64(j), uint64(r)] = at(H, r, j)
    sync()


@inline
def activate_visible(Vt: Array, shape: Any, key: int, first: int, team: Any) -> None:
    """Turn the inputs of the visible units into samples, unless the key is negative."""
    size, n = shape
    for r in span(Vt, size, team):
        for i in range(team[0], n + 1, team[1]):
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
            active[uint64(end)] = i
            end += at(Vt, i, r) != 0
        bounds[r, 1] = end
    sync()


@inline
def narrow_step(
    arrays: Any, v0: Any, v1: Any, shape: Any, keys: Any, first: int, rate: Any, momentum: Any,
    team: Any,
) -> None:  # fmt: skip
    """One minibatch. `speed` comes and goes already multiplied by the coming step's momentum."""
    W, speed, H, Ht, Vt = arrays
    size, n, m = shape
    sparse_phase(W, speed, H, v0, size, m, rate, team)
    turn_hidden(Ht, H, (size, m), keys[0], first, team)
    multiply(Vt, W, Ht, (n + 1, m + 1, size), team)
    activate_visible(Vt, (size, n), keys[1], first, team)
    dense = keys[1] < 0 or n < 32  # else the sampled reconstruction is worth keeping sparse
    if dense:
        multiply(H, Vt.T, W, (size, n + 1, m + 1), team)
        for c in span(H, m + 1, team):
            for r in range(team[0], size, team[1]):
                store(H, r, c, sigmoid(load(H, r, c)) * -rate)
        sync()
    else:
        list_active(v1[0], v1[1], Vt, size, n, team)
        sparse_phase(W, speed, H, v1, size, m, -rate, team)
    for c in span(W, m + 1, team):
        for i in range(TILE * team[0], n + 1, TILE * team[1]):
            tile = product(Vt, H, i, c, size if dense else 0)
            for t in range(TILE):
                change = load(speed, i + t, c) + tile[t]
                store(W, i + t, c, load(W, i + t, c) + change)
                store(speed, i + t, c, change * momentum)
    sync()


@inline
def initialise(W: Array, speed: Array, table: Array, key: int, n: int, m: int, team: Any) -> None:
    for i in range(team[0], W.shape[0], team[1]):
        drawn = m if i < n else 0
        for c in span(W, drawn, team):
            store(W, i, c, lanes.pick(table, bits(key, offsets(W) + (i * m + c)) >> 20))
        for j in range(drawn + team[2], W.shape[1], team[3]):
            W[i, j] = 1e30 if i == n and j == m else 0  # holds the last hidden unit on
        for c in span(W, m + 1, team):
            store(speed, i, c, full(W, 0))
    sync()


@inline
def shuffle(order: Array, first_row: int, rows: int, key: int, team: Any) -> None:
    """`counter.permutations`, by one thread."""
    if team[0] + team[2] == 0:
        for i in range(rows):
            j = bits(key, i) * (i + 1) >> 32
            order[i] = order[j]
            order[j] = first_row + i
    sync()


def _build(is_wide: bool) -> Any:
    """The kernel. Numba's cache watches this file and the closure, where `helpers` has the rest."""
    names = ("../counter.py", "__init__.py", "lanes_cpu.py", "lanes_cuda.py", "wide.py")
    helpers = derive(*((Path(__file__).parent / name).read_bytes() for name in names))

    def train(
        out: Array, n: int, m: int, seeds: Array, starts: Array,
        indptr: Array, units: Array, values: Array,
        table: Array, momenta: Array, batch_size: int, rate: float, gaussian: bool, sampled: bool,
        speeds: Array, Hs: Array, Hts: Array, Vts: Array, orders: Array, boundss: Array,
        actives: Array, ones: Array, spare: Any,
    ) -> None:  # fmt: skip
        """Train an RBM on each run of rows in `starts`. From `speeds` on: each team's workspace."""
        _ = helpers
        slot, slots, team = lanes.place()
        order, bounds = orders[slot], boundss[slot]
        v0, v1 = (bounds, units, values), (bounds, actives[slot], ones)
        for model in range(slot, out.shape[0], slots):
            seed, rows = seeds[model], starts[model + 1] - starts[model]
            W, speed = lanes.hold(out[model], speeds[slot])
            arrays = (W, speed, Hs[slot], Hts[slot], Vts[slot])
            initialise(W, speed, table, bits(seed, WEIGHTS), n, m, team)
            step, before = W.dtype.type(rate / max(1, min(batch_size, rows))), 0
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
                    shape, keys = (size, n, m), (for_h, for_v)
                    if is_wide:
                        momentum = momenta[epoch]
                        wide.step(arrays, spare, v0, shape, keys, first, step, momentum, before)
                        before = size
                    else:
                        momentum = momenta[epoch + (first + size == rows)]
                        narrow_step(arrays, v0, v1, shape, keys, first, step, momentum, team)
            if is_wide:
                wide.finish(arrays, spare, n, m, gaussian, before)
            else:
                for i in range(team[0], n + 1, team[1]):
                    for c in span(W, m + 1, team):
                        store(out[model], i, c, load(W, i, c))
                sync()

    # The name is that of the cache file, and kernels that shared one would evict each other.
    train.__qualname__ = f"train_{'wide' if is_wide else 'narrow'}_{lanes.DEVICE}"
    return compiled(train, lanes.kernel)


train_narrow, train_wide = _build(is_wide=False), _build(is_wide=True)
