"""The networks' innermost loops, compiled, on matrices of float32. Nobody has to read them."""

from functools import partial

import numpy as np
from numba import uintp

from atrbm.compiled import PLAIN, compiled
from atrbm.rbm.fast.lanes_cpu import TILE, add_product, blank_tile, load_some, store, total, width

HEADS, HEAD = 8, 16  # of attention, and the features of one
summing = partial(compiled, compiler=partial(PLAIN, fastmath={"reassoc", "contract"}))


def times(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """A @ B. At these sizes, BLAS would spend much of its time rearranging them."""
    if len(A) < 8 or B.shape[1] < 32:
        return A @ B
    C, in_rows = aligned(len(A), B.shape[1]), B
    if not B.flags.c_contiguous:
        in_rows = aligned(*B.shape)
        in_rows[:] = B
    _multiply(C, A, in_rows)
    return C


def aligned(rows: int, columns: int) -> np.ndarray:
    """An empty matrix that starts with a line of the cache, so that no vector lies across two."""
    flat = np.empty(rows * columns + 16, "f4")
    skip = -flat.ctypes.data % 64 // 4
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def _multiply(C: np.ndarray, A: np.ndarray, B: np.ndarray) -> None:
    for left in range(0, C.shape[1], width(C)):
        for top in range(0, len(C), TILE):
            r, c = min(top, len(C) - TILE), min(left, C.shape[1] - width(C))  # the last overlap
            tile = add_product(blank_tile(C, TILE), A, B, r, c, 0, len(B))
            for t in range(TILE):
                store(C, r + t, c, tile[t])


@compiled
def head_dots(out: np.ndarray, A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray) -> None:
    """out[pair, head] = A[a[pair]] · B[b[pair]], over that head's features."""
    for pair in range(len(out)):
        one, other = uintp(a[pair]), uintp(b[pair])
        for head in range(HEADS):
            c = head * HEAD
            out[pair, head] = total(load_some(A, one, c, HEAD) * load_some(B, other, c, HEAD))


@compiled
def add_rows(
    A: np.ndarray, a: np.ndarray, factors: np.ndarray, B: np.ndarray, b: np.ndarray
) -> None:
    """A[a[pair]] += factors[pair] B[b[pair]], with a factor for each head's features."""
    for pair in range(len(factors)):
        to, source = uintp(a[pair]), uintp(b[pair])
        for head in range(factors.shape[1]):
            c = head * HEAD
            more = load_some(B, source, c, HEAD) * factors[pair, head]
            store(A, to, c, load_some(A, to, c, HEAD) + more)


@compiled
def add_at(A: np.ndarray, a: np.ndarray, values: np.ndarray) -> None:
    """`np.add.at(A, a, values)`."""
    for pair in range(len(a)):
        row = uintp(a[pair])
        for k in range(A.shape[1]):
            A[row, k] += values[pair, k]


@compiled
def maximum_at(A: np.ndarray, a: np.ndarray, values: np.ndarray) -> None:
    """`np.maximum.at(A, a, values)`, with a column for each head."""
    for pair in range(len(a)):
        row = uintp(a[pair])
        for k in range(HEADS):
            A[row, k] = A[row, k] if A[row, k] > values[pair, k] else values[pair, k]


@summing
def standardise(X: np.ndarray, scales: np.ndarray) -> None:
    """Give each row of X a mean of 0 and a variance of 1, and note what it was multiplied by."""
    count = np.float32(X.shape[1])
    for r in range(len(X)):
        row, mean, variance = X[r], np.float32(0), np.float32(0)
        for k in range(len(row)):
            mean += row[k] / count
        for k in range(len(row)):
            variance += (row[k] - mean) ** 2
        scale = scales[r] = 1 / np.sqrt(variance / count + np.float32(1e-6))
        for k in range(len(row)):
            row[k] = (row[k] - mean) * np.float32(scale)


@summing
def through_standardise(slopes: np.ndarray, X: np.ndarray, scales: np.ndarray) -> None:
    """Turn the `slopes` at the standardised X into those at the X that it was made from."""
    count = np.float32(X.shape[1])
    for r in range(len(X)):
        slope, row, mean, along = slopes[r], X[r], np.float32(0), np.float32(0)
        for k in range(len(row)):
            mean += slope[k]
            along += slope[k] * row[k]
        mean, along, scale = mean / count, along / count, scales[r]
        for k in range(len(row)):
            slope[k] = (slope[k] - mean - along * row[k]) * scale


@compiled
def adamw(state: np.ndarray, step: int, rate: float, decay: float) -> None:
    """One step. The rows of `state` are the values, their slopes, and two moving averages."""
    values, slopes, means, squares = state[0], state[1], state[2], state[3]
    f = np.float32
    kept, mean_scale = f(1 - rate * decay), f(rate / (1 - 0.9**step))
    square_scale = f(1 / (1 - 0.999**step))
    for k in range(len(values)):
        mean = f(0.9) * means[k] + f(0.1) * slopes[k]
        square = f(0.999) * squares[k] + f(0.001) * slopes[k] ** 2
        values[k] = kept * values[k] - mean_scale * mean / (
            np.sqrt(square_scale * square) + f(1e-8)
        )
        means[k] = mean if abs(mean) > f(1e-25) else f(0)  # denormal numbers would be slow
        squares[k] = square if square > f(1e-30) else f(0)
        slopes[k] = 0
