"""The array kernels against enumeration and a worked example."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from atrbm.rbm import RBM, Training, counter, kernels
from atrbm.rbm.training import cd_gradient

rng = np.random.default_rng(0)
TINY = RBM(rng.normal(size=(4, 3)), rng.normal(size=4), rng.normal(size=3))
V, H = (np.array(list(product([0.0, 1.0], repeat=n))) for n in (4, 3))


def spelled_out(v, h):
    W, a, b = TINY
    pairs = sum(v[i] * W[i, j] * h[j] for i in range(4) for j in range(3))
    return -pairs - sum(a * v) - sum(b * h)


ENERGY = np.array([[spelled_out(v, h) for h in H] for v in V])
JOINT = np.exp(-ENERGY)


def test_energy_and_free_energy_match_enumeration():
    np.testing.assert_allclose(kernels.energy(TINY, V[:, None], H[None]), ENERGY)
    np.testing.assert_allclose(kernels.free_energy(TINY, V), -logsumexp(-ENERGY, axis=1))


def test_conditionals_match_enumeration():
    hidden, visible = JOINT @ H / JOINT.sum(1)[:, None], JOINT.T @ V / JOINT.sum(0)[:, None]
    np.testing.assert_allclose(kernels.hidden_probabilities(TINY, V), hidden)
    np.testing.assert_allclose(kernels.visible_probabilities(TINY, H), visible)


def test_gaussian_energy_has_eq_13_as_its_conditional():
    v, h = np.random.default_rng(1).normal(size=(5, 4)), H[5]
    log_density = stats.norm.logpdf(v, kernels.visible_means(TINY, h)).sum(axis=1)
    assert np.ptp(log_density + kernels.gaussian_energy(TINY, v, h)) < 1e-12


def test_cd_step_against_a_worked_example():
    # v0 = (1, 0) gives h0 = σ(ln 3) = 3/4, and the draw 0.5 turns h on. Then P(v) = (3/4, 1/4),
    # the draws (0.8, 0.2) give v1 = (0, 1), and h1 = σ(−ln 3) = 1/4.
    rbm = RBM(np.log([[[3], [1 / 3]]]), np.zeros((1, 1, 2)), np.zeros((1, 1, 1)))
    sample = SimpleNamespace(
        hidden=lambda p: 1.0 * (p > 0.5), visible=lambda p: 1.0 * (p > [0.8, 0.2])
    )
    gradient = cd_gradient(rbm, np.array([[[1.0, 0.0]]]), sample, Training(hidden=1))
    np.testing.assert_allclose(np.concatenate(gradient, axis=None), [0.75, -0.25, 1, -1, 0.5])


def test_the_step_bound_leaves_twenty_tags_alone():
    assert Training(hidden=24, gaussian=True).rate == Training(hidden=400).rate == 0.1
    assert Training(hidden=400, gaussian=True).rate < 0.01


@pytest.mark.parametrize("key", [0, 1, 2**32 - 1])
def test_counter_draws_are_uniform_and_independent(key):
    counters = np.arange(100_000)
    draws = counter.uniform(counter.bits(key, 1), counters)
    assert stats.kstest(draws, "uniform").pvalue > 0.001
    for other in (np.roll(draws, 1), counter.uniform(counter.bits(key, 2), counters)):
        assert abs(np.corrcoef(draws, other)[0, 1]) < 0.015


def test_each_draw_of_a_sampler_is_new():
    sample, half = (
        counter.Sampler(np.array([1]), 0, np.arange(500)[None]),
        np.full((1, 500, 9), 0.5),
    )
    draws = np.reshape([sample.hidden(half), sample.hidden(half), sample.visible(half)], (3, -1))
    assert abs(draws.mean(axis=1) - 0.5).max() < 0.03
    assert abs(np.corrcoef(draws) - np.eye(3)).max() < 0.05


def test_every_permutation_is_equally_likely():
    orders = counter.permutations(counter.bits(0, np.arange(3000)), np.full(3000, 3))
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(found) == 6
    assert stats.chisquare(counts).pvalue > 0.001
