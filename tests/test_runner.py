"""The store, processes and a Dask cluster give the serial run's results, and never a stale one."""

import os
import shutil
import subprocess
import sys
import threading
import time
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm import provenance
from atrbm.data import simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.runner import Runner
from atrbm.method import preference
from atrbm.rbm import counter, kernels
from atrbm.rbm.many import THREADS
from atrbm.search import hybrid

DATA = simulate(users=24)
COMPARED = ["algorithm", "user", "run", "generation", *METRICS]
JOBS = [1, pytest.param(2, marks=pytest.mark.slow)]
BY_SIGN = """
import atrbm
{top}
class M(atrbm.Model):
    def score(self, query):
        {inside}
        return SIGN * query.candidates
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(model, jobs=1, data=DATA, settings=None, store="store"):
    """One user's AUC, and the measured seconds, which repeat only if they come from the store."""
    experiment = Experiment(data, settings, n_runs=1, runner=Runner(store, jobs=jobs))
    return experiment.scores("ranking", [model], "heaviest:1").iloc[0]


def pieces():
    return {path.name: path.read_bytes() for path in Path("store").glob("*")}


def write(path, text):
    """With the size and the time of an earlier version, which fools Python's bytecode cache."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text.ljust(600))
    os.utime(path, (1e9, 1e9))


class Up(atrbm.Model):
    def score(self, query):
        return query.candidates


UP = run(Up, store=None).AUC  # with the other sign it is 1 − UP


def test_other_data_settings_or_parameters_are_never_served_stale():
    first = run("AtRBM").seconds
    assert run("AtRBM").seconds == first and len(pieces()) == 1
    run("AtRBM", data=DATA.select(np.arange(len(DATA.ratings)) % 9 > 0))
    run("AtRBM", settings=atrbm.Settings(epochs=3))
    run("AtRBM(epochs=4)")
    assert len(pieces()) == 4


def test_a_stopped_run_goes_on_where_it_stopped():
    write("bad.py", BY_SIGN.format(top="", inside="raise RuntimeError"))
    experiment = Experiment(DATA, n_runs=1, runner=Runner("store", jobs=1))
    with pytest.raises(RuntimeError):
        experiment.scores("ranking", ["RBM", "bad.py:M"], "heaviest:1")
    before = pieces()
    run("RBM")
    assert len(before) == 1 and pieces() == before


@pytest.mark.parametrize("damage", [lambda b: b[:50], lambda b: b[:40] + b"\xff" * 8 + b[48:]])
def test_a_damaged_piece_is_computed_again(damage):
    first = run("RBM")
    (piece,) = Path("store").iterdir()
    piece.write_bytes(damage(piece.read_bytes()))
    second = run("RBM")
    assert second.AUC == first.AUC and second.seconds != first.seconds


@pytest.mark.parametrize("jobs", JOBS)
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("owner", [atrbm.AtRBM, preference.Preference, kernels])
def test_a_patch_runs_here_and_is_never_stored(owner, warm, jobs):
    clean = run("AtRBM", jobs, store="store" if warm else None).AUC
    before, energy = pieces(), owner.energy
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, "energy", lambda *arguments: -energy(*arguments))
        assert pytest.approx(1 - clean) == run("AtRBM", jobs).AUC
        assert "energy" in Experiment(DATA).notes()[-1]
    assert pieces() == before and provenance.changes() == []
    assert clean == run("AtRBM", jobs).AUC


def test_patched_constants_dicts_and_code_count_too(monkeypatch):
    monkeypatch.setattr(hybrid, "TOP", 5)
    monkeypatch.setitem(hybrid.TASTE, "tags", 0.0)
    monkeypatch.setattr(kernels.softmax, "__defaults__", (0,))
    monkeypatch.setattr(kernels, "energy", wraps(kernels.energy)(lambda *_: 0))
    monkeypatch.setattr(counter, "INITIAL_WEIGHTS", 2 * counter.INITIAL_WEIGHTS)
    monkeypatch.setattr(atrbm.Model, "settings", atrbm.Settings(epochs=1))
    assert provenance.changes() == [
        "models.interface.Model.settings",
        "rbm.counter.INITIAL_WEIGHTS",
        "rbm.kernels.energy",
        "rbm.kernels.softmax",
        "search.hybrid.TASTE",
        "search.hybrid.TOP",
    ]


def test_no_module_of_the_package_looks_changed_and_none_installs_a_hook():
    provenance.import_everything()
    assert provenance.changes() == []
    assert not [hook for hook in sys.meta_path if "atrbm" in type(hook).__module__]


EDITED_WHILE_RUNNING = """
import sys
from pathlib import Path
from IPython.extensions.autoreload import superreload
import atrbm

def run():
    result = atrbm.compare("simulated", ["AtRBM"], users="heaviest:1", n_runs=1, jobs=2, store="s")
    is_noted = "changed atrbm" in str(result.record["notes"])
    return round(result.table.AUC[0], 9), is_noted, len(list(Path("s").iterdir()))

