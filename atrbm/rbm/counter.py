"""Random numbers that are a function of (key, counter), so every backend draws the same ones."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from atrbm.rbm.backend import Array

# Each use has a stream of its own in each epoch: its key is bits(key, STREAMS * epoch + use).
WEIGHTS, ORDER, HIDDEN, VISIBLE, STREAMS = range(5)
# N(0, 0.01²) at 4,096 quantiles. A table gives every backend the same bits; log and cos do not.
INITIAL_WEIGHTS = 0.01 * ndtri((np.arange(4096) + 0.5) / 4096)


def bits(key: Any, counter: Any) -> Any:
    """32 random bits. Works on integers, on int64 arrays and inside the fused kernel."""
    x = ((counter * 0x61C88647) ^ key) & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return x ^ (x >> 15)


def uniform(key: int, counter: Array) -> Array:
    """Multiples of 2⁻²⁴ in [0, 1), which float32 holds exactly."""
    return (bits(key, counter) >> 8) / 2**24


def permutation(key: int, n: int) -> list[int]:
    """0 … n − 1 in random order (Fisher–Yates, inside out)."""
    order = [0] * n
    for i in range(n):
        j = bits(key, i) * (i + 1) >> 32
        order[i] = order[j]
        order[j] = i
    return order
