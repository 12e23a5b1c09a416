"""The store, processes and a Dask cluster all give the serial run's results."""

import os
import threading
import time

import pandas as pd
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments import runner
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.protocol import METRICS
from atrbm.experiments.runner import Runner

DATA = simulate(users=24)
COMPARED = ["algorithm", "user", "run", "generation", *METRICS]
CALLS = []


def noted(data, settings, number):
    CALLS.append(number)
    if number == 13:
        raise RuntimeError("unlucky")
    return pd.DataFrame({"value": [number / 3]})


@pytest.fixture
def run(tmp_path):
    def computed(*numbers, data=DATA, settings=None):
        CALLS.clear()
        results = Runner(tmp_path, jobs=1).map(noted, [(data, settings, n) for n in numbers])
        assert [result.value[0] for result in results] == [n / 3 for n in numbers]
        return CALLS

    return computed


def test_a_stopped_run_goes_on_where_it_stopped(run):
    with pytest.raises(RuntimeError):
        run(1, 2, 13, 3)
    assert run(1, 2, 3) == [3]


def test_other_data_settings_or_code_are_never_served_stale(run, monkeypatch):
    assert run(1) == [1]
    assert run(1) == []
    assert run(1, data=DATA.select(DATA.user_codes > 0)) == [1]
    assert run(1, settings=atrbm.Settings(epochs=3)) == [1]
    monkeypatch.setattr(runner, "code_digest", lambda: "edited")
    assert run(1) == [1]


@pytest.mark.parametrize("damage", [lambda b: b[:50], lambda b: b[:40] + b"\xff" * 8 + b[48:]])
def test_a_damaged_piece_is_computed_again(run, tmp_path, damage):
    run(1)
    (piece,) = tmp_path.iterdir()
    piece.write_bytes(damage(piece.read_bytes()))
    assert run(1) == [1]


def test_an_edited_model_file_is_run_again(tmp_path):
    experiment = Experiment(DATA, n_runs=1, runner=Runner(tmp_path / "store", jobs=1))
    aucs = []
    for sign in ("+1", "-1 "):
        source = (
            f"import atrbm\nclass M(atrbm.Model):\n    score = lambda _, q: q.candidates * {sign}\n"
        )
        (tmp_path / "mine.py").write_text(source)
        aucs.append(experiment.scores("ranking", [f"{tmp_path}/mine.py:M"], "heaviest:1").AUC[0])
    assert aucs[0] == pytest.approx(1 - aucs[1]) != aucs[1]


def scores(**options):
    experiment = Experiment(DATA, n_runs=4, runner=Runner(**options))
    return experiment.scores("search", ["BPRMF", "AtRBMIEDA", "RBMEDA"], "random:8")[COMPARED]


def test_processes_and_a_cluster_that_loses_a_worker_equal_the_serial_run(tmp_path):
    from distributed import Client, LocalCluster

    serial = scores(jobs=1)
    pd.testing.assert_frame_equal(scores(jobs=2), serial, check_exact=True)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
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
