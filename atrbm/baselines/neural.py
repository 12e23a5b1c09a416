"""What the two neural baselines share."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from atrbm.errors import Diverged
from atrbm.models.interface import Model

Parameters = dict[str, Any]
PATIENCE = 3


def glorot(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Random weights that keep a signal's variance from layer to layer."""
    return rng.uniform(-1, 1, (rows, columns)).astype("f4") * (6 / (rows + columns)) ** 0.5


def dense_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Any:
    """A new layer's weights and biases."""
    return glorot(rng, inputs, outputs), np.zeros(outputs, "f4")


def batches(rows: np.ndarray, size: int) -> np.ndarray:
    """Rows of `size`, the last filled up from the start, so that one shape is compiled."""
    return np.resize(rows, (math.ceil(len(rows) / size), size))


class NeuralModel(Model):
    """Stops training early."""

    learns_from = "subset"

    def until_no_better(self, epochs: Iterable[tuple[float, Any]]) -> Any:
        """The state with the least validation loss, once PATIENCE epochs have not bettered it."""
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
