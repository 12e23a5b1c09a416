"""The equations of a collaborative RBM, on NumPy or CuPy arrays.

A *case* is whoever owns one RBM (a user on the slides), and a *unit* is one softmax visible unit
(an item on the slides). A case has only the units that it rated. With level k_i at unit i,

    E(V, h) = −Σ_i b_i^{k_i} − h · z(V),    z(V) = c + Σ_i W_i^{k_i} + Σ_i r_i D_i.

Binary hidden units are ±½. That is the slides' model, with b_i^k lower by ½ Σ_j W_ij^k.
Gaussian ones have unit variance, which adds ½‖h‖² to the energy.
"""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from atrbm.rbm.backend import Array, namespace
from atrbm.rbm.kernels import softmax

Sparse = Any  # a SciPy or a CuPy COO matrix
type Gradient = dict[str, tuple[Array, Array]]  # parameter → its rows that change, their slopes
CPU_BLOCK, GPU_BLOCK = 2**16, 2**26  # numbers gathered at a time: a CPU's fit its cache


class Machine(NamedTuple):
    """The parameters that all cases share."""

    weights: Array  # W, or A if factored: a row a unit (shared levels) or a row a unit and level
    visible_bias: Array  # levels × units, added to the biases from the data
    hidden_bias: Array
    factors: Array | None  # B: rank × hidden
    conditional: Array | None  # D: units × hidden
    values: Array | None  # the standardised levels, if W_i^k = (value_k − centre) W_i
    gaussian: bool


class Cells(NamedTuple):
    """Pairs of a case and a unit, and the biases that the data gave those cases and all units."""

    case: Array  # row of the hidden states
    unit: Array
    centre: Array  # the standardised rating that the biases expect
    case_bias: Array  # levels × cases
    unit_bias: Array  # levels × units

    def part(self, block: slice) -> Cells:
        return Cells(self.case[block], self.unit[block], self.centre[block], *self[3:])


class Batch(NamedTuple):
    """Some cases' ratings. In order of unit, each pass reads the weights once, front to back."""

    cells: Cells
    level: Array
    rated: Sparse | None  # r: cases × units


def visible_matrix(machine: Machine, batch: Batch) -> Sparse:
    """V: cases × rows of the weights, with one entry for each rating."""
    cells, (levels, cases) = batch.cells, batch.cells.case_bias.shape
    if machine.values is None:
        entry, row = (
            namespace(cells.centre).ones_like(cells.centre),
            cells.unit * levels + batch.level,
        )
    else:
        entry, row = machine.values.take(batch.level) - cells.centre, cells.unit
    return coo(entry, cells.case, row, (cases, len(machine.weights)))


def hidden_offset(machine: Machine, batch: Batch) -> Array:
    """c + r D, the part of z that the ratings' levels do not change."""
    if machine.conditional is None:
        return machine.hidden_bias
    return machine.hidden_bias + batch.rated @ machine.conditional


def hidden_input(machine: Machine, visible: Sparse, offset: Array) -> Array:
    """z(V): cases × hidden."""
    return offset + _widen(machine, visible @ machine.weights)


def hidden_means(machine: Machine, z: Array) -> Array:
    """E[h | V]: σ(z) − ½ for binary units, z for Gaussian ones."""
    return z if machine.gaussian else namespace(z).tanh(z / 2) / 2


def hidden_log_partition(machine: Machine, z: Array) -> Array:
    """log Σ_h exp(h · z), or the integral for Gaussian units, up to a constant."""
    if machine.gaussian:
        return (z * z).sum(axis=-1) / 2
    xp, size = namespace(z), abs(z)
    return (size / 2 + xp.log1p(xp.exp(-size))).sum(axis=-1)


def data_biases(cells: Cells) -> Array:
    """The part of b_i^k that the data fixed at the start: levels × cells."""
    return cells.case_bias.take(cells.case, axis=1) + cells.unit_bias.take(cells.unit, axis=1)


def visible_biases(machine: Machine, cells: Cells) -> Array:
    """b_i^k: levels × cells."""
    return data_biases(cells) + machine.visible_bias.take(cells.unit, axis=1)


def level_probabilities(machine: Machine, cells: Cells, h: Array) -> Array:
    """p(v_i^k = 1 | h) = softmax_k(b_i^k + h · W_i^k): levels × cells."""
    xp, h, weights = namespace(h), _narrow(machine, h), _by_unit(machine)
    dots = xp.empty((len(cells.unit), weights.shape[1]), h.dtype)
    for block in blocks(cells.unit, weights[0].size):
        left, right = weights.take(cells.unit[block], axis=0), h.take(cells.case[block], axis=0)
        dots[block] = xp.einsum("nkj,nj->nk", left, right)
    drive = dots.T if machine.values is None else machine.values[:, None] * dots.T
    return softmax(visible_biases(machine, cells) + drive, axis=0)


def mean_field_prediction(machine: Machine, cells: Cells, z: Array) -> Array:
    """p(v_q^k = 1 | E[h | V]): one pass up and one down."""
    return level_probabilities(machine, cells, hidden_means(machine, z))


