"""`CollaborativeRBM`: fitting, watching and predicting."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from atrbm.collaborative import kernels
from atrbm.collaborative.kernels import Machine
from atrbm.collaborative.options import VARIANTS, Options
from atrbm.collaborative.ratings import Ratings, check_pairs, checked_stars
from atrbm.collaborative.training import copied, train
from atrbm.data import Dataset
from atrbm.errors import AtrbmError, Diverged, unknown
from atrbm.keys import derive
from atrbm.parameters import CountOrZero, Parametrised, checked, declared
from atrbm.rbm.backend import Array, to_host

METHODS = {"mean-field": kernels.mean_field_prediction, "exact": kernels.exact_prediction}
BLOCK = 2**16  # pairs predicted at a time
PROBE = 10_000  # at least this many training ratings, if there are so many, test for divergence
MARGIN = 0.1  # by so many nats a rating, a sound fit may trail a blind guess


class CollaborativeRBM(Parametrised):
    """Predicts stars with one softmax RBM for each item or user, all sharing their weights.

    Parameters:
        variant: "default", or one of the slides' "plain", "gaussian", "conditional", "factored".
        seed: by default 0.
        backend: "numpy" (the default) or "cupy".
        **options: changes to the variant. The model has `per`, `hidden`, `hidden_units`,
            `conditional`, `rank`, `shared_levels` and `own_biases`. Training has `epochs`,
            `batches`, `learning_rate`, `momentum`, `weight_decay`, `max_gibbs_steps`, `rise_every`,
            `dropout`, `averaging` and `patience`. docs/collaborative.md has their values.

    After `fit`: `levels` holds the stars of each rating level, `curve` the validation RMSE after
    each epoch (empty without validation data), and `epoch` the epoch that was kept, from 1.
    """

    _holder, _held = "options", tuple(declared(Options))

    def __init__(
        self, variant: str = "default", *, seed: int = 0, backend: str = "numpy", **options: Any
    ):
        if variant not in VARIANTS:
            raise unknown("variant", variant, VARIANTS)
        self.variant, self.options = variant, VARIANTS[variant]
        super().__init__(**options)
        self.seed = checked("seed", seed, CountOrZero)
        self.backend = backend
        self.hidden_inputs: Array | None = None  # z for every case, once fitted

    def fit(
        self,
        data: Dataset | pd.DataFrame,
        validation: pd.DataFrame | None = None,
        also_rated: pd.DataFrame | None = None,
    ) -> Self:
        """Learn from `data`: a `Dataset`, or a frame of user_id, item_id and rating.

        `validation` holds ratings that are only watched, and with `patience` choose the epoch.
        `also_rated` holds pairs of user_id and item_id that are known to have been rated, such as
        those of a test set. They join a conditional RBM's r; no rating of theirs is read.
        """
        self.hidden_inputs = None
        self._check(validation, also_rated)
        frame = data if isinstance(data, pd.DataFrame) else getattr(data, "ratings", None)
        self.ratings = Ratings(frame, also_rated, self.options, self.backend)
        self.levels = self.ratings.stars
        rng = np.random.default_rng(derive(self.seed, "collaborative"))
        with np.errstate(all="ignore"):
            self._keep_best(train(self.ratings, self.options, rng), validation)
            z = self._hidden_inputs(self.machine)
            self._check_fit(z)
        self.hidden_inputs = z
        return self

    def predict(self, pairs: pd.DataFrame, method: str = "mean-field") -> np.ndarray:
        """The expected stars of each of `pairs`, a frame of user_id and item_id.

        `method` is "mean-field" (the default) or "exact". An unknown user or item gets what the
        biases say of the other, or of everyone.
        """
        return self.predict_levels(pairs, method) @ self.levels

    def predict_levels(self, pairs: pd.DataFrame, method: str = "mean-field") -> np.ndarray:
        """The chance of each level: `pairs` × levels. `method` is "mean-field" or "exact"."""
        if self.hidden_inputs is None:
            raise AtrbmError("this CollaborativeRBM is not fitted; call fit(data) first")
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        check_pairs(pairs, "pairs")
        case, unit = self.ratings.codes(pairs)
        self.ratings.check_known(pairs, case, unit)
        return self._chances(self.machine, self.hidden_inputs, case, unit, method)

    def _check(self, validation: pd.DataFrame | None, also_rated: pd.DataFrame | None) -> None:
        if self.options.patience and validation is None:
            raise AtrbmError("patience needs held-out ratings; pass fit(data, validation=...)")
        if also_rated is not None:
            check_pairs(also_rated, "also_rated")
            if self.options.conditional == "off":
                raise AtrbmError("only a conditional RBM can use also_rated; leave it out")

    def _keep_best(self, epochs: Iterator[Machine], validation: pd.DataFrame | None) -> None:
        """Run the epochs, and keep the last or, with patience, the best."""
        patience = self.options.patience
        self.curve: list[float] = []
        if validation is not None:
            stars, codes = checked_stars(validation, "validation"), self.ratings.codes(validation)
            self.ratings.check_known(validation, *codes)
        for epoch, machine in enumerate(epochs, 1):
            if not np.isfinite(float(machine.hidden_bias.sum())):
                raise self._diverged(f"its weights overflowed in epoch {epoch}")
            if validation is not None:
                chances = self._chances(machine, self._hidden_inputs(machine), *codes)
                self.curve.append(float(np.sqrt(np.mean((chances @ self.levels - stars) ** 2))))
            if not patience or np.argmin(self.curve) == epoch - 1:
                self.machine, self.epoch = copied(machine) if patience else machine, epoch
            elif epoch - self.epoch >= patience:
                break

    def _check_fit(self, z: Array) -> None:
        """Bounded units can hide a runaway, but it is then sure of wrong answers."""
        ratings = self.ratings
        some = slice(None, None, max(1, len(ratings.level) // PROBE))
        chances = self._chances(self.machine, z, ratings.case[some], ratings.unit[some])
        surprise = -np.log(chances[np.arange(len(chances)), ratings.level[some]]).mean()
        if not surprise <= np.log(len(self.levels)) + MARGIN:
            raise self._diverged("it finds its own ratings less likely than a blind guess does")

    def _diverged(self, symptom: str) -> Diverged:
        rate = self.options.learning_rate
        return Diverged(f"the RBM diverged: {symptom}; try a learning_rate below {rate:g}")

    def _hidden_inputs(self, machine: Machine) -> Array:
        parts = [
            kernels.hidden_input(
                machine, kernels.visible_matrix(machine, b), kernels.hidden_offset(machine, b)
            )
            for b in self.ratings.batches(np.arange(self.ratings.shape[0]), self.options.batches)
        ]
        return self.ratings.xp.concatenate(parts)

    def _chances(
        self,
        machine: Machine,
        z: Array,
        case: np.ndarray,
        unit: np.ndarray,
        method: str = "mean-field",
    ) -> np.ndarray:
        chances = np.empty((len(case), len(self.levels)))
        for start in range(0, len(case), BLOCK):
            block = slice(start, start + BLOCK)
            cases, cells = self.ratings.cells(case[block], unit[block])
            chances[block] = to_host(METHODS[method](machine, cells, z[cases])).T
        return chances / chances.sum(axis=1, keepdims=True)
