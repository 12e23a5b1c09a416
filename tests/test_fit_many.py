"""The fused kernel against the array definition: on the CPU, in the CUDA simulator, on a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import atrbm
from atrbm.rbm import Training, backend, fit, fit_many, kernels, many


def matrices(rows, n, seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.random((r, n)) < 0.2) * 1.0 for r in rows]


def flat(rbms):
    return np.concatenate([backend.to_host(part).ravel() for rbm in rbms for part in rbm])


@pytest.fixture
def cupy():
    try:
        return backend.get("cupy")
    except atrbm.AtrbmError:
        pytest.skip("no working GPU")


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
    expected = [fit(X, Training(epochs=7, **plan), seed) for seed, X in enumerate(Xs)]
    found = fit_many(Xs, seed=range(len(Xs)), epochs=7, **plan)
    np.testing.assert_allclose(flat(found), flat(expected), atol=1e-11)


def test_float32_is_float32_and_close():
    Xs, options = matrices([50], 20), {"gaussian": True, "sample_hidden": False}
    single, double = fit_many(Xs, 12, dtype="float32", **options), fit_many(Xs, 12, **options)
    assert (single[0].weights.dtype, single[0].weights.shape) == (np.float32, (20, 12))
    np.testing.assert_allclose(flat(single), flat(double), atol=1e-4)


def test_threads_chunks_and_batch_mates_change_no_bit(monkeypatch):
    Xs, seeds = matrices(range(1, 120, 4), 20), list(range(30))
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
    (rbm,) = fit_many([X], gaussian=gaussian, sample_hidden=False)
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
        ([np.ones((2, 3))], {"batch_size": 0}, "positive"),
        ([np.ones((2, 3))], {"dtype": "int8"}, "float32, float64"),
        ([np.ones((2, 3))], {"backend": "tpu"}, "numpy, cupy"),
        ([np.full((2, 3), 1e307)], {"learning_rate": 100}, "diverged"),
    ],
)
def test_bad_input_is_refused(Xs, options, message):
    with pytest.raises(atrbm.AtrbmError, match=message):
        fit_many(Xs, **options)


SIMULATED_GPU = """
import numpy as np
from atrbm.rbm import Training, fit
from atrbm.rbm.many import train_chunk

for n, gaussian in [(5, True), (34, False)]:  # the dense path, and the sparse one over two strips
    plan = Training(3, epochs=1, batch_size=5, gaussian=gaussian)
    Xs = [(np.random.default_rng(rows).random((rows, n)) < 0.3) * 1.0 for rows in (7, 1)]
    out = train_chunk(Xs, np.array([4, 5]), plan, "float64", np, gpu=True)
    for X, seed, W in zip(Xs, (4, 5), out):
        for found, expected in zip((W[:-1, :-1], W[:-1, -1], W[-1, :-1]), fit(X, plan, seed)):
            np.testing.assert_allclose(found, expected, atol=1e-12)
"""


def test_cuda_path_in_the_simulator():
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    subprocess.run([sys.executable, "-c", SIMULATED_GPU], env=environment, check=True, timeout=280)


@pytest.mark.parametrize("n", [20, 150])
@pytest.mark.parametrize("gaussian", [False, True])
def test_gpu_matches_cpu(cupy, n, gaussian):
    Xs = matrices([0, 1, 40, 300], n)
    expected, on_device = flat(fit_many(Xs, gaussian=gaussian)), list(map(cupy.asarray, Xs))
    for inputs in (Xs, on_device):
        found = fit_many(inputs, gaussian=gaussian, backend="cupy")
        np.testing.assert_allclose(flat(found), expected, atol=1e-9)
    plan = Training(n, gaussian=gaussian)
    np.testing.assert_allclose(flat([fit(on_device[2], plan)]), flat([fit(Xs[2], plan)]), atol=1e-9)


def test_gpu_gives_the_same_lists(cupy):
    from atrbm.experiments.experiment import Experiment

    def scores(name):
        experiment = Experiment(atrbm.load("simulated"), n_runs=2, backend=name)
        return experiment.scores("search", ["RBMEDA", "AtRBMIEDA"], "random:5").nDCG

    assert scores("cupy").equals(scores("numpy"))


def test_rbm_rows_need_no_notebook_or_baseline_library():
    blocked = "jax optax implicit surprise pooch papermill IPython matplotlib joblib tqdm sklearn"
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
