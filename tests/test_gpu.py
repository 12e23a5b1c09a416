"""The GPU path: on a stand-in for CuPy, in the CUDA simulator and compiler, and on a real card."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import atrbm
from atrbm.experiments.experiment import Experiment
from atrbm.rbm import backend, fit_many

TESTS = Path(__file__).parent


def run(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def on_stand_in(tmp_path):
    """Runs code where CuPy is the stand-in, and numba-cuda is not installed."""

    def run_there(code, fault=""):
        path = os.pathsep.join([str(TESTS / "stand_in"), str(TESTS.parent)])
        code = f"import sys; sys.modules['numba_cuda'] = None\n{code}"
        return run(code, PYTHONPATH=path, STAND_IN_LOG=str(tmp_path / "log"), STAND_IN_FAULT=fault)

    return run_there


WITH_CUPY_ALONE = """
import cupy, numpy as np, atrbm
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.runner import Runner
from atrbm.rbm import fit_many

rng = np.random.default_rng(0)
for tags, gaussian in [(6, False), (90, True), (90, False)]:  # the wide ones need several chunks
    Xs = [(rng.random((rows, tags)) < 0.2) * 1.0 for rows in (0, 1, 40, 70, 9, 33)]
    expected = fit_many(Xs, gaussian=gaussian, epochs=6)
    from_host = fit_many(Xs, gaussian=gaussian, epochs=6, backend="cupy")
    resident = fit_many(list(map(cupy.asarray, Xs)), gaussian=gaussian, epochs=6, backend="cupy")
    for ours, copied, kept in zip(expected, from_host, resident, strict=True):
        np.testing.assert_allclose(copied.weights, ours.weights, atol=1e-10)
        np.testing.assert_allclose(kept.visible_bias.get(), ours.visible_bias, atol=1e-10)

data, rows = simulate(users=12, items=300, mean_ratings=60), ["Random", "IEDA", "AtRBMIEDA"]
settings = atrbm.Settings(epochs=2, generations=2)
on_cpu = Experiment(data, settings, n_runs=3)
on_gpu = Experiment(data, settings, n_runs=3, backend="cupy", runner=Runner(jobs=2))
assert sum(task.on_gpu() for _, task in on_gpu.tasks("search", rows, "all")) == 1
assert on_gpu.scores("search", rows, "all").nDCG.equals(on_cpu.scores("search", rows, "all").nDCG)
"""


@pytest.mark.slow
def test_cupy_alone_gives_the_cpus_numbers_and_one_process_feeds_it(on_stand_in, tmp_path):
    assert on_stand_in(WITH_CUPY_ALONE)[0] == 0
    assert len((tmp_path / "log").read_text().split()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"), [("no cuBLAS", "libcublas"), ("wrong numbers", "differ from the CPU's")]
)
def test_a_broken_installation_gives_one_line(on_stand_in, fault, cause):
    command = "sys.argv = 'atrbm compare simulated AtRBM RBM --backend cupy'.split()"
    status, said = on_stand_in(f"{command}\nfrom atrbm.cli import main\nsys.exit(main())", fault)
    assert status and cause in said and len(said.strip().splitlines()) == 1


IN_THE_SIMULATOR = """
import numpy as np
from atrbm.rbm import Training, cd_gradient, training
from atrbm.rbm.fast.launch import train_fused

for n, gaussian in [(5, True), (47, False)]:  # a dense and a sparse reconstruction
    plan, seeds = Training(hidden=3, epochs=1, batch_size=5, gaussian=gaussian), np.array([4, 5])
    Xs = [(np.random.default_rng(rows).random((rows, n)) < 0.3) * 1.0 for rows in (7, 1)]
    fused = train_fused(Xs, seeds, plan, "float64", np, gpu=True)
    for found, expected in zip(fused, training.fit(Xs, seeds, plan, cd_gradient)):
        np.testing.assert_allclose(found.ravel(), expected.ravel(), atol=1e-12)
"""


@pytest.mark.slow
def test_the_kernel_matches_the_definition_in_the_simulator():
    assert run(IN_THE_SIMULATOR, NUMBA_ENABLE_CUDASIM="1") == (0, "")


BY_THE_COMPILER = """
from types import SimpleNamespace
import numba, numpy as np
from cuda.bindings import nvjitlink
from numba import cuda
import numba.cuda.dispatcher as dispatcher
from atrbm.rbm import Training
from atrbm.rbm.fast import fused as on_cpu, launch

dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
fused, calls = launch._fused(True), []
kernel = fused.train_narrow.py_func
assert kernel.__qualname__ != on_cpu.train_narrow.py_func.__qualname__  # the cache file's name
fused.train_narrow = {(1, (32, 4)): lambda *arguments: calls.append(arguments)}
for dtype in ("float32", "float64"):
    launch.train_fused([np.ones((3, 5))], np.array([1]), Training(), dtype, np, gpu=True)
    ptx = cuda.compile_ptx(kernel, tuple(map(numba.typeof, calls[-1])), cc=(9, 0))[0].encode()
    assert b"ld.shared" in ptx
    linker = nvjitlink.create(1, ["-arch=sm_90"])
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx, len(ptx), "kernel")
    nvjitlink.complete(linker)
    assert nvjitlink.get_linked_cubin_size(linker) > 0
"""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("numba_cuda"), reason="no CUDA compiler: make .venv/with-cuda")
def test_the_kernel_compiles_and_links_for_a_real_card():
    assert run(BY_THE_COMPILER) == (0, "")


@pytest.fixture
def cupy():
    try:
        return backend.get("cupy")
    except atrbm.AtrbmError:
        pytest.skip("no working GPU")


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


def test_gpu_gives_the_same_lists(cupy):
    def scores(name):
        experiment = Experiment(atrbm.load("simulated"), n_runs=2, backend=name)
        return experiment.scores("search", ["RBMEDA", "AtRBMIEDA"], "random:5").nDCG

    assert scores("cupy").equals(scores("numpy"))
