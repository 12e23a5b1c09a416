"""Splits, choices of users, metrics and statistics."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments import metrics
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.summary import summarise
from atrbm.models.registry import labelled
from atrbm.models.splits import Protocol

DATA = simulate()


RANX = """
import json, sys, ranx
liked, scores = json.load(sys.stdin)
run = ranx.Run(scores)
ranx.evaluate(ranx.Qrels(liked), run, ["recall@10", "precision@10", "ndcg@10", "map@10"])
print(json.dumps({name: dict(values) for name, values in run.scores.items()}))
"""


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("ranx"), reason="ranx needs orjson, which needs Python 3.14")
def test_metrics_against_ranx():
    rng = np.random.default_rng(0)
    users = {f"u{k}": (rng.random(30), rng.permutation(30) <= k) for k in range(25)}
    liked = {u: {f"i{i}": 1 for i in np.flatnonzero(good)} for u, (_, good) in users.items()}
    run = {u: {f"i{i}": s for i, s in enumerate(scores)} for u, (scores, _) in users.items()}
    options = {"input": json.dumps([liked, run]), "env": os.environ | {"NUMBA_DISABLE_JIT": "1"}}
    theirs = json.loads(subprocess.check_output([sys.executable, "-c", RANX], text=True, **options))
    for user, (scores, good) in users.items():
        hits, count = good[atrbm.Ranking(scores).top(10)], good.sum()
        ours = {
            "recall@10": metrics.hit_ratio(hits, count),
            "precision@10": metrics.precision(hits, 10),
            "ndcg@10": metrics.ndcg(hits, count, 10),
            "map@10": metrics.average_precision(hits, count),
        }
        assert ours == pytest.approx({name: theirs[name][user] for name in ours})


@pytest.mark.slow
def test_auc_against_scikit_learn():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    for likes in range(1, 26):
        tied, good = rng.random(30).round(1), rng.permutation(30) < likes
        assert metrics.auc(tied, good) == pytest.approx(roc_auc_score(good, tied))


def test_cuts():
    assert Protocol("ranking", atrbm.Settings()).cuts(100) == (70, [70], 70)
    assert Protocol("search", atrbm.Settings()).cuts(100) == (20, list(range(23, 51, 3)), 50)
    assert Protocol("history", atrbm.Settings()).cuts(100) == (20, [20], 50)


@pytest.mark.parametrize("kind", ["ranking", "search"])
def test_a_model_sees_only_the_past(kind):
    protocol, user = Protocol(kind, atrbm.Settings()), DATA.users[0]
    (case,) = protocol.cases(DATA, user, [0])
    last = case.query(len(case.seen) - 1)
    times = DATA.ratings[DATA.ratings.user_id == user].set_index("item_id").timestamp
    assert last.times.max() <= times[DATA.items.index[last.candidates]].min()
    train = protocol.training_data(DATA, [user])
    theirs = set(train.item_codes[train.ratings.user_id == user])
    assert theirs <= set(case.query(0).items)
    assert not set(last.items) & set(last.candidates)


def test_a_constant_scorer_equals_random_though_ids_and_order_favour_the_liked(tmp_path):
    (tmp_path / "flat.py").write_text(
        "import atrbm\nclass Flat(atrbm.Model):\n    score = lambda self, q: 0 * q.candidates\n"
    )
    rows = [(f"u{u}", f"i{i:03}", 5 if i < 50 else 1, 0) for u in range(60) for i in range(100)]
    data = atrbm.Dataset.from_frames(pd.DataFrame(rows, columns=DATA.ratings.columns))
    scores = Experiment(data, n_runs=5).scores(
        "ranking", [f"{tmp_path}/flat.py:Flat", "Random"], "all"
    )
    assert scores.groupby("algorithm").precision.mean().tolist() == pytest.approx(
        [0.5] * 2, abs=0.04
    )


def test_a_users_scores_do_not_depend_on_who_else_is_run():
    few, many = (
        Experiment(DATA, n_runs=runs).scores("search", ["RBMIGA", "AtRBMIEDA"], users)
        for runs, users in ((1, "heaviest:1"), (2, "heaviest:4"))
    )
    same = many[(many.user == few.user[0]) & (many.run == 0)]
    np.testing.assert_array_equal(few[METRICS], same[METRICS])


@pytest.mark.real_data
def test_random_on_movielens_has_its_expected_hit_ratio():
    experiment = Experiment(atrbm.load("ml-latest-small"), n_runs=40)
    scores = experiment.scores("ranking", ["Random"], "heaviest:10")
    assert scores.HR.mean() == pytest.approx(0.0225, abs=0.001)


def with_counts(counts):
    rows = [(f"u{u}", f"i{i}", i % 5 + 1, i) for u, n in enumerate(counts) for i in range(n)]
    return Experiment(atrbm.Dataset.from_frames(pd.DataFrame(rows, columns=DATA.ratings.columns)))


def test_small_data_lowers_the_threshold_and_says_so():
    experiment = with_counts([60, *[22] * 9, 15])
    assert (experiment.settings.min_ratings, experiment.settings.top_n) == (22, 4)
    assert len(experiment.users()) == 10
    assert "lowered to 22" in " ".join(experiment.notes())
    rows = labelled(["Popularity", "RBM", "AtRBM"])
    assert experiment.not_run(rows) == ["RBM, AtRBM: not run, because the items have no tags."]
    with pytest.raises(atrbm.AtrbmError, match=r"at least 10 ratings.* is 9"):
        with_counts([9] * 30).users()


def test_large_data_trains_heavy_baselines_on_a_stated_subset():
    experiment = Experiment(DATA, atrbm.Settings(subset_ratings=3000), n_runs=1)
    (_, light), (_, heavy) = experiment.tasks("ranking", ["Popularity", "EASE"], "heaviest:2")
    assert len(light.data.ratings) == len(DATA.ratings)
    assert len(heavy.data.ratings) == 3000 + experiment.counts.iloc[:2].sum()
    assert "EASE: trained on a subset" in " ".join(
        experiment.notes(labelled(["Popularity", "EASE"]))
    )


def test_summary_marks_the_best_and_stars_what_differs():
    noise = np.linspace(0, 0.01, 10)
    rows = [
        {"algorithm": name, "run": run, **dict.fromkeys(METRICS, level + noise[run])}
        for name, level in (("low", 0.1), ("near", 0.499), ("high", 0.5))
        for run in range(10)
    ]
    scores = pd.DataFrame(rows).assign(dataset="d", user="u", seconds=1.0, fit_seconds=2.0)
    table = summarise(scores)
    assert table.best.tolist() == ["RMSE", "", "HR MAP"]
    assert table.MAP_star.tolist() == [True, False, False]
    assert table.RMSE_star.tolist() == [False, True, True]
    assert (table.MAP_sd[0], table.seconds[0]) == pytest.approx((noise.std(ddof=1), 3))
