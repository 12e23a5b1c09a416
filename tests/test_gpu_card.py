"""The GPU path on a real card. The tests of `atrbm.rbm` also run on a GPU image's Python 3.12."""

import sys

import numpy as np
import pytest

import atrbm
from atrbm.rbm import backend, fit_many
from atrbm.rbm.gpu_checks import kernel_works


@pytest.fixture(autouse=True)
def cupy():
    try:
        return backend.get("cupy")
    except atrbm.AtrbmError:
        pytest.skip("no working GPU")


def test_the_kernel_is_used():
    pytest.importorskip("numba_cuda_mlir")
    assert kernel_works()


@pytest.mark.parametrize("n", [20, 47, 150])
@pytest.mark.parametrize("gaussian", [False, True])
def test_gpu_matches_cpu(cupy, n, gaussian):
    rng = np.random.default_rng(0)
    Xs = [(rng.random((rows, n)) < 0.2) * 1.0 for rows in (0, 1, 40, 300)]
    expected = fit_many(Xs, gaussian=gaussian)
    for inputs in (Xs, list(map(cupy.asarray, Xs))):
        for engine in ("fused", "arrays"):
            found = fit_many(inputs, gaussian=gaussian, backend="cupy", engine=engine)
            for theirs, ours in zip(found, expected, strict=True):
                for part, same in zip(theirs, ours, strict=True):
                    np.testing.assert_allclose(backend.to_host(part), same, atol=1e-9)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="only atrbm.rbm runs on this Python")
def test_gpu_gives_the_same_lists():
    from atrbm.experiments.experiment import Experiment

    def scores(name):
        experiment = Experiment(atrbm.load("simulated"), n_runs=2, backend=name)
        return experiment.scores("search", ["RBMEDA", "AtRBMIEDA"], "random:5").nDCG

    assert scores("cupy").equals(scores("numpy"))
