"""Contrastive divergence in array code, for many RBMs at once, on NumPy or CuPy.

This is the definition of training. It runs whenever someone supplies a step of their own, or asks
for `engine="arrays"`. Otherwise the kernel in `fast/` computes the same numbers sooner. You may
edit this file: `fast/guard.py` then turns the kernel off, and this code runs in its place.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from atrbm.errors import AtrbmError, NotFinite
from atrbm.parameters import Count, CountOrZero, Parametrised, Positive, Share
from atrbm.rbm import counter, kernels
from atrbm.rbm.backend import Array, namespace
from atrbm.rbm.counter import Sampler
from atrbm.rbm.kernels import RBM

WARM_EPOCHS = 5
ROUNDING = 1e-6  # scaled input may pass 0 or 1 by so much


class Training(Parametrised):
    """How to train. The defaults make a standard binary RBM, with Table I's rates.

    Parameters:
        hidden: the number of hidden units.
        epochs, batch_size, learning_rate: 20, 32 and 0.1.
        momentum: (0.5, 0.9), for five epochs and after them; or one number for all.
        gaussian: False. True makes the visible units real (Eq. 13), reconstructed by their mean.
        sample_hidden: True. With False, the hidden units are their probabilities.
    """

    hidden: Count = 20
    epochs: CountOrZero = 20
    batch_size: Count = 32
    learning_rate: Positive = 0.1
    momentum: Share | tuple[Share, Share] = (0.5, 0.9)
    gaussian: bool = False
    sample_hidden: bool = True

    @property
    def rate(self) -> float:
        """The learning rate, bounded for Gaussian units.

        Their reconstruction error has a curvature of up to 1 + hidden, and momentum 0.5 is stable
        while rate × curvature < 3. Up to 24 hidden units, Table I's 0.1 is within the bound.
        """
        bound = 2.5 / (1 + self.hidden)
        return min(self.learning_rate, bound) if self.gaussian else self.learning_rate

    def momentum_in(self, epoch: int) -> float:
        """The momentum in this epoch, counted from 0."""
        if isinstance(self.momentum, int | float):
            return self.momentum
        early, late = self.momentum
        return early if epoch < WARM_EPOCHS else late


type Step = Callable[[RBM, Array, Sampler, Training], RBM]


def cd_gradient(rbm: RBM, v0: Array, sample: Sampler, training: Training) -> RBM:
    """CD-1: ⟨v h⟩ on the data minus ⟨v h⟩ on its reconstruction.

    Every array has the models as its first axis: `v0` is models × rows × visible, the weights are
    models × visible × hidden, and a bias is models × 1 × units. So is the gradient.
    """
    h0 = kernels.hidden_probabilities(rbm, v0)
    h = sample.hidden(h0) if training.sample_hidden else h0
    if training.gaussian:
        v1 = kernels.visible_means(rbm, h)
    else:
        v1 = sample.visible(kernels.visible_probabilities(rbm, h))
    h1 = kernels.hidden_probabilities(rbm, v1)

    rows = v0.shape[1]
    return RBM(
        weights=(v0.swapaxes(1, 2) @ h0 - v1.swapaxes(1, 2) @ h1) / rows,
        visible_bias=(v0 - v1).mean(axis=1, keepdims=True),
        hidden_bias=(h0 - h1).mean(axis=1, keepdims=True),
    )


def fit(Xs: Sequence[Array], seeds: np.ndarray, training: Training, step: Step) -> RBM:
    """Train an RBM on each matrix of floats, in shuffled minibatches, with momentum.

    Returns their parameters stacked, in the shapes that `cd_gradient` describes.
    """
    xp = namespace(Xs[0])
    data = xp.concatenate(Xs)
    rows = np.array([len(X) for X in Xs])
    first_row = rows.cumsum() - rows
    rbms = _initial(xp.asarray(seeds), data, training.hidden)
    velocities = [xp.zeros_like(parameter) for parameter in rbms]

    for epoch in range(training.epochs):
        order = counter.permutations(counter.stream(seeds, epoch, counter.ORDER), rows)
        for models, places in _minibatches(rows, training.batch_size):
            chosen = first_row[models, None] + order[models[:, None], places]
            sample = Sampler(xp.asarray(seeds[models]), epoch, xp.asarray(places))
            # A short last batch takes a short step, so that every row weighs the same.
            fullness = places.shape[1] / np.minimum(training.batch_size, rows[models])
            rates = xp.asarray(training.rate * fullness[:, None, None], data.dtype)

            models = xp.asarray(models)
            now = RBM(*(parameter[models] for parameter in rbms))
            gradient = step(now, data[xp.asarray(chosen)], sample, training)
            for parameter, velocity, slope in zip(rbms, velocities, gradient, strict=True):
                speed = training.momentum_in(epoch) * velocity[models] + rates * slope
                velocity[models] = speed
                parameter[models] += speed
    return rbms


def check_input(values: Array, is_binary: bool, what: str = "an RBM's input") -> None:
    """Refuse what visible units cannot hold. A binary unit's value is its chance of being on."""
    if not values.size:
        return
    lowest, highest = float(values.min()), float(values.max())
    if not np.isfinite([lowest, highest]).all():
        raise NotFinite(f"{what} holds NaN or infinity")
    if is_binary and (lowest < -ROUNDING or highest > 1 + ROUNDING):
        raise AtrbmError(
            f"{what} holds {lowest if lowest < -ROUNDING else highest:.3g}, and a binary RBM needs "
            "values from 0 to 1; scale each column, as in (X - X.min(axis=0)) / np.ptp(X, axis=0)"
        )


def _initial(seeds: Array, data: Array, hidden: int) -> RBM:
    """Weights from N(0, 0.01²), and biases of zero."""
    xp, models, visible = namespace(data), len(seeds), data.shape[1]
    keys = counter.stream(seeds, 0, counter.WEIGHTS)
    counters = xp.arange(visible * hidden, dtype="int64").reshape(visible, hidden)
    quantiles = counter.bits(keys[:, None, None], counters) >> 20
    weights = xp.asarray(counter.INITIAL_WEIGHTS, data.dtype)[quantiles]
    biases = (xp.zeros((models, 1, units), data.dtype) for units in (visible, hidden))
    return RBM(weights, *biases)


def _minibatches(rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One epoch: which models step together, and the places of their rows in the shuffle.

    The full batches come first. Then the short last ones go together by length, so that nothing
    needs padding.
    """
    for start in range(0, rows.max() - size + 1, size):
        models = np.flatnonzero(rows >= start + size)
        yield models, np.tile(np.arange(start, start + size), (len(models), 1))
    left_over = rows % size
    for length in np.unique(left_over[left_over > 0]):
        models = np.flatnonzero(left_over == length)
        yield models, (rows[models] - length)[:, None] + np.arange(length)