auc, *rest = run()
assert rest == [False, 1]
path = Path("atrbm/rbm/kernels.py")
old = "return -(v @ rbm.visible_bias) - (hidden"
new = "return (v @ rbm.visible_bias) + (hidden"
path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
assert run() == (auc, True, 1)
superreload(sys.modules["atrbm.rbm.kernels"])
assert run() == (round(1 - auc, 9), False, 2)
"""


@pytest.mark.slow
def test_an_edit_to_the_package_is_noted_until_it_is_reloaded_and_then_reaches_the_workers():
    shutil.copytree(provenance.PACKAGE, "atrbm")
    environment = os.environ | {"PYTHONPATH": os.getcwd()}
    subprocess.run([sys.executable, "-c", EDITED_WHILE_RUNNING], env=environment, check=True)


@pytest.mark.parametrize("jobs", JOBS)
def test_a_class_from_this_process_runs_here_and_is_never_stored(jobs):
    for sign, expected in ((1, UP), (-1, 1 - UP)):

        class M(atrbm.Model):
            def score(self, query, sign=sign):
                return sign * query.candidates

        assert pytest.approx(expected) == run(M, jobs).AUC
    assert pieces() == {}


@pytest.mark.parametrize("jobs", JOBS)
@pytest.mark.parametrize(
    ("top", "inside", "file", "text"),
    [
        ("from utils import SIGN", "", "m/utils.py", "SIGN = {}"),
        ("", "from utils import SIGN", "m/utils.py", "SIGN = {}"),
        ("from a.b.c import SIGN", "", "m/a/b/c.py", "SIGN = {}"),
        (
            "import sys; sys.path.append('far'); from away import SIGN",
            "",
            "far/away.py",
            "SIGN = {}",
        ),
        ("", "SIGN = int(open('sign.txt').read())", "sign.txt", "{}"),
        ("", "", "m/mine.py", BY_SIGN.format(top="SIGN = {}", inside="")),
    ],
    ids=["helper", "late import", "deep package", "other folder", "data file", "the file itself"],
)
def test_an_edit_to_anything_that_a_model_reads_is_seen(top, inside, file, text, jobs):
    write("m/mine.py", BY_SIGN.format(top=top, inside=inside))
    Path("m/.#mine.py").symlink_to("an editor's lock, which leads nowhere")
    for sign, expected in ((1, UP), (-1, 1 - UP)):
        write(file, text.format(sign))
        assert pytest.approx(expected) == run("m/mine.py:M", jobs).AUC
    assert pieces() == {}


def as_parquet(sign, _):
    pd.DataFrame({"sign": [sign]}).to_parquet("a.parquet")


def as_memmap(sign, _):
    np.array([sign], float).tofile("sign.bin")


def as_new_file(sign, _):
    write(f"signs/{2 - sign}.txt", str(sign))


def as_variable(sign, monkeypatch):
    monkeypatch.setenv("THE_SIGN", str(sign))


@pytest.mark.parametrize("jobs", JOBS)
@pytest.mark.parametrize(
    ("put", "read"),
    [
        (as_parquet, "import pyarrow.parquet as q; SIGN = q.read_table('a.parquet')[0][0].as_py()"),
        (as_memmap, "import numpy; SIGN = numpy.memmap('sign.bin', float)[0]"),
        (as_new_file, "import glob; SIGN = int(open(max(glob.glob('signs/*'))).read())"),
        (as_variable, "import os; SIGN = int(os.environ['THE_SIGN'])"),
    ],
    ids=["parquet", "memmap", "glob", "environment"],
)  # fmt: skip
def test_so_is_a_change_to_anything_else(put, read, jobs, monkeypatch):
    write("mine.py", BY_SIGN.format(top=read, inside=""))
    for sign, expected in ((1, UP), (-1, 1 - UP)):
        put(sign, monkeypatch)
        assert pytest.approx(expected) == run("mine.py:M", jobs).AUC


@pytest.mark.parametrize("jobs", JOBS)
def test_two_folders_each_have_their_own_utils(jobs, monkeypatch):
    monkeypatch.setitem(sys.modules, "utils", type(sys)("utils"))
    vars(sys.modules["utils"]).update(__file__=os.path.abspath("utils.py"), SIGN=0)
    for folder, sign in (("a", 1), ("b", -1)):
        write(f"{folder}/mine.py", BY_SIGN.format(top="", inside="from utils import SIGN"))
        write(f"{folder}/utils.py", f"SIGN = {sign}")
    experiment = Experiment(DATA, n_runs=1, runner=Runner("store", jobs=jobs))
    scores = experiment.scores("ranking", ["a/mine.py:M", "b/mine.py:M"], "heaviest:1")
    assert scores.algorithm.tolist() == ["M in a/mine.py", "M in b/mine.py"]
    assert scores.AUC.tolist() == pytest.approx([UP, 1 - UP])
    assert sys.modules["utils"].SIGN == 0


@pytest.mark.parametrize("jobs", JOBS)
@pytest.mark.parametrize(
    "when", ["patch()", "M.learn = lambda self, data: patch()", "M.__init__ = lambda self: patch()"]
)
@pytest.mark.parametrize(
    ("patch", "named"),
    [
        ("atrbm.AtRBM.energy = lambda self, items: items[:, 0]", "AtRBM.energy"),
        ("atrbm.rbm.training.WARM_EPOCHS = 0", "training.WARM_EPOCHS"),
    ],
)
def test_a_file_that_patches_the_package_is_refused_and_leaves_no_trace(patch, named, when, jobs):
    source = f"import atrbm\ndef patch():\n    {patch}\nclass M(atrbm.AtRBM):\n"
    write("patcher.py", f"{source}    learns_from = 'nothing'\n{when}")
    clean = run("AtRBM", store=None).AUC
    experiment = Experiment(DATA, n_runs=1, runner=Runner("store", jobs=jobs))
    with pytest.raises(atrbm.AtrbmError, match=f"patcher.py changes .*{named}.*override"):
        experiment.scores("ranking", ["patcher.py:M", "AtRBM"], "heaviest:1")
    assert clean == run("AtRBM", jobs).AUC and provenance.changes() == []


@pytest.mark.parametrize("jobs", JOBS)
def test_so_is_any_model_that_patches_it_while_it_scores(jobs):
    class M(Up):
        def score(self, query):
            hybrid.TASTE["tags"] = 0.0
            return query.candidates

    write("mine.py", BY_SIGN.format(top="SIGN = 1", inside="atrbm.search.hybrid.TASTE.clear()"))
    for model in (M, "mine.py:M"):
        with pytest.raises(atrbm.AtrbmError, match=r"changes .*hybrid.TASTE"):
            run(model, jobs)
    assert provenance.changes() == [] and run("hybrid", jobs).AUC == run("hybrid", store=None).AUC


@pytest.mark.parametrize("jobs", JOBS)
def test_a_patch_that_a_model_takes_back_changes_its_own_row_alone(jobs):
    source = """