def exact_prediction(machine: Machine, cells: Cells, z: Array) -> Array:
    """p(v_q^k = 1 | V) ∝ exp(b_q^k) Σ_h exp(h · (z + W_q^k)), for a unit q outside V."""
    logits = visible_biases(machine, cells)
    for block in blocks(cells.unit, len(logits) * z.shape[1]):
        weights = _widen(machine, _by_unit(machine).take(cells.unit[block], axis=0))
        if machine.values is not None:
            weights = weights * (machine.values - cells.centre[block, None])[:, :, None]
        logits[:, block] += hidden_log_partition(machine, z[cells.case[block], None] + weights).T
    return softmax(logits, axis=0)


def free_energy(machine: Machine, batch: Batch) -> Array:
    """F(V) = −log Σ_h exp(−E(V, h)), summed over the cases."""
    z = hidden_input(machine, visible_matrix(machine, batch), hidden_offset(machine, batch))
    cell = namespace(z).arange(len(batch.level))
    biases = visible_biases(machine, batch.cells)[batch.level, cell]
    return -biases.sum() - hidden_log_partition(machine, z).sum()


class Phase(NamedTuple):
    """One state of a Gibbs chain."""

    counts: Array  # how often each unit is at each level: levels × units
    visible: Sparse
    h: Array  # E[h | V]


def phase(machine: Machine, batch: Batch, offset: Array) -> Phase:
    """The batch's visible units, and the hidden means that they give."""
    visible, (levels, units) = visible_matrix(machine, batch), machine.visible_bias.shape
    place = batch.cells.unit * levels + batch.level
    counts = namespace(place).bincount(place, minlength=units * levels).reshape(units, levels).T
    return Phase(counts, visible, hidden_means(machine, hidden_input(machine, visible, offset)))


def mean_phase(machine: Machine, cells: Cells, h: Array, offset: Array) -> Phase:
    """The same, with every visible unit at its mean given `h`, in place of a sampled level."""
    xp, (levels, units) = namespace(h), machine.visible_bias.shape
    chances, shape = level_probabilities(machine, cells, h), (len(h), len(machine.weights))
    if machine.values is None:
        rows = cells.unit * levels + xp.arange(levels)[:, None]
        visible = coo(chances.ravel(), xp.tile(cells.case, levels), rows.ravel(), shape)
    else:
        visible = coo(machine.values @ chances - cells.centre, cells.case, cells.unit, shape)
    counts = xp.stack([xp.bincount(cells.unit, chance, units) for chance in chances])
    return Phase(counts, visible, hidden_means(machine, hidden_input(machine, visible, offset)))


def contrast(machine: Machine, batch: Batch, data: Phase, model: Phase) -> Gradient:
    """⟨v h⟩_data − ⟨v h⟩_model and its kin: the gradient of F(V_model) − F(V_data)."""
    xp, change = namespace(data.h), data.h - model.h
    visible = _sparse_module(data.h).vstack([data.visible, model.visible], format="coo")
    h = xp.concatenate([data.h, -model.h])
    gradient: Gradient = {
        "weights": _transposed_product(visible, _narrow(machine, h)),
        "visible_bias": _every_row((data.counts - model.counts).astype(h.dtype)),
        "hidden_bias": _every_row(change.sum(axis=0)),
    }
    if machine.factors is not None:
        gradient["factors"] = _every_row((visible @ machine.weights).T @ h)
    if machine.conditional is not None:
        gradient["conditional"] = _transposed_product(batch.rated, change)
    return gradient


def unit_weights(machine: Machine) -> Array:
    """Units × hidden: W_i or, with a weight for each level, its slope from the lowest level up."""
    weights = _widen(machine, _by_unit(machine))
    if machine.values is not None:
        return weights[:, 0]
    return (weights[:, -1] - weights[:, 0]) / weights.shape[1]


def coo(data: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    """A sparse matrix on the backend of `data`."""
    return _sparse_module(data).coo_array((data, (rows, columns)), shape=shape)


def blocks(rows: Array, width: int) -> list[slice]:
    """Runs of rows that bound the memory of gathering `width` numbers for each."""
    size = max(1, (CPU_BLOCK if namespace(rows) is np else GPU_BLOCK) // width)
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def _sparse_module(array: Array) -> Any:
    return sparse if namespace(array) is np else import_module("cupyx.scipy.sparse")


def _transposed_product(matrix: Sparse, dense: Array) -> tuple[Array, Array]:
    """The columns that a sparse matrix uses, and only those rows of matrixᵀ dense."""
    xp = namespace(dense)
    used = xp.zeros(matrix.shape[1], bool)
    used[matrix.col] = True
    rows, position = xp.flatnonzero(used), used.cumsum(dtype=matrix.col.dtype) - 1
    packed = coo(matrix.data, position.take(matrix.col), matrix.row, (len(rows), len(dense)))
    return rows, packed @ dense


def _every_row(slope: Array) -> tuple[Array, Array]:
    return namespace(slope).arange(len(slope)), slope


def _by_unit(machine: Machine) -> Array:
    """The weights as units × (levels, or 1 if they are shared) × (hidden, or rank)."""
    return machine.weights.reshape(machine.visible_bias.shape[1], -1, machine.weights.shape[1])


def _widen(machine: Machine, x: Array) -> Array:
    return x if machine.factors is None else x @ machine.factors


def _narrow(machine: Machine, h: Array) -> Array:
    return h if machine.factors is None else h @ machine.factors.T
