"""Notebook 08's splits, blend, verdicts and report."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from atrbm import AtrbmError, Dataset
from atrbm.data import simulate
from atrbm.models import registry
from atrbm.studies.ratings import experiment as ratings
from atrbm.studies.ratings import report
from atrbm.studies.ratings.experiment import BLEND, DEFAULT, GAUSSIAN, PLAIN, TUNED, Splits
from atrbm.studies.ratings.fits import Fit, RBMRow, split


def shortened(row):
    """Few epochs, and a Gaussian RBM that diverges."""
    if not isinstance(row, RBMRow):
        return row
    rate = {"learning_rate": 1e6} if row.name == GAUSSIAN else {}
    return replace(row, model=row.model.updated({"epochs": 2, "hidden": 8, **rate}))


pytestmark = pytest.mark.slow
ROWS = [shortened(row) for row in ratings.EVERYTHING]


@pytest.fixture(scope="module")
def data():
    return simulate(users=60, items=100, mean_ratings=40)


@pytest.fixture(scope="module")
def splits(data):
    return Splits(data, ROWS, n_runs=2)


def test_a_split_is_a_partition(data):
    train, test, inner, validation = (set(part.index) for part in split(data, 0))
    assert len(train) + len(test) == len(train | test) == len(data.ratings)
    assert len(inner) + len(validation) == len(train)
    assert inner | validation == train
    assert len(test) == round(0.2 * len(data.ratings))
    assert test != set(split(data, 1).test.index)


def test_test_ratings_change_no_prediction_and_no_choice(data, splits):
    changed = data.ratings.copy()
    changed.loc[split(data, 0).test.index, "rating"] = 1.0
    other = Splits(replace(data, ratings=changed), ROWS, n_runs=1)
    assert other.results[0].keys() == splits.results[0].keys()
    for (model, part), values in other.results[0].items():
        if part not in ("fit", "predict"):
            np.testing.assert_array_equal(values, splits.results[0][model, part])
    assert other.scores.RMSE.min() > splits.scores.RMSE.max()


def test_blend_weights_recover_a_known_mixture():
    predictions = np.random.default_rng(0).normal(3, 1, (200, 3))
    weights, offset = ratings.blend_weights(predictions, predictions @ [0.7, 0, 0.2] + 0.4)
    np.testing.assert_allclose([*weights, offset], [0.7, 0, 0.2, 0.4], atol=1e-9)


def test_an_effect_is_the_difference_in_the_table(splits):
    pytest.importorskip("surprise")
    scores, gain = splits.scores.set_index("model").RMSE, splits.gain(TUNED, PLAIN)
    assert gain.effect == pytest.approx(scores[PLAIN] - scores[TUNED], abs=1e-3)
    assert 0 < gain.low < gain.effect < gain.high


def test_verdicts_follow_the_results(data, splits):
    pytest.importorskip("surprise")

    def verdict(noise):
        rigged = Splits(data, ROWS, n_runs=2)
        vars(rigged)["results"] = [
            found | {(BLEND, "test"): split(data, run).test.rating.to_numpy() + noise}
            for run, found in enumerate(splits.results)
        ]
        return rigged.verdicts.set_index("model").verdict[BLEND]

    assert (verdict(0), verdict(3)) == ("holds", "does not hold")
    assert len(splits.verdicts) == len(ratings.CLAIMS)


def test_a_diverged_model_is_reported_and_left_out_of_the_blend(splits):
    assert GAUSSIAN not in set(splits.weights.model)
    assert f"| {GAUSSIAN} | diverged |" in report.score_table(splits.scores, 2).markdown()
    assert "undecided | a fit diverged" in report.verdict_table(splits.verdicts).markdown()
    assert splits.scores.RMSE.isna().sum() == 1


def test_the_report_says_what_was_measured(splits):
    scores = splits.scores.set_index("model").RMSE
    line = f"| {DEFAULT} | {scores[DEFAULT]:.4f} ±"
    assert line in report.score_table(splits.scores, 2).markdown()
    assert line in report.data_table(splits.scores).markdown()
    goals = splits.goals[:2].assign(met=[True, False])
    assert [s.split()[-1] for s in report.goal_sentences(goals)] == ["met.", "missed."]
    drawn = {line.get_label() for line in report.curve_plot(splits.curves).axes[0].lines}
    assert drawn == set(report.LOOKS) - {GAUSSIAN}
    plt.close("all")


@pytest.mark.parametrize(
    ("python", "why"),
    [
        ((3, 14), "the library surprise is not installed."),
        ((3, 15), "surprise has no wheel for this Python; Python 3.14 runs it."),
    ],
)
def test_without_surprise_its_rows_are_not_run_and_say_why(data, monkeypatch, python, why):
    monkeypatch.setitem(sys.modules, "surprise", None)
    monkeypatch.setattr(registry, "sys", SimpleNamespace(version_info=python))
    splits = Splits(data, ROWS, n_runs=1)
    table = report.score_table(splits.scores, 1, splits.notes, printed=False).markdown()
    assert f"not run, because {why}" in table
    assert TUNED not in table and "Netflix" not in table and DEFAULT in table
    assert splits.goals.empty and splits.weights.empty and len(splits.verdicts) == 10
    assert report.data_table(splits.scores).rows[0][0] == DEFAULT


def test_surprise_works_on_another_scale(data):
    pytest.importorskip("surprise")
    wide = Dataset.from_frames(data.ratings.assign(rating=20 * data.ratings.rating), data.items)
    five, hundred = (
        Fit(d, ratings.BASELINES[1], 0).run().query("part == 'test'").value for d in (data, wide)
    )
    np.testing.assert_allclose(hundred, 20 * five)


def test_large_data_is_cut_down_and_says_so(data, monkeypatch):
    assert ratings.subset(data, len(data.ratings), 0) is data
    monkeypatch.setattr(ratings, "MAX_ITEMS", 30)
    small = ratings.subset(data, 500, 0)
    counts = data.ratings.item_id.value_counts()
    assert len(small.ratings) == 500
    assert len(small.users) < len(data.users)
    assert counts[small.items.index].min() >= counts.iloc[29]
    assert "500 of its" in small.notes[-1]
    pd.testing.assert_frame_equal(small.ratings.merge(data.ratings), small.ratings)
    with pytest.raises(AtrbmError, match="at least 100 ratings"):
        Splits(ratings.subset(data, 50, 0))