import atrbm
from unittest import mock
class M(atrbm.AtRBM):
    learns_from = "nothing"
    def train(self, users):
        with mock.patch("atrbm.rbm.counter.Sampler.visible", lambda self, chances: 1 - chances):
            super().train(users)
"""
    write("mine.py", source)
    clean = run("AtRBM", store=None).RMSE
    experiment = Experiment(DATA, n_runs=1, runner=Runner("store", jobs=jobs))
    own, papers = experiment.scores("ranking", ["mine.py:M", "AtRBM"], "heaviest:1").RMSE
    assert own != papers == clean == run("AtRBM", jobs).RMSE


@pytest.mark.parametrize("jobs", JOBS)
def test_a_global_that_a_constructor_sets_holds_for_its_row(jobs):
    top = "import utils\nutils.SIGN = SIGN = 1"
    constructor = "    def __init__(self):\n        super().__init__()\n        utils.SIGN = -1\n"
    write("utils.py", "")
    write("mine.py", BY_SIGN.format(top=top, inside="SIGN = utils.SIGN") + constructor)
    assert pytest.approx(1 - UP) == run("mine.py:M", jobs).AUC


def test_an_instance_of_an_earlier_version_of_a_file_is_not_stored_as_the_new_one():
    write("mine.py", BY_SIGN.format(top="SIGN = 1", inside=""))
    earlier = atrbm.make_model("mine.py:M")
    write("mine.py", BY_SIGN.format(top="SIGN = -1", inside=""))
    assert pytest.approx([UP, 1 - UP]) == [run(earlier, 2).AUC, run("mine.py:M").AUC]


def test_one_job_is_one_thread():
    class Spy(atrbm.Model):
        def score(self, query):
            threads.append(THREADS.get())
            return query.candidates

    threads = []
    run(Spy, jobs=1), run(Spy, jobs=2)
    assert threads == [1, 2]


def scores(**options):
    experiment = Experiment(DATA, n_runs=4, runner=Runner(**options))
    models = ["BPRMF", "AtRBMIEDA", "RBMEDA", "mine.py:M"]
    return experiment.scores("search", models, "random:8")[COMPARED]


@pytest.mark.slow
def test_processes_and_a_cluster_that_loses_a_worker_equal_the_serial_run(tmp_path):
    from distributed import Client, LocalCluster

    write("mine.py", BY_SIGN.format(top="SIGN = 1", inside=""))
    serial = scores(jobs=1)
    pd.testing.assert_frame_equal(scores(jobs=2), serial, check_exact=True)
    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(6000):
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if busy and any(tmp_path.glob("*.parquet")):
                    os.kill(pids[busy[0]], 9)
                    return killed.append(busy[0])
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker, daemon=True)
        killer.start()
        found = scores(store=tmp_path, scheduler=cluster.scheduler_address)
    assert killed
    pd.testing.assert_frame_equal(found, serial, check_exact=True)
