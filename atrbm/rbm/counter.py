"""Random numbers that are a function of (key, counter), so every backend draws the same ones."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from atrbm.rbm.backend import Array, namespace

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


def stream(seeds: Array, epoch: int, use: int) -> Array:
    """The key of one use of random numbers in one epoch, for each seed."""
    return bits(seeds, STREAMS * epoch + use)


def uniform(key: Array, counter: Array) -> Array:
    """Multiples of 2⁻²⁴ in [0, 1), which float32 holds exactly."""
    return (bits(key, counter) >> 8) / 2**24


def permutations(keys: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Row k begins with 0 … lengths[k] − 1 in random order (Fisher–Yates, inside out)."""
    places = np.arange(lengths.max())
    partners = bits(keys[:, None], places) * (places + 1) >> 32
    partners = np.where(places < lengths[:, None], partners, places)  # past its end a row rests
    orders, every = np.zeros_like(partners), np.arange(len(keys))
    for place in places:
        orders[:, place] = orders[every, partners[:, place]]
        orders[every, partners[:, place]] = place
    return orders


class Sampler:
    """Draws the units of one minibatch. Each further call has new random numbers.

    Parameters:
        seeds: one for each model.
        epoch: counted from 0.
        places: models × rows, each row's place in the epoch's shuffle.
    """

    def __init__(self, seeds: Array, epoch: int, places: Array):
        self.keys = {use: stream(seeds, epoch, use) for use in (HIDDEN, VISIBLE)}
        self.places = places

    def hidden(self, probabilities: Array) -> Array:
        """Zeros and ones, from `probabilities` of models × rows × hidden."""
        return self._draw(HIDDEN, probabilities)

    def visible(self, probabilities: Array) -> Array:
        """Zeros and ones, from `probabilities` of models × rows × visible."""
        return self._draw(VISIBLE, probabilities)

    def _draw(self, use: int, probabilities: Array) -> Array:
        units = probabilities.shape[-1]
        counters = self.places[:, :, None] * units + namespace(self.places).arange(units)
        draws = uniform(self.keys[use][:, None, None], counters)
        self.keys[use] = bits(self.keys[use], 0xFFFFFFFF)  # a counter that no unit has
        return (draws < probabilities).astype(probabilities.dtype)
