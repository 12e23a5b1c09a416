"""Contrastive divergence with momentum, weight decay and weight averaging."""

from collections.abc import Iterator

import numpy as np

from atrbm.collaborative import kernels
from atrbm.collaborative.kernels import Batch, Cells, Gradient, Machine
from atrbm.collaborative.options import Options
from atrbm.collaborative.ratings import Ratings
from atrbm.rbm.backend import Array, namespace

INITIAL_SPREAD = 0.01
DAMPING = 20  # ratings added to each parameter's count, so that rarely seen ones move slowly
TRAINED = ("weights", "factors", "visible_bias", "conditional", "hidden_bias")


def train(ratings: Ratings, options: Options, rng: np.random.Generator) -> Iterator[Machine]:
    """The machine after each epoch. The next epoch changes its arrays in place."""
    machine = initial_machine(ratings, options, rng)
    optimiser = Momentum(machine, ratings, options)
    mean = copied(machine) if options.averaging else machine
    for epoch in range(options.epochs):
        cases = rng.permutation(len(ratings.cases))
        for batch in ratings.batches(cases, options.batches, options.dropout, rng):
            if len(batch.level):
                steps, at_mean = options.gibbs_steps(epoch), options.reconstruction == "mean"
                optimiser.step(cd_gradient(machine, batch, steps, rng, at_mean))
        if options.averaging:
            for name, array in parameters(mean).items():
                array += (1 - options.averaging) * (getattr(machine, name) - array)
        yield mean


def initial_machine(ratings: Ratings, options: Options, rng: np.random.Generator) -> Machine:
    """Small random weights, or none for a unit without ratings."""
    xp, units, levels = ratings.xp, ratings.shape[1], len(ratings.values)
    shape = units, 1 if options.shared_levels else levels, options.rank or options.hidden
    weights = rng.standard_normal(shape, np.float32)
    weights *= INITIAL_SPREAD
    weights[np.bincount(ratings.unit, minlength=units) == 0] = 0
    factors = rng.standard_normal((options.rank, options.hidden), np.float32) / options.hidden**0.5
    conditional = options.conditional != "off"
    return Machine(
        weights=xp.asarray(weights.reshape(-1, shape[2])),
        visible_bias=xp.zeros((levels, units), np.float32),
        hidden_bias=xp.zeros(options.hidden, np.float32),
        factors=xp.asarray(factors) if options.rank else None,
        conditional=xp.zeros((units, options.hidden), np.float32) if conditional else None,
        values=xp.asarray(ratings.values) if options.shared_levels else None,
        gaussian=options.hidden_units == "gaussian",
    )


def cd_gradient(
    machine: Machine, batch: Batch, steps: int, rng: np.random.Generator, mean: bool = False
) -> Gradient:
    """CD-T: contrast the data with where a Gibbs chain from the data stands after T steps.

    With `mean`, the last step takes the visible units' means. That leaves far less noise.
    """
    offset = kernels.hidden_offset(machine, batch)
    data = model = kernels.phase(machine, batch, offset)
    for step in range(1, steps + 1):
        h = sample_hidden(machine, model.h, rng)
        if mean and step == steps:
            model = kernels.mean_phase(machine, batch.cells, h, offset)
        else:
            level = sample_levels(machine, batch.cells, h, rng)
            model = kernels.phase(machine, batch._replace(level=level), offset)
    return kernels.contrast(machine, batch, data, model)


def sample_hidden(machine: Machine, means: Array, rng: np.random.Generator) -> Array:
    """Random numbers are drawn on the host, so both backends see the same ones."""
    xp = namespace(means)
    if machine.gaussian:
        return means + xp.asarray(rng.standard_normal(means.shape, np.float32))
    on = xp.asarray(rng.random(means.shape, np.float32)) < means + 0.5
    return on.astype(means.dtype) - 0.5


def sample_levels(machine: Machine, cells: Cells, h: Array, rng: np.random.Generator) -> Array:
    """A level for each cell, from p(v | h)."""
    xp = namespace(h)
    left = xp.asarray(rng.random(len(cells.unit), np.float32))
    level = xp.zeros(len(left), np.int32)
    for block in kernels.blocks(left, len(machine.visible_bias)):
        for chance in kernels.level_probabilities(machine, cells.part(block), h)[:-1]:
            left[block] -= chance
            level[block] += left[block] >= 0
    return level


class Momentum:
    """Steps that touch only the rows which a batch uses, so that their cost follows the ratings.

    A parameter's slope is averaged over the ratings that it sees, not over all cases: one rate
    then serves both a famous item and a rare one, and data of any size.
    """

    def __init__(self, machine: Machine, ratings: Ratings, options: Options):
        self.options, self.parameters = options, parameters(machine)
        xp, seen = ratings.xp, np.bincount(ratings.unit, minlength=ratings.shape[1])
        self.velocity = {name: xp.zeros(a.shape, a.dtype) for name, a in self.parameters.items()}
        counts = {
            "weights": seen.repeat(len(machine.weights) // len(seen))[:, None],
            "visible_bias": np.tile(seen, (len(ratings.values), 1)),
            "hidden_bias": np.full(options.hidden, len(ratings.cases)),
            "factors": np.full((options.rank, 1), len(ratings.unit)),
            "conditional": seen[:, None],
        }
        self.rates = {
            name: xp.asarray(options.learning_rate / (count + DAMPING), np.float32)
            for name, count in counts.items()
        }
        decay = options.weight_decay * (len(ratings.unit) / len(ratings.cases)) ** 0.5
        decays = dict.fromkeys(TRAINED, decay) | {
            "weights": decay + options.rating_decay * counts["weights"],
            "conditional": decay * options.conditional_decay,
            "hidden_bias": 0,
        }
        self.decays = {
            name: xp.asarray(decays[name] + np.zeros(count.shape), np.float32)
            for name, count in counts.items()
        }

    def step(self, gradient: Gradient) -> None:
        """Climb one batch's gradient, which is used up."""
        for name, (rows, slope) in gradient.items():
            for block in kernels.blocks(rows, self.parameters[name][0].size):
                self._move(name, rows[block], slope[block])

    def _move(self, name: str, rows: Array, slope: Array) -> None:
        """Δθ = momentum × Δθ + rate × (slope − decay × θ), the slope scaled up to all the data."""
        options, array, velocity = self.options, self.parameters[name], self.velocity[name]
        current = array.take(rows, axis=0)
        slope *= options.batches / (1 - options.dropout)
        slope -= self.decays[name].take(rows, axis=0) * current
        slope *= self.rates[name].take(rows, axis=0)
        slope += options.momentum * velocity.take(rows, axis=0)
        array[rows], velocity[rows] = current + slope, slope


def parameters(machine: Machine) -> dict[str, Array]:
    """The arrays that training changes, by name."""
    return {name: array for name in TRAINED if (array := getattr(machine, name)) is not None}


def copied(machine: Machine) -> Machine:
    """A machine that further training leaves alone."""
    return machine._replace(**{name: a.copy() for name, a in parameters(machine).items()})
