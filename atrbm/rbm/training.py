"""Contrastive divergence on one RBM, in array code: the definition that `fit_many` must match."""

from dataclasses import dataclass

from atrbm.errors import AtrbmError
from atrbm.rbm import counter, kernels
from atrbm.rbm.backend import Array, namespace
from atrbm.rbm.kernels import RBM

WARM_EPOCHS = 5


@dataclass(frozen=True)
class Training:
    """How to train. The defaults make a standard binary RBM, with Table I's rates."""

    hidden: int
    epochs: int = 20
    batch_size: int = 32
    learning_rate: float = 0.1
    momentum: tuple[float, float] = (0.5, 0.9)  # for the first WARM_EPOCHS, and after them
    gaussian: bool = False  # real visible units (Eq. 13), reconstructed by their mean
    sample_hidden: bool = True  # False: the hidden units are their probabilities

    def __post_init__(self) -> None:
        if min(self.hidden, self.batch_size) < 1 or self.epochs < 0 or not self.learning_rate > 0:
            raise AtrbmError(f"sizes and the learning rate must be positive in {self}")

    @property
    def rate(self) -> float:
        """The learning rate, bounded for Gaussian units.

        Their reconstruction error has a curvature of up to 1 + hidden, and momentum 0.5 is stable
        while rate × curvature < 3. Up to 24 hidden units, Table I's 0.1 is within the bound.
        """
        bound = 2.5 / (1 + self.hidden)
        return min(self.learning_rate, bound) if self.gaussian else self.learning_rate


def cd_gradient(rbm: RBM, v0: Array, draws: tuple[Array, Array], training: Training) -> RBM:
    """CD-1: ⟨v h⟩ on the data minus ⟨v h⟩ on its reconstruction, given uniform `draws` for h, v."""
    h0 = kernels.hidden_probabilities(rbm, v0)
    h = (draws[0] < h0).astype(v0.dtype) if training.sample_hidden else h0
    if training.gaussian:
        v1 = kernels.visible_means(rbm, h)
    else:
        v1 = (draws[1] < kernels.visible_probabilities(rbm, h)).astype(v0.dtype)
    h1 = kernels.hidden_probabilities(rbm, v1)
    return RBM((v0.T @ h0 - v1.T @ h1) / len(v0), (v0 - v1).mean(axis=0), (h0 - h1).mean(axis=0))


def fit(X: Array, training: Training, seed: int = 0) -> RBM:
    """Train on X (rows × visible, floats) in shuffled minibatches, with momentum."""
    xp = namespace(X)
    (rows, n), m = X.shape, training.hidden

    def stream(epoch: int, use: int) -> int:
        return counter.bits(seed, counter.STREAMS * epoch + use)

    def grid(height: int, width: int) -> Array:
        return xp.arange(height * width, dtype="int64").reshape(height, width)

    quantiles = counter.bits(stream(0, counter.WEIGHTS), grid(n, m)) >> 20
    weights = xp.asarray(counter.INITIAL_WEIGHTS, X.dtype)[quantiles]
    rbm = RBM(weights, xp.zeros(n, X.dtype), xp.zeros(m, X.dtype))
    velocity = [xp.zeros_like(parameter) for parameter in rbm]
    for epoch in range(training.epochs):
        momentum = training.momentum[epoch >= WARM_EPOCHS]
        shuffled = X[xp.asarray(counter.permutation(stream(epoch, counter.ORDER), rows), "int64")]
        for_h = counter.uniform(stream(epoch, counter.HIDDEN), grid(rows, m))
        for_v = counter.uniform(stream(epoch, counter.VISIBLE), grid(rows, n))
        for start in range(0, rows, training.batch_size):
            batch = slice(start, start + training.batch_size)
            gradient = cd_gradient(rbm, shuffled[batch], (for_h[batch], for_v[batch]), training)
            # A short last batch takes a short step, so that every row weighs the same.
            rate = training.rate * len(shuffled[batch]) / min(training.batch_size, rows)
            for parameter, speed, slope in zip(rbm, velocity, gradient, strict=True):
                speed[...] = momentum * speed + rate * slope
                parameter += speed
    return rbm
