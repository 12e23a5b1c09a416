"""Section II-B to II-D: one user's preference model, with a method for each equation.

An RBM learns which tags go together, its output weights each item's tags, and a second RBM learns
the weighted items. Every matrix is items × tags.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from atrbm.data import Dataset
from atrbm.errors import AtrbmError, NotFinite
from atrbm.keys import derive
from atrbm.method.tags import TagModel, dense, row_by_row
from atrbm.models.interface import Query, checked_scores
from atrbm.rbm import RBM, Training, fit_many, kernels
from atrbm.rbm import training as definition
from atrbm.rbm.backend import Array
from atrbm.rbm.counter import Sampler
from atrbm.rbm.fast import guard
from atrbm.settings import METHOD


class Preference(TagModel):
    """The equations of `atrbm.AtRBM`. In each of them, `self` is the model of one user."""

    attention: bool = True
    _held = METHOD

    X: np.ndarray  # the tags of the user's liked items
    first: RBM  # θ₁, of the attention module
    second: RBM  # θ₂
    query: Query | None  # what the user's model was made from, in a table or a search

    def reconstruction(self, items: Array) -> np.ndarray:
        """Eq. 7: V(x), the `items` passed up through the first RBM and down again."""
        x = self._checked(items)
        if not self.attention:
            raise AtrbmError("this model was made with attention=False, and has no first RBM")
        return kernels.reconstruction(self.first, x)

    def attention_weights(self, items: Array) -> np.ndarray:
        """Eqs. 8 and 9: A(x) = softmax(V(x) W₁ᵀ), for each of the `items`."""
        return kernels.softmax(self.project(self.reconstruction(items), self.first))

    def project(self, v: np.ndarray, rbm: RBM) -> np.ndarray:
        """Eq. 9: `v` Wᵀ, with the weights of `rbm`. If W is not square it must be v W Wᵀ."""
        W = rbm.weights
        if self.settings.projection == "printed" and W.shape[0] == W.shape[1]:
            return v @ W.T
        return v @ W @ W.T

    def attend(self, items: Array) -> np.ndarray:
        """Eqs. 10 and 11: at(x) = x + A(x) ⊙ x, for each of the `items`. Without attention, x."""
        x = self._checked(items)
        return x + self.attention_weights(x) * x if self.attention else x

    def train(self, users: Sequence[Self]) -> None:
        """Fig. 1, for all these `users` together: train θ₁ on X, attend, and train θ₂ on At(X)."""
        seeds = [user.seed for user in users]
        if self.attention:
            firsts = self.train_rbms([user.X for user in users], seeds, gaussian=False)
            for user, rbm in zip(users, firsts, strict=True):
                user.first = rbm
        seconds = self.train_rbms([user.attend(user.X) for user in users], seeds, gaussian=True)
        for user, rbm in zip(users, seconds, strict=True):
            user.second = rbm

    def probabilities(self) -> np.ndarray:
        """Eq. 14: P_u, the chance of each tag in a new individual."""
        self._check_trained()
        attended = self.attend(self.X)
        focus = kernels.softmax(self.project(attended, self.second))
        evidence = (kernels.reconstruction(self.second, attended) + focus).sum(axis=0, dtype=float)
        if self.settings.probability == "printed" or evidence.max() == evidence.min():
            return expit(evidence)
        # As printed it is 1 for every tag. Scale it to as many tags as a liked item has.
        excess = evidence - evidence.min()
        tags_an_item = self.X.sum() / len(self.X)
        return np.minimum(excess * tags_an_item / excess.sum(), 1)

    def energy(self, items: Array) -> np.ndarray:
        """The energy in Eq. 15, for each of the `items`: the second RBM's, at h = P(h | at(x))."""
        v = self.attend(items)
        if self.settings.energy == "free":
            return kernels.free_energy(self.second, v)
        h = kernels.hidden_probabilities(self.second, v)
        if self.settings.energy == "gaussian":
            return kernels.gaussian_energy(self.second, v, h)
        return kernels.energy(self.second, v, h)

    def fitness(self, items: Array) -> np.ndarray:
        """Eq. 15: f̂ = σ((max E − E) ÷ (max E − min E)), with the extremes among the `items`."""
        energies = row_by_row(self._energies, self._checked(items, keep_sparse=True))
        highest, lowest = energies.max(initial=-np.inf), energies.min(initial=np.inf)
        if highest <= lowest:
            return np.full(len(energies), expit(0.5))
        return expit((highest - energies) / (highest - lowest))

    # Training

    def cd_gradient(self, rbm: RBM, v0: Array, sample: Sampler, training: Training) -> RBM:
        """The gradient on one minibatch, for many users' RBMs at once: `atrbm.rbm.cd_gradient`.

        Parameters:
            rbm: weights of users × visible × hidden, and biases of users × 1 × units.
            v0: the minibatch, users × rows × visible.
            sample: its `hidden(p)` and `visible(p)` draw units from their probabilities.
            training: Table I. `training.gaussian` is True for the second RBM.
        """
        return definition.cd_gradient(rbm, v0, sample, training)

    def train_rbms(self, Xs: Sequence[Array], seeds: Sequence[int], gaussian: bool) -> list[RBM]:
        """An RBM for each of `Xs` and `seeds`, by Table I; `gaussian` for real visible units."""
        if not Xs:
            return []
        settings, tags = self.settings, Xs[0].shape[1]
        hidden = max(1, round(settings.hidden_ratio * tags))
        rate, epochs = settings.learning_rate, settings.epochs
        if settings.pace == "gentle":  # every hidden unit adds to the effect of a step
            rate, epochs = min(rate, 1 / (1 + hidden)), 3 * epochs
        plan = Training(
            hidden=hidden,
            epochs=epochs,
            learning_rate=rate,
            momentum=settings.momentum,
            batch_size=settings.batch_size if settings.batch == "mini" else 2**62,
            sample_hidden=settings.hidden_units == "binary",
            gaussian=gaussian,
        )
        vars(self).setdefault("_rates", {})["Gaussian" if gaussian else "binary"] = plan.rate
        is_papers = _IS_UNEDITED and getattr(self.cd_gradient, "__code__", None) is _PAPERS_STEP
        rbms = fit_many(
            Xs,
            seed=[derive(seed, gaussian) for seed in seeds],
            backend=self.backend,
            dtype=settings.dtype_for(tags),
            engine=settings.engine,
            step=None if is_papers else self.cd_gradient,
            **vars(plan),
        )
        for rbm, X in zip(rbms, Xs, strict=True):
            if not len(X):  # with nothing to learn from, the model is uniform
                rbm.weights[:] = 0
        return rbms

    def fit(self, X: Array, dislikes: Array | None = None) -> Self:
        """Learn one user's taste, or get ready for all users of a data set. Returns the model.

        Parameters:
            X: the user's liked items × tags, from 0 to 1; or a `Dataset`, as `Search` needs.
            dislikes: their other items × tags, for a variant that reads `self.dislikes`.
        """
        if isinstance(X, Dataset):
            super().fit(X)
            start = perf_counter()
            no_rows = self.catalogue.rows(np.zeros(0, int))
            Preference.train_rbms(self, [no_rows], [0], gaussian=False)  # loads the kernel
            self._rates: dict[str, float] = {}  # shared with each user's copy
            self.compile_seconds += perf_counter() - start
            return self
        self._become(_matrix(X), self.seed)
        definition.check_input(self.X, is_binary=True, what="X")
        if dislikes is not None:
            self.dislikes = self._checked(dislikes)
            definition.check_input(self.dislikes, is_binary=True, what="dislikes")
        self.train([self])
        return self

    def for_user(self, X: np.ndarray, seed: int) -> Self:
        """A copy of this model that `train` will fit to the liked items `X`, from this `seed`."""
        user = copy(self)
        user._become(X, seed)
        return user

    @cached_property
    def dislikes(self) -> np.ndarray:
        """The tags of the items that the user rated and did not like."""
        self._check_trained()
        return self.disliked_group(self.query) if self.query else self.X[:0]

    def remarks_on_run(self) -> list[str]:
        """The learning rates that ran, where they are not those that were asked for."""
        return super().remarks_on_run() + [
            f"the {kind} RBM's learning rate is capped at {rate:.3g}"
            for kind, rate in self._rates.items()
            if rate != self.settings.learning_rate
        ]

    def __setattr__(self, name: str, value: Any) -> None:
        """`self.epochs = 5` changes the setting, as `epochs=5` does."""
        is_setting = name in METHOD and isinstance(value, int | float | str | tuple | np.generic)
        if is_setting:
            self._set({name: value})
        if not (is_setting and name == "energy"):  # the value would hide the method
            super().__setattr__(name, value)

    def _become(self, X: np.ndarray, seed: int) -> None:
        self._forget()
        self.X = X.astype(self.settings.dtype_for(X.shape[1]), copy=False)
        self.seed, self.query = seed, None

    def _energies(self, items: np.ndarray) -> np.ndarray:
        return checked_scores(self.energy(items), len(items), self, "energy", may_exclude=False)

    def _check_trained(self) -> None:
        if not hasattr(self, "X"):
            raise AtrbmError(
                "this model is not fitted to a user; call fit(X) with liked items × tags"
            )

    def _checked(self, items: Array, keep_sparse: bool = False) -> Any:
        self._check_trained()
        if keep_sparse and sparse.issparse(items) and items.shape[1:] == self.X.shape[1:]:
            return sparse.csr_array(items, dtype=self.X.dtype)
        return _matrix(items, self.X.shape[1], self.X.dtype)


# The kernel computes `cd_gradient` only as it is written above, which has this checksum.
_IS_UNEDITED = guard.checksum(Preference.cd_gradient) == 277328476
_PAPERS_STEP = Preference.cd_gradient.__code__


def _matrix(X: Array, tags: int | None = None, dtype: Any = float) -> np.ndarray:
    if "user_id" in getattr(X, "columns", ()):
        raise AtrbmError(
            "expected items × tags, not ratings; atrbm.Dataset.from_frames takes those"
        )
    try:
        X = np.asarray(dense(X), dtype)
    except TypeError, ValueError:
        raise AtrbmError(f"expected numbers, items × tags; got this {type(X).__name__}") from None
    if X.ndim != 2 or X.shape[1] != (tags or X.shape[1]):
        raise AtrbmError(f"expected finite numbers, items × {tags or 'tags'}; got shape {X.shape}")
    if not np.isfinite(X).all():
        raise NotFinite("expected finite numbers, items × tags; got NaN or infinity")
    return X
