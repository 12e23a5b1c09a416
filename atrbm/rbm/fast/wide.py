"""The fused kernel's step for wide RBMs, on a CPU. Their weights do not fit in a core's cache.

So a step passes over the weights once, and its update waits for the pass of the next step.

- With Gaussian units, the update that is owed is `speed` + Vt @ `owed`.
- With binary units, a step touches few rows, and momentum alone moves the others. Those are left
  as they are: with (c, d) = lag[i], row i really is W[i] + c speed[i], and has d times that speed.
  And most tags stay off even at the highest input that they could have; theirs is not computed.
"""

from typing import Any

from numba import uintp
from numba.cpython.unsafe.tuple import tuple_setitem

from atrbm.rbm import counter
from atrbm.rbm.backend import Array
from atrbm.rbm.fast.lanes_cpu import (
    TILE,
    add_product,
    at,
    below,
    blank_tile,
    fetch,
    full,
    inline,
    larger,
    load,
    offsets,
    sigmoid,
    store,
    total,
    width,
)

bits = inline(counter.bits)
STRIP = 16  # rows of W that serve all three products while they are in the cache
FEW = 16  # a minibatch of up to so many rows would leave most of the lanes idle
ROUNDING = 0.01  # more than two ways to sum an input can differ by
SPENT = 1e-18  # a share of a row's speed that moves no weight


@inline
def span(array: Array, m: int) -> Any:
    """The columns of the hidden units, a vector at a time."""
    return range(0, m + 1, width(array))


@inline
def add_row(A: Array, r: int, factor: Any, B: Array, k: int, m: int) -> None:
    """A[r] += factor B[k]."""
    for c in span(A, m):
        store(A, r, c, load(A, r, c) + load(B, k, c) * factor)


@inline
def clear(H: Array, m: int) -> None:
    for r in range(len(H)):
        for c in span(H, m):
            store(H, r, c, full(H, 0))


@inline
def activate(out: Array, H: Array, size: int, m: int, factor: Any) -> None:
    """out = factor σ(H). Its padding is zero, and so that of W stays zero."""
    for r in range(size):
        for c in span(H, m):
            store(out, r, c, sigmoid(load(H, r, c)) * factor)
        for j in range(m + 1, out.shape[1]):
            out[r, j] = 0


@inline
def sample(p: Any, key: int, counters: Any, like: Array) -> Any:
    return below(bits(key, counters) >> 8, p * full(like, 2**24))


@inline
def draw_hidden(drawn: Array, H: Array, Ht: Array, shape: Any, key: int, first: int) -> None:
    """`drawn` = H, sampled unless the key is negative. With many rows, Ht is that turned."""
    size, _, m = shape
    for r in range(size):
        for c in span(H, m):
            h, counters = load(H, r, c), offsets(H) + ((first + r) * m + c)
            store(drawn, r, c, h if key < 0 else sample(h, key, counters, H))
    if size > FEW:
        for j in range(m + 1):
            for r in range(size):
                Ht[uintp(j), uintp(r)] = at(drawn, r, j)


@inline
def fetch_tile(array: Array, c: int) -> None:
    for t in range(TILE):
        fetch(array, t, c)


@inline
def visible_inputs(Vt: Array, rows: Array, H: Array, Ht: Array, shape: Any, soon: Array) -> None:
    """Vt = rows @ Hᵀ, for one tile of rows. Meanwhile a tile of `soon` comes into the cache."""
    size, _, m = shape
    if size <= FEW:
        for r in range(size):
            tile = blank_tile(H, TILE)
            for c in span(H, m):
                if r == 0:
                    fetch_tile(soon, c)
                h = load(H, r, c)
                for t in range(TILE):
                    tile = tuple_setitem(tile, t, tile[t] + load(rows, t, c) * h)
            for t in range(TILE):
                Vt[t, r] = total(tile[t])
        return
    for r in range(0, size, width(Vt)):
        tile = blank_tile(H, TILE)
        for c in span(H, m):
            fetch_tile(soon, c)
            tile = add_product(tile, rows, Ht, 0, r, c, min(c + width(H), m + 1))
        for t in range(TILE):
            store(Vt, t, r, tile[t])


