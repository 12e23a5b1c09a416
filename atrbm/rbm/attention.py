"""The paper's preference model: an RBM that attends to tags, and a second RBM on what it attends.

Rows are items and columns are tags (Eqs. 3 and 4). docs/method.md explains each reading.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from atrbm.errors import AtrbmError
from atrbm.keys import derive
from atrbm.rbm import kernels
from atrbm.rbm.backend import Array
from atrbm.rbm.kernels import RBM
from atrbm.rbm.many import fit_many
from atrbm.settings import Settings


def project(rbm: RBM, v: Array, settings: Settings) -> Array:
    """Eq. 9: a(V, w) = V Wᵀ. That has a shape only if W is square; otherwise V W Wᵀ."""
    W = rbm.weights
    as_printed = settings.projection == "printed" and W.shape[0] == W.shape[1]
    return (v if as_printed else v @ W) @ W.T


def attention_weights(rbm: RBM, x: Array, settings: Settings) -> Array:
    """Eq. 8: A(x) = softmax(a(V(x), w))."""
    return kernels.softmax(project(rbm, kernels.reconstruction(rbm, x), settings))


def attend(rbm: RBM | None, x: Array, settings: Settings) -> Array:
    """Eqs. 10 and 11: at(x) = x + A(x) ⊙ x. Without an attention RBM, at(x) = x."""
    return x if rbm is None else x + attention_weights(rbm, x, settings) * x


def tag_evidence(rbm: RBM, attended: Array, settings: Settings) -> Array:
    """The sum inside Eq. 14: Σ_i V(x_i) + softmax(x_i Wᵀ), over the attended items of D."""
    focus = kernels.softmax(project(rbm, attended, settings))
    return (kernels.reconstruction(rbm, attended) + focus).sum(axis=0)


def tag_probabilities(evidence: Array, tags_an_item: float, settings: Settings) -> Array:
    """Eq. 14: P_u. As printed it is σ(evidence), which is 1 for every tag, so it is rescaled."""
    if settings.probability == "printed" or evidence.max() == evidence.min():
        return expit(evidence)
    excess = evidence - evidence.min()
    return np.minimum(excess * tags_an_item / excess.sum(), 1)


def fitness(energies: Array, among: Array) -> Array:
    """Eq. 15: f̂ = σ((max E − E) ÷ (max E − min E)), with the extremes taken `among` the set S."""
    if not len(among) or among.max() == among.min():
        return np.full_like(energies, expit(0.5))
    return expit((among.max() - energies) / (among.max() - among.min()))


class Preference(NamedTuple):
    """One user's trained model (Fig. 1)."""

    attention: RBM | None  # θ₁
    rbm: RBM  # θ₂
    settings: Settings

    def energy(self, x: Array) -> Array:
        """The energy in Eq. 15, at h = P(h | at(x))."""
        v = attend(self.attention, x, self.settings)
        if self.settings.energy == "free":
            return kernels.free_energy(self.rbm, v)
        energy = kernels.gaussian_energy if self.settings.energy == "gaussian" else kernels.energy
        return energy(self.rbm, v, kernels.hidden_probabilities(self.rbm, v))

    def probabilities(self, X: Array) -> Array:
        """Eq. 14 for the dominant group X."""
        evidence = tag_evidence(self.rbm, attend(self.attention, X, self.settings), self.settings)
        return tag_probabilities(evidence, X.sum() / max(len(X), 1), self.settings)


def train(
    Xs: Sequence[np.ndarray], seeds: Sequence[int], settings: Settings, backend: str, gaussian: bool
) -> list[RBM]:
    """An RBM for each X, by Table I. With no rows to learn from it is uniform: all zeros."""
    if not Xs:
        return []
    rbms = fit_many(
        Xs,
        hidden=max(1, round(settings.hidden_ratio * Xs[0].shape[1])),
        seed=[derive(seed, gaussian) for seed in seeds],
        backend=backend,
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        batch_size=settings.batch_size if settings.batch == "mini" else 2**62,
        sample_hidden=settings.hidden_units == "binary",
        gaussian=gaussian,
    )
    pairs = zip(rbms, Xs, strict=True)
    return [rbm if len(X) else RBM(*map(np.zeros_like, rbm)) for rbm, X in pairs]


def fit_preferences(
    Xs: Sequence[np.ndarray],
    seeds: Sequence[int],
    settings: Settings,
    backend: str = "numpy",
    attention: bool = True,
) -> list[Preference]:
    """Section II-B for many users at once: train θ₁ on X, attend, and train θ₂ on At(X)."""
    firsts = train(Xs, seeds, settings, backend, gaussian=False) if attention else [None] * len(Xs)
    attended = [attend(rbm, X, settings) for rbm, X in zip(firsts, Xs, strict=True)]
    seconds = train(attended, seeds, settings, backend, gaussian=True)
    return [Preference(*pair, settings) for pair in zip(firsts, seconds, strict=True)]


class AtRBM:
    """The preference model of one user, on plain matrices of items × tags."""

    def __init__(
        self,
        seed: int = 0,
        attention: bool = True,
        settings: Settings | None = None,
        backend: str = "numpy",
    ):
        self.seed, self.attention, self.backend = seed, attention, backend
        self.settings = settings or Settings()

    def fit(self, X: Array) -> Self:
        """Learn from the liked items X."""
        self.X = _matrix(X)
        (self.preference,) = fit_preferences(
            [self.X], [self.seed], self.settings, self.backend, self.attention
        )
        return self

    def attention_weights(self, items: Array) -> np.ndarray:
        """Eq. 8, items × tags."""
        if self.preference.attention is None:
            raise AtrbmError("this model was made with attention=False")
        x = _matrix(items, self.X.shape[1])
        return attention_weights(self.preference.attention, x, self.settings)

    def probabilities(self) -> np.ndarray:
        """Eq. 14: the chance of each tag in a new individual."""
        return self.preference.probabilities(self.X)

    def energy(self, candidates: Array) -> np.ndarray:
        """Each distinct row is computed once, so that equal tags give exactly equal energies."""
        x, row = np.unique(_matrix(candidates, self.X.shape[1]), axis=0, return_inverse=True)
        return self.preference.energy(x)[row.ravel()]

    def fitness(self, candidates: Array) -> np.ndarray:
        """Eq. 15, from σ(0) for the worst candidate to σ(1) for the best."""
        energies = self.energy(candidates)
        return fitness(energies, among=energies)


def _matrix(X: Array, tags: int | None = None) -> np.ndarray:
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
    if X.ndim != 2 or X.shape[1] != (tags or X.shape[1]) or not np.isfinite(X).all():
        raise AtrbmError(f"expected finite numbers, items × {tags or 'tags'}; got shape {X.shape}")
    return X
