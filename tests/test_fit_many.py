"""The fused kernel against the array definition, on the CPU."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import atrbm
from atrbm.rbm import RBM, backend, cd_gradient, fit_many, kernels, many, training


def matrices(rows, n, seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.random((r, n)) < 0.2) * 1.0 for r in rows]


def flat(rbms):
    return np.concatenate([backend.to_host(part).ravel() for rbm in rbms for part in rbm])


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.integers(0, 70), min_size=1, max_size=3),
    n=st.sampled_from([1, 7, 20, 31, 32, 33, 70]),
    hidden=st.sampled_from([1, 5, 16, 32, 45]),
    batch_size=st.sampled_from([5, 32, 1000]),
    gaussian=st.booleans(),
    sample_hidden=st.booleans(),
)
def test_fused_kernel_matches_the_definition(rows, n, **plan):
    Xs = [X * (1.25 if plan["gaussian"] else 1) for X in matrices(rows, n)]
    expected = fit_many(Xs, seed=range(len(Xs)), epochs=7, engine="arrays", **plan)
    found = fit_many(Xs, seed=range(len(Xs)), epochs=7, **plan)
    np.testing.assert_allclose(flat(found), flat(expected), atol=1e-11)


@pytest.mark.slow
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.integers(0, 70), min_size=1, max_size=3),
    shape=st.sampled_from([(201, 3), (7, 207), (223, 64), (224, 255)]),
    batch_size=st.sampled_from([1, 16, 17, 32, 1000]),
    momentum=st.sampled_from([0, 0.1, (0.5, 0.9)]),
    learning_rate=st.sampled_from([0.01, 0.1]),  # the larger turns unused tags far off
    gaussian=st.booleans(),
    sample_hidden=st.booleans(),
)
def test_the_step_for_wide_rbms_matches_the_definition(rows, shape, **plan):
    plan |= {"hidden": shape[1], "epochs": 6}
    used = matrices([1], shape[0], seed=1)[0] * (1.25 if plan["gaussian"] else 0.8)
    Xs = [X * used for X in matrices(rows, shape[0])]
    expected = fit_many(Xs, engine="arrays", **plan)
    np.testing.assert_allclose(flat(fit_many(Xs, **plan)), flat(expected), atol=1e-9)


def test_momentum_and_a_short_last_batch_on_a_worked_example():
    """A gradient of 1 on three rows, in batches of two: a full step, then half a step."""

    def ones(rbm, v0, sample, training):
        return RBM(*map(np.ones_like, rbm))

    options = {"epochs": 1, "batch_size": 2, "momentum": 0.5, "learning_rate": 0.1}
    short, single = fit_many(matrices([3, 1], 2), step=ones, **options)
    np.testing.assert_allclose(short.hidden_bias, 0.1 + (0.5 * 0.1 + 0.05))
    np.testing.assert_allclose(single.hidden_bias, 0.1)


def test_an_own_step_sees_many_models_at_once_and_a_patched_one_runs(monkeypatch):
    Xs, shapes = matrices([40, 64, 70, 8], 6), []

    def noting(rbm, v0, sample, training):
        shapes.append(v0.shape)
        return cd_gradient(rbm, v0, sample, training)

    np.testing.assert_allclose(
        flat(fit_many(Xs, epochs=1, step=noting)), flat(fit_many(Xs, epochs=1)), atol=1e-13
    )
    assert shapes == [(3, 32, 6), (2, 32, 6), (1, 6, 6), (2, 8, 6)]
    monkeypatch.setattr(training, "cd_gradient", noting)
    fit_many(Xs, epochs=1)
    assert len(shapes) == 8


def test_one_momentum_is_the_same_in_every_epoch():
    Xs = matrices([50], 8)
    assert np.array_equal(flat(fit_many(Xs, momentum=0.9)), flat(fit_many(Xs, momentum=(0.9, 0.9))))


def test_float32_is_float32_and_close():
    Xs, options = matrices([50], 20), {"gaussian": True, "sample_hidden": False}
    single, double = fit_many(Xs, 12, dtype="float32", **options), fit_many(Xs, 12, **options)
    assert (single[0].weights.dtype, single[0].weights.shape) == (np.float32, (20, 12))
    np.testing.assert_allclose(flat(single), flat(double), atol=1e-4)


@pytest.mark.parametrize(
    ("tags", "options"),
    [(20, {}), (20, {"engine": "arrays"})]
    + [
        (210, {"dtype": "float32", "sample_hidden": False, "gaussian": gaussian})
        for gaussian in (False, True)
    ],
)
def test_threads_chunks_and_batch_mates_change_no_bit(monkeypatch, tags, options):
    fit_many = partial(atrbm.rbm.fit_many, epochs=6, **options)
    Xs, seeds = matrices(range(1, 120, 4), tags), list(range(30))
    together = flat(fit_many(Xs, seed=seeds, threads=1))
    alone = [fit_many([X], seed=[seed])[0] for X, seed in zip(Xs, seeds, strict=True)]
    assert np.array_equal(together, flat(alone))
    monkeypatch.setattr(many, "CHUNK_BYTES", 10_000)
    assert np.array_equal(together, flat(fit_many(Xs, seed=seeds, threads=3)))
    assert np.array_equal(together, flat(fit_many(list(map(sparse.csr_array, Xs)), seed=seeds)))


def test_one_seed_gives_each_model_its_own_numbers():
    first, second = fit_many(matrices([9], 6) * 2, seed=3)
    assert not np.allclose(first.weights, second.weights)


@pytest.mark.parametrize("gaussian", [False, True])
def test_training_stays_finite_and_learns_at_1000_tags(gaussian):
    rng = np.random.default_rng(0)
    taste = np.where(np.arange(1000) < 20, 0.2, 0.001)
    X, held_out = (rng.random((2, 64, 1000)) < taste) * 1.0
    (rbm,) = fit_many([X], gaussian=gaussian, sample_hidden=False, dtype="float32")
    others = rng.permuted(held_out, axis=1)  # as many tags, but any tags
    assert abs(rbm.weights).max() < 10
    assert (kernels.free_energy(rbm, held_out) < kernels.free_energy(rbm, others)).mean() > 0.9


@pytest.mark.parametrize(
    ("Xs", "options", "message"),
    [
        ([np.ones((2, 3)), np.ones((2, 4))], {}, "same tags"),
        ([np.ones(3)], {}, "same tags"),
        ([np.full((2, 3), np.nan)], {}, "NaN"),
        ([np.ones((2, 3))], {"seed": [1, 2]}, "2 seeds"),
        ([np.ones((2, 3))], {"batch_size": 0}, "above 0"),
        ([np.ones((2, 3))], {"seed": None}, "seed must be a whole number"),
        ([np.ones((2, 3))], {"momentum": 1.5}, "momentum must be"),
        ([np.ones((2, 3))], {"epoch": 1}, "unknown parameter 'epoch'"),
        ([np.full((2, 3), np.nan)], {"engine": "arrays"}, "NaN"),
        ([np.ones((2, 3))], {"dtype": "int8"}, "float32, float64"),
        ([np.ones((2, 3))], {"backend": "tpu"}, "numpy, cupy"),
        ([np.full((2, 3), 1e308)], {"gaussian": True, "momentum": 0.99}, "diverged"),
    ],
)
def test_bad_input_is_refused(Xs, options, message):
    with pytest.raises(atrbm.AtrbmError, match=message):
        fit_many(Xs, **options)


@pytest.mark.slow
def test_rbm_rows_need_no_notebook_or_baseline_library():
    blocked = "jax optax implicit surprise pooch papermill IPython matplotlib joblib tqdm sklearn"
    blocked += " threadpoolctl psutil filelock"
    code = f"""
import sys
sys.modules.update(dict.fromkeys({blocked.split()}))
import atrbm
assert "numpy" not in sys.modules
from atrbm.experiments.experiment import Experiment
rows = Experiment(atrbm.load("simulated"), n_runs=1).scores("ranking", ["AtRBM"], "heaviest:3")
assert len(rows) == 3
"""
    subprocess.run([sys.executable, "-c", code], check=True)
