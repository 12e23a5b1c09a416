"""What saves time must change no result, and a default run must take minutes."""

from dataclasses import replace

import numpy as np
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments.paper import TABLE3, Paper
from atrbm.experiments.runner import Runner
from atrbm.rbm.fast import products


def own(**shape):
    return replace(simulate(**shape), source=None, name="own")


def test_the_quick_product_and_sigmoid_are_the_plain_ones():
    rng = np.random.default_rng(0)
    v, W = rng.random((9, 300)) * (rng.random((9, 300)) < 0.01), rng.normal(size=(300, 200))
    v[[0, 4, 8]] = 0
    np.testing.assert_allclose(products.times(v, W), v @ W, atol=1e-14)
    x = np.linspace(-500, 500, 2001, dtype="f4")
    np.testing.assert_allclose(products.sigmoid(x), (1 + np.tanh(x / 2)) / 2, atol=2e-7)


@pytest.mark.slow
def test_wide_models_score_in_float32_as_in_float64():
    data = simulate(users=10, items=600, tags=260, mean_ratings=80)
    result = atrbm.compare(data, ["AtRBM(dtype='float64')", "AtRBM"], n_runs=2, jobs=1)
    double, single = (part.AUC for _, part in result.scores.groupby("algorithm", sort=False))
    np.testing.assert_allclose(single, double, atol=0.01)
    assert "float32" in result.record["rbm_dtype"] and "float32" in str(result.record["notes"])
    for tags, dtype in [(200, "float64"), (201, "float32")]:
        assert atrbm.AtRBM(epochs=1).fit(np.eye(2, tags)).second.weights.dtype == dtype


def test_the_default_users_follow_the_cost_with_no_jump(tmp_path):
    counts = {}
    for tags in (20, 500, 501, 2000):
        study = atrbm.Study(own(users=200, items=1000, tags=tags), tmp_path)
        (experiment,) = study.experiments
        choice = Paper(study).users(experiment, "search")
        counts[tags] = len(experiment.users(choice)) / len(experiment.users())
        tasks = experiment.tasks("search", TABLE3, choice)
        assert sum(task.seconds() for _, task in tasks) < 700
        other = replace(experiment, n_runs=2, runner=Runner(jobs=7)).varied(epochs=5)
        assert other.affordable("search") == choice
    assert counts[20] == 1 > counts[500] > counts[2000] > 0
    assert counts[501] == pytest.approx(counts[500], rel=0.05)


def test_a_long_run_says_so_before_it_starts_and_a_short_one_does_not(capsys):
    class Stops(atrbm.AtRBM):
        def learn(self, data):
            raise KeyboardInterrupt

    for tags, is_long in ((20, False), (1000, True)):
        with pytest.raises(KeyboardInterrupt):
            atrbm.compare(simulate(tags=tags), [Stops], "search", jobs=2)
        assert ("an estimated" in capsys.readouterr().err) == is_long
