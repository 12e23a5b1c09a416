"""The GPU path without a card: on stand-ins for CuPy and the compiler, and in the real compiler."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from atrbm.rbm import backend, counter, gpu_checks, training

TESTS = Path(__file__).parent
NO_COMPILER = "import sys; sys.modules['numba_cuda_mlir'] = None\n"


def run(code, **variables):
    """The exit status, and all that was printed."""
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def on_stand_in(tmp_path):
    def run_there(code, fault=""):
        path = os.pathsep.join([str(TESTS / "stand_in"), str(TESTS.parent)])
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
    status, said = on_stand_in(NO_COMPILER + WITH_CUPY_ALONE)
    assert status == 0, said
    assert said.count("numba-cuda-mlir is not installed") == 1
    assert len((tmp_path / "log").read_text().split()) == 1


COLLABORATIVE = """
import cupy, numpy as np, atrbm
from atrbm.collaborative.options import VARIANTS
from atrbm.data import simulate

data = simulate(users=30, items=200, mean_ratings=60)
train, test = data.ratings.iloc[::2], data.ratings.iloc[1::2]
for variant in VARIANTS:
    cpu, gpu = (
        atrbm.CollaborativeRBM(variant, epochs=3, hidden=8, backend=name).fit(train, test)
        for name in ("numpy", "cupy")
    )
    assert isinstance(gpu.machine.weights, cupy.ndarray)
    for method in ("mean-field", "exact"):
        np.testing.assert_allclose(gpu.predict(test, method), cpu.predict(test, method), atol=1e-4)

crowd = atrbm.make_model("CrowdRBM", backend="cupy")
assert crowd.fit(data).crowd.backend == "cupy"
for protocol, rows in [("ranking", ["CollaborativeRBM", "CrowdRBM"]), ("search", ["CrowdRBM"])]:
    cpu, gpu = (
        atrbm.compare(data, rows, protocol, users="heaviest:3", n_runs=1, jobs=1, backend=name)
        for name in ("numpy", "cupy")
    )
    assert gpu.scores.nDCG.equals(cpu.scores.nDCG)
    np.testing.assert_allclose(gpu.scores.RMSE, cpu.scores.RMSE, atol=1e-4)
"""


@pytest.mark.slow
def test_the_collaborative_rbms_and_crowd_rbm_give_the_cpus_numbers(on_stand_in):
    status, said = on_stand_in(NO_COMPILER + COLLABORATIVE)
    assert status == 0, said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no cuBLAS", "libcublas"),
        ("wrong in float64", "in float64 differ from the CPU's"),
        ("wrong in float32", "in float32 differ from the CPU's"),
    ],
)
def test_a_broken_cupy_is_refused_in_one_line(on_stand_in, fault, cause):
    command = "import sys; sys.argv = 'atrbm compare simulated AtRBM RBM --backend cupy'.split()"
    status, said = on_stand_in(f"{command}\nfrom atrbm.cli import main\nsys.exit(main())", fault)
    assert status and cause in said and len(said.strip().splitlines()) == 1


WITHOUT_THE_KERNEL = """
import numpy as np
from atrbm.rbm import fit_many, gpu_checks

gpu_checks.KERNEL_SECONDS = {seconds}
for dtype in ("float64", "float32"):
    cpu, gpu = (
        fit_many([np.eye(9, 5)], gaussian=True, sample_hidden=False, dtype=dtype, **how)[0]
        for how in ({{"engine": "arrays"}}, {{"backend": "cupy"}})
    )
    np.testing.assert_allclose(gpu.weights, cpu.weights, atol=1e-6)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no nvvm", "(libnvvm.so: cannot open shared object file)"),
        ("crash", "it crashed"),
        ("hang", "it did not finish"),
        ("no barriers", "in float64 differ from the CPU's"),
        ("kernel wrong in float32", "in float32 differ from the CPU's"),
    ],
)
def test_a_broken_kernel_gives_way_to_the_array_code(on_stand_in, fault, cause):
    code = WITHOUT_THE_KERNEL.format(seconds=1 if fault == "hang" else 300)
    status, said = on_stand_in(code, fault)
    assert status == 0, said
    assert cause in said and "array code" in said and len(said.splitlines()) == 1


@pytest.mark.parametrize("error", [-1e-5, 1e-5])
def test_no_draw_of_the_start_up_check_is_so_close_that_rounding_decides_it(monkeypatch, error):
    def with_an_error(Xs, seeds, plan):
        draw = counter.Sampler._draw
        with monkeypatch.context() as patch:
            patch.setattr(counter.Sampler, "_draw", lambda self, use, p: draw(self, use, p + error))
            return training.fit(Xs, seeds, plan, training.cd_gradient)

    monkeypatch.setattr(backend, "get", lambda name: np)
    gpu_checks._compare_with_cpu(with_an_error)
    error = 0.1
    with pytest.raises(ValueError, match="differ"):
        gpu_checks._compare_with_cpu(with_an_error)


THREAD_BY_THREAD = """
import numpy as np
from atrbm.rbm import fit_many, many
from atrbm.rbm.fast import launch
from atrbm.rbm.gpu_checks import check_backend

check_backend("cupy")
launch.MOST_BLOCKS = 2  # so that a block trains one RBM after another
rng = np.random.default_rng(0)
cases = [(5, 3, True, True), (20, 40, False, False), (47, 3, False, True)]
for tags, hidden, gaussian, sampled in cases:
    Xs = [(rng.random((rows, tags)) < 0.3) * 1.0 for rows in (40, 0, 1)]
    plan = {"hidden": hidden, "epochs": 2, "gaussian": gaussian, "sample_hidden": sampled}
    expected = fit_many(Xs, engine="arrays", **plan)
    definition, many._train_on_arrays = many._train_on_arrays, None  # the kernel must do the work
    found = fit_many(Xs, backend="cupy", **plan)
    many._train_on_arrays = definition
    for theirs, ours in zip(found, expected, strict=True):
        for part, same in zip(theirs, ours, strict=True):
            np.testing.assert_allclose(part, same, rtol=0, atol=1e-12)
"""


@pytest.mark.slow
def test_the_kernels_threads_compute_what_the_definition_does(on_stand_in):
    assert on_stand_in(THREAD_BY_THREAD) == (0, "")


THE_RECORD = """
import atrbm
options = {"users": "heaviest:2", "n_runs": 1, "jobs": 1, "backend": "cupy"}
versions = atrbm.compare("simulated", ["Random", "Popularity"], **options).record["versions"]
print(versions["cupy"], versions.get("numba-cuda-mlir"), sep="; ")
"""


@pytest.mark.slow
def test_the_record_has_cupys_version_and_the_compilers_if_the_kernel_is_used(on_stand_in):
    assert on_stand_in(THE_RECORD) == (0, "stand-in; stand-in compiler\n")
    assert on_stand_in(THE_RECORD, "no nvvm")[1].startswith("stand-in; None\n")


@pytest.mark.slow
def test_the_kernel_compiles_and_links_and_the_compiled_code_matches_the_definition():
    if not find_spec("numba_cuda_mlir"):
        pytest.skip("no CUDA compiler: make .venv/with-cuda")
    assert run((TESTS / "kernel_on_host.py").read_text(encoding="utf-8")) == (0, "")
