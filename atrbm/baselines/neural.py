"""What the two JAX baselines share."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# XLA sums in an order that depends on its thread count, which it reads when JAX first computes.
os.environ.setdefault("PJRT_NPROC", "1")

import jax
import numpy as np

from atrbm.errors import Diverged
from atrbm.models.interface import Model, Query, Ranking

Parameters = dict[str, Any]
PATIENCE = 3


def glorot(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """Random weights that keep a signal's variance from layer to layer."""
    return rng.uniform(-1, 1, (rows, columns)).astype("f4") * (6 / (rows + columns)) ** 0.5


def dense_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Any:
    """A new layer's weights and biases."""
    return glorot(rng, inputs, outputs), np.zeros(outputs, "f4")


def dense(layer: Any, x: Any) -> Any:
    """x W + b."""
    return x @ layer[0] + layer[1]


def batches(rows: np.ndarray, size: int) -> np.ndarray:
    """Rows of `size`, the last filled up from the start, so that one shape is compiled."""
    return np.resize(rows, (math.ceil(len(rows) / size), size))


class NeuralModel(Model):
    """Stops training early, and counts the time that JAX spends compiling."""

    learns_from = "subset"

    def until_no_better(self, epochs: Iterable[tuple[float, Any]]) -> Any:
        """The state with the least validation loss, once PATIENCE epochs have not bettered it."""
        self.losses: list[float] = []
        with self._counting_compilation():
            for loss, state in epochs:
                if not np.isfinite(loss):
                    raise Diverged(f"{type(self).__name__} diverged")
                if loss < min(self.losses, default=np.inf) - 1e-4:
                    best, best_epoch = state, len(self.losses)
                self.losses.append(float(loss))
                if len(self.losses) > best_epoch + PATIENCE:
                    break
        return best

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        with self._counting_compilation():
            return super().rank(queries)

    @contextmanager
    def _counting_compilation(self) -> Iterator[None]:
        def listen(event: str, duration_secs: float, **_: Any) -> None:
            if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
                self.compile_seconds += duration_secs

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)
