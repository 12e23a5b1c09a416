"""An RBM's conditionals and energies, on NumPy or CuPy arrays.

Rows are items: `v` is rows × visible and `h` is rows × hidden. The conditionals also take a
stack of models, as training does.
"""

from typing import NamedTuple

import numpy as np

from atrbm.rbm.backend import Array
from atrbm.rbm.fast.products import sigmoid, times


class RBM(NamedTuple):
    """θ = {w, a, b}: `weights` of visible × hidden, `visible_bias` and `hidden_bias`."""

    weights: Array
    visible_bias: Array
    hidden_bias: Array


def hidden_inputs(rbm: RBM, v: Array) -> Array:
    """b + v W."""
    return rbm.hidden_bias + times(v, rbm.weights)


def hidden_probabilities(rbm: RBM, v: Array) -> Array:
    """Eqs. 5 and 12: P(h = 1 | v) = σ(b + v W)."""
    return sigmoid(hidden_inputs(rbm, v))


def visible_means(rbm: RBM, h: Array) -> Array:
    """Eq. 13: the mean a + h Wᵀ of Gaussian visible units."""
    return rbm.visible_bias + h @ rbm.weights.swapaxes(-1, -2)


def visible_probabilities(rbm: RBM, h: Array) -> Array:
    """Eq. 6: P(v = 1 | h) = σ(a + h Wᵀ)."""
    return sigmoid(visible_means(rbm, h))


def reconstruction(rbm: RBM, v: Array) -> Array:
    """Eq. 7: V(x), one pass up and one down."""
    return visible_probabilities(rbm, hidden_probabilities(rbm, v))


def energy(rbm: RBM, v: Array, h: Array) -> Array:
    """E(v, h) = −a·v − b·h − vᵀ W h, for each row."""
    return -(v @ rbm.visible_bias) - (hidden_inputs(rbm, v) * h).sum(axis=-1)


def gaussian_energy(rbm: RBM, v: Array, h: Array) -> Array:
    """E(v, h) = ½‖v − a‖² − b·h − vᵀ W h, the energy whose conditional is Eq. 13."""
    return energy(rbm, v, h) + ((v**2).sum(axis=-1) + (rbm.visible_bias**2).sum()) / 2


def free_energy(rbm: RBM, v: Array) -> Array:
    """F(v) = −log Σ_h exp(−E(v, h)) = −a·v − Σ_j softplus(b + v W)_j."""
    return -(v @ rbm.visible_bias) - np.logaddexp(0, hidden_inputs(rbm, v)).sum(axis=-1)


def pseudo_log_likelihood(rbm: RBM, v: Array) -> Array:
    """Σ_i log P(v_i | the other units), for each binary row. It needs no partition function."""
    totals = np.zeros_like(v, float, shape=len(v))
    for number, row in enumerate(v):
        inputs, flip = rbm.hidden_bias + row @ rbm.weights, 1 - 2 * row
        flipped = inputs + flip[:, None] * rbm.weights  # a row for each visible unit
        softplus_change = np.logaddexp(0, flipped) - np.logaddexp(0, inputs)
        log_odds_of_flip = flip * rbm.visible_bias + softplus_change.sum(axis=1)
        totals[number] = -np.logaddexp(0, log_odds_of_flip).sum()
    return totals


def softmax(x: Array, axis: int = -1) -> Array:
    """exp(x), scaled to a sum of 1 along the axis."""
    exponentials = np.exp(x - x.max(axis=axis, keepdims=True))
    return exponentials / exponentials.sum(axis=axis, keepdims=True)