@inline
def hidden_inputs(tile: Any, H: Array, V: Array, rows: Array, size: int, c: int) -> None:
    """H += V @ rows at column c, in tiles of this height."""
    for r in range(0, size, len(tile)):
        for t in range(len(tile)):
            tile = tuple_setitem(tile, t, load(H, r + t, c))
        tile = add_product(tile, V, rows, r, c, 0, len(rows))
        for t in range(len(tile)):
            store(H, r + t, c, tile[t])


@inline
def pay(arrays: Any, owed: Array, top: int, m: int, before: int, momentum: Any) -> None:
    """The last step's update, of `before` rows, for the tile of W that starts at row `top`."""
    W, speed, _, _, Vt = arrays
    for c in span(W, m):
        tile = blank_tile(W, TILE)
        for t in range(TILE):
            tile = tuple_setitem(tile, t, load(speed, top + t, c))
        tile = add_product(tile, Vt, owed, top, c, 0, before)
        for t in range(TILE):
            store(W, top + t, c, load(W, top + t, c) + tile[t])
            store(speed, top + t, c, tile[t] * momentum)


@inline
def gaussian_step(
    arrays: Any, spare: Any, v0: Any, shape: Any, key: int, first: int, rate: Any, momentum: Any,
    before: int,
) -> None:  # fmt: skip
    W, speed, H, Ht, Vt = arrays
    drawn, H1, owed, overlaps, _, _ = spare
    bounds, units, values = v0
    size, n, m = shape

    clear(H, m)
    clear(overlaps, before - 1)
    for r in range(size):  # H = v0 (W + speed + Vt owed)
        for k in range(bounds[r, 0], bounds[r, 1]):
            add_row(H, r, values[k], W, units[k], m)
            add_row(H, r, values[k], speed, units[k], m)
            add_row(overlaps, r, values[k], Vt, units[k], before - 1)
    for c in span(W, m):
        hidden_inputs(blank_tile(W, 4), H, overlaps, owed[:before], size, c)
    activate(H, H, size, m, 1)
    draw_hidden(drawn, H, Ht, shape, key, first)

    clear(H1, m)
    for top in range(0, n + 1, STRIP):
        end = min(top + STRIP, n + 1)
        for i in range(top, end, TILE):
            pay(arrays, owed, i, m, before, momentum)
            visible_inputs(Vt[i:], W[i:], drawn, Ht, shape, speed[i + STRIP :])
        for r in range(size if end > n else 0):
            Vt[n, r] = 1
        for c in span(W, m):
            for i in range(top, end):
                fetch(W, i + STRIP, c)
            if size > FEW:
                hidden_inputs(blank_tile(W, TILE), H1, Vt[top:].T, W[top:end], size, c)
            else:
                hidden_inputs(blank_tile(W, 4), H1, Vt[top:].T, W[top:end], size, c)

    activate(owed, H1, size, m, -rate)
    for r in range(size):
        for k in range(bounds[r, 0], bounds[r, 1]):
            add_row(speed, units[k], rate * values[k], H, r, m)


@inline
def settle(W: Array, speed: Array, lag: Array, i: int, m: int) -> None:
    """Write down what row i and its speed really are."""
    if lag[i, 0]:
        for c in span(W, m):
            stored = load(speed, i, c)
            store(W, i, c, load(W, i, c) + stored * lag[i, 0])
            store(speed, i, c, stored * lag[i, 1])
    lag[i, 0], lag[i, 1] = 0, 1


@inline
def note_extremes(to: Array, row: int, H: Array, size: int, m: int) -> None:
    """Write the highest value of each hidden unit in this `row`, and the lowest in the next."""
    for c in span(H, m):
        high, minus_low = full(H, 0), full(H, -1)
        for r in range(size):
            high, minus_low = larger(high, load(H, r, c)), larger(minus_low, load(H, r, c) * -1)
        store(to, row, c, high)
        store(to, row + 1, c, minus_low * -1)


