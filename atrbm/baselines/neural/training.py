"""What the two neural baselines share."""

import math
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

import numpy as np

from atrbm.errors import Diverged
from atrbm.models.interface import Model

type Parameters = dict[str, Any]
PATIENCE = 3


def glorot(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Random weights that keep a signal's variance from layer to layer."""
    return rng.uniform(-1, 1, (rows, columns)).astype("f4") * (6 / (rows + columns)) ** 0.5


def dense_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Any:
    """A new layer's weights and biases."""
    return glorot(rng, inputs, outputs), np.zeros(outputs, "f4")


def batches(rows: np.ndarray, size: int) -> np.ndarray:
    """Rows of `size`, the last filled up from the start, so that all steps are alike."""
    return np.resize(rows, (math.ceil(len(rows) / size), size))


class NeuralModel(Model):
    """Stops training early."""

    learns_from = "subset"

    def compile(self, trial: Callable[[], object]) -> None:
        """Load the compiled loops by a small `trial`, whose time is not the model's."""
        start = perf_counter()
        trial()
        self.compile_seconds += perf_counter() - start

    def until_no_better(self, epochs: Iterable[tuple[float, Any]]) -> Any:
        """The state with the least validation loss, once PATIENCE epochs have not bettered it."""
        # Having freed a block this large, glibc keeps freed memory in place of returning it to the
        # system after every step, which would double the time.
        np.empty(30 * 2**20, "u1")
        self.losses: list[float] = []
        for loss, state in epochs:
            if not np.isfinite(loss):
                raise Diverged(f"{type(self).__name__} diverged")
            if loss < min(self.losses, default=np.inf) - 1e-4:
                best, best_epoch = state, len(self.losses)
            self.losses.append(float(loss))
            if len(self.losses) > best_epoch + PATIENCE:
                break
        return best
