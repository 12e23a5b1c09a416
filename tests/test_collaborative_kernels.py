"""The collaborative RBM's equations, against enumeration and finite differences."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from atrbm.collaborative import kernels
from atrbm.collaborative.kernels import Batch, Cells, Machine
from atrbm.collaborative.training import cd_gradient, parameters, sample_hidden, sample_levels

CASES, UNITS, LEVELS, HIDDEN, RANK = 2, 5, 3, 3, 2
CASE, UNIT = np.array([0, 1, 0, 1, 0]), np.array([0, 0, 1, 2, 3])  # nobody rated unit 4
LEVEL, OTHER_LEVEL = np.array([0, 2, 1, 1, 2]), np.array([1, 2, 0, 2, 0])
NAMES = ("shared", "factored", "conditional", "gaussian")


class Tiny:
    """A random machine, and its energy written out with dense weights."""

    def __init__(self, shared, factored, conditional, gaussian):
        rng = np.random.default_rng(0)

        def draw(*shape):
            return rng.normal(0, 0.5, shape)

        self.machine = Machine(
            weights=draw(UNITS if shared else UNITS * LEVELS, RANK if factored else HIDDEN),
            visible_bias=draw(LEVELS, UNITS),
            hidden_bias=draw(HIDDEN),
            factors=draw(RANK, HIDDEN) if factored else None,
            conditional=draw(UNITS, HIDDEN) if conditional else None,
            values=np.array([-1.0, 0.2, 1.5]) if shared else None,
            gaussian=gaussian,
        )
        self.centre, self.biases = draw(CASES, UNITS), (draw(LEVELS, CASES), draw(LEVELS, UNITS))
        rated = kernels.coo(np.full(len(CASE), 0.7), CASE, UNIT, (CASES, UNITS))
        self.batch = Batch(self.cells(CASE, UNIT), LEVEL, rated if conditional else None)
        # Gaussian units are integrated on a grid, which is exact to rounding for such tails.
        self.states = np.array(
            list(product(np.arange(-12, 12.1, 0.75) if gaussian else [-0.5, 0.5], repeat=HIDDEN))
        )

    def cells(self, case, unit):
        return Cells(case, unit, self.centre[case, unit], *self.biases)

    def energies(self, case, levels, h):
        """E(V, h) for each row of h, where V is {unit: level}."""
        m = self.machine
        weights = m.weights if m.factors is None else m.weights @ m.factors
        energy = -h @ m.hidden_bias + m.gaussian * (h**2).sum(axis=1) / 2
        for unit, k in levels.items():
            if m.values is None:
                energy -= h @ weights[unit * LEVELS + k]
            else:
                energy -= h @ weights[unit] * (m.values[k] - self.centre[case, unit])
            energy -= m.visible_bias[k, unit] + self.biases[0][k, case] + self.biases[1][k, unit]
        if m.conditional is not None:
            energy -= h @ m.conditional[UNIT[case == CASE]].sum(axis=0) * 0.7
        return energy

    def log_weight(self, case, levels):
        return logsumexp(-self.energies(case, levels, self.states))

    def z(self):
        visible = kernels.visible_matrix(self.machine, self.batch)
        offset = kernels.hidden_offset(self.machine, self.batch)
        return kernels.hidden_input(self.machine, visible, offset)


def ratings_of(case, level=LEVEL):
    return dict(zip(UNIT[case == CASE], level[case == CASE], strict=True))


def dense(gradient, machine):
    slopes = {name: np.zeros_like(array) for name, array in parameters(machine).items()}
    for name, (rows, slope) in gradient.items():
        slopes[name][rows] = slope
    return slopes


@pytest.fixture(
    params=product([False, True], repeat=4),
    ids=lambda flags: "-".join(np.array(NAMES)[list(flags)]) or "plain",
)
def tiny(request, monkeypatch):
    monkeypatch.setattr(kernels, "CPU_BLOCK", 7)  # so that every loop has several blocks
    return Tiny(*request.param)


def test_exact_prediction_equals_enumeration(tiny):
    case, unit = np.array([0, 1, 1]), np.array([4, 4, 3])
    expected = [
        softmax([tiny.log_weight(c, ratings_of(c) | {q: k}) for k in range(LEVELS)])
        for c, q in zip(case, unit, strict=True)
    ]
    found = kernels.exact_prediction(tiny.machine, tiny.cells(case, unit), tiny.z())
    np.testing.assert_allclose(found.T, expected, atol=1e-9)


def test_mean_field_prediction_is_the_softmax_at_the_hidden_means(tiny):
    found = kernels.mean_field_prediction(tiny.machine, tiny.cells(*np.array([[1], [4]])), tiny.z())
    means = softmax(-tiny.energies(1, ratings_of(1), tiny.states)) @ tiny.states
    expected = softmax([-tiny.energies(1, {4: k}, means[None])[0] for k in range(LEVELS)])
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-9)


def free_energy_gap(tiny):
    other = tiny.batch._replace(level=OTHER_LEVEL)
    return kernels.free_energy(tiny.machine, other) - kernels.free_energy(tiny.machine, tiny.batch)


def test_free_energy_equals_enumeration(tiny):
    expected = sum(
        tiny.log_weight(case, ratings_of(case))
        - tiny.log_weight(case, ratings_of(case, OTHER_LEVEL))
        for case in range(CASES)
    )
    assert free_energy_gap(tiny) == pytest.approx(expected, abs=1e-9)


def test_gradient_equals_finite_differences_of_the_free_energy(tiny):
    machine, batch = tiny.machine, tiny.batch
    offset = kernels.hidden_offset(machine, batch)
    data, model = (
        kernels.phase(machine, batch._replace(level=level), offset)
        for level in (LEVEL, OTHER_LEVEL)
    )
    slopes = dense(kernels.contrast(machine, batch, data, model), machine)
    for name, array in parameters(machine).items():
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            above = free_energy_gap(tiny)
            array[index] -= 2e-6
            slope = (above - free_energy_gap(tiny)) / 2e-6
            array[index] += 1e-6
            assert slopes[name][index] == pytest.approx(slope, abs=1e-6), (name, index)


def test_the_mean_phase_is_the_average_of_the_sampled_visible_units(tiny):
    machine, batch = tiny.machine, tiny.batch
    offset, h = kernels.hidden_offset(machine, batch), kernels.hidden_means(machine, tiny.z())
    chances = kernels.level_probabilities(machine, batch.cells, h)
    visible, counts = 0, 0
    for levels in product(range(LEVELS), repeat=len(LEVEL)):
        state = kernels.phase(machine, batch._replace(level=np.array(levels)), offset)
        chance = chances[levels, range(len(levels))].prod()
        visible, counts = visible + chance * state.visible.toarray(), counts + chance * state.counts
    mean = kernels.mean_phase(machine, batch.cells, h, offset)
    np.testing.assert_allclose(mean.visible.toarray(), visible, atol=1e-9)
    np.testing.assert_allclose(mean.counts, counts, atol=1e-9)


def test_a_long_chain_gives_the_gradient_of_the_likelihood():
    """Many copies of one case, whose nine possible V can be enumerated."""
    tiny, copies = Tiny(False, False, False, False), 20_000
    tiny.machine.weights[:] *= 3  # slow mixing, so that one step falls short
    choices = [
        dict(zip((0, 2), levels, strict=True)) for levels in product(range(LEVELS), repeat=2)
    ]
    chances = softmax([tiny.log_weight(1, levels) for levels in choices]).reshape(LEVELS, LEVELS)
    expected = np.eye(LEVELS)[[2, 1]] - [chances.sum(axis=1), chances.sum(axis=0)]

    case, unit = np.tile(np.arange(copies), 2), np.repeat([0, 2], copies)
    case_bias = tiny.biases[0][:, [1] * copies]
    cells = Cells(case, unit, np.zeros(len(case)), case_bias, tiny.biases[1])
    batch = Batch(cells, np.repeat([2, 1], copies), None)

    def error(steps):
        gradient = cd_gradient(tiny.machine, batch, steps, np.random.default_rng(0))
        return abs(gradient["visible_bias"][1].T[[0, 2]] / copies - expected).max()

    assert error(20) < 0.012 < 0.03 < error(1)


@pytest.mark.parametrize("gaussian", [False, True])
def test_samples_follow_the_conditionals(gaussian):
    tiny, rng, n = Tiny(True, False, False, gaussian), np.random.default_rng(0), 40_000
    h = sample_hidden(tiny.machine, np.tile([0.3, -0.1, 0.0], (n, 1)), rng)
    np.testing.assert_allclose(h.mean(axis=0), [0.3, -0.1, 0], atol=0.02)
    np.testing.assert_allclose(h.var(axis=0), 1 if gaussian else [0.16, 0.24, 0.25], atol=0.03)

    cells = tiny.cells(np.zeros(n, int), np.ones(n, int))
    shares = np.bincount(sample_levels(tiny.machine, cells, h, rng)) / n
    expected = kernels.level_probabilities(tiny.machine, cells, h)[:, 0]
    np.testing.assert_allclose(shares, expected, atol=0.01)