@inline
def draw_visible(Vt: Array, i: int, shape: Any, key: int, first: int) -> bool:
    """Turn the inputs of visible unit i into samples. Returns whether any is on."""
    size, n, _ = shape
    any_on = False
    for left in range(0, size, width(Vt)):
        counters = (offsets(Vt) + (first + left)) * n + i
        on = sample(sigmoid(load(Vt, i, left)), key, counters, Vt) if i < n else full(Vt, 1)
        on = on * below(offsets(Vt), full(Vt, size - left))
        store(Vt, i, left, on)
        any_on |= total(on) > 0
    return any_on


@inline
def binary_step(
    arrays: Any, spare: Any, v0: Any, shape: Any, keys: Any, first: int, rate: Any, momentum: Any
) -> None:
    W, speed, H, Ht, Vt = arrays
    drawn, H1, now, inputs, lag, chosen = spare
    bounds, units, values = v0
    size, n, m = shape

    for i in range(n + 1):
        lag[i, 0] += lag[i, 1]
        lag[i, 1] = lag[i, 1] * momentum if lag[i, 1] > SPENT else 0
    clear(H, m)
    for r in range(size):
        for k in range(bounds[r, 0], bounds[r, 1]):
            settle(W, speed, lag, units[k], m)
            add_row(H, r, values[k], W, units[k], m)
        activate(H[r:], H[r:], 1, m, 1)
        for k in range(bounds[r, 0], bounds[r, 1]):
            add_row(speed, units[k], rate * values[k], H, r, m)
    draw_hidden(drawn, H, Ht, shape, keys[0], first)
    note_extremes(now, TILE, drawn, size, m)

    clear(H1, m)
    count = 0  # of the units that may be on, whose weights wait in `now` until they fill a tile
    for unit in range(n + 1):
        most, behind = full(W, 0), lag[unit, 0]
        for c in span(W, m):
            fetch(W, unit + 2, c)
            fetch(speed, unit + 2, c)
            w = load(W, unit, c) + load(speed, unit, c) * behind
            store(now, count, c, w)
            most = most + larger(w * load(now, TILE, c), w * load(now, TILE + 1, c))
        for left in range(0, size, width(Vt)):
            store(Vt, unit, left, full(Vt, total(most) + ROUNDING))
        if draw_visible(Vt, unit, shape, keys[1], first):
            chosen[count] = unit
            count += 1
        if count == TILE or unit == n:
            visible_inputs(inputs, now, drawn, Ht, shape, now)
            for t in range(count):
                i = chosen[t]
                for left in range(0, size, width(Vt)):
                    store(Vt, i, left, load(inputs, t, left))
                if draw_visible(Vt, i, shape, keys[1], first):
                    settle(W, speed, lag, i, m)
                    for r in range(size):
                        if at(Vt, i, r):
                            add_row(H1, r, 1, W, i, m)
            count = 0

    activate(H1, H1, size, m, -rate)
    for i in range(n + 1):
        if lag[i, 0] == 0 and lag[i, 1] == 1:  # else it was not settled, and no row has it on
            for r in range(size):
                if at(Vt, i, r):
                    add_row(speed, i, 1, H1, r, m)


@inline
def step(
    arrays: Any, spare: Any, v0: Any, shape: Any, keys: Any, first: int, rate: Any, momentum: Any,
    before: int,
) -> None:  # fmt: skip
    """One minibatch, after one of `before` rows. A negative key leaves its layer unsampled."""
    if keys[1] < 0:
        gaussian_step(arrays, spare, v0, shape, keys[0], first, rate, momentum, before)
    else:
        binary_step(arrays, spare, v0, shape, keys, first, rate, momentum)


@inline
def finish(arrays: Any, spare: Any, n: int, m: int, gaussian: bool, before: int) -> None:
    """Make the last update, and leave no lag for the next model."""
    W, speed, lag = arrays[0], arrays[1], spare[4]
    if gaussian:
        for top in range(0, n + 1, TILE):
            pay(arrays, spare[2], top, m, before, 0)
    else:
        for i in range(n + 1):
            add_row(W, i, lag[i, 0] + lag[i, 1], speed, i, m)
            lag[i, 0] = lag[i, 1] = 0
