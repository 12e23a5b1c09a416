"""The closed-loop protocol, its summaries and its report."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm import Dataset
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.studies.closed_loop import experiment as closed_loop
from atrbm.studies.closed_loop import report
from atrbm.studies.closed_loop.experiment import ClosedLoop, against_hybrid, mean_by
from atrbm.studies.closed_loop.people import Arm, Person, Rounds, famous_items

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def loop():
    data = simulate(users=70, items=400, mean_ratings=55)
    return ClosedLoop(Experiment(data, n_runs=3), None, ["Random", "EASE", "AtRBM"])


@pytest.fixture(scope="module")
def scores(loop):
    return loop.scores()


def test_nobody_is_both_scored_and_tuned_on(loop):
    everyone = ClosedLoop(Experiment(loop.data), "all")
    crowded = ClosedLoop(Experiment(simulate(users=15, items=400, mean_ratings=150)))
    for one in (everyone, crowded):
        scored, tuning = one.groups
        assert scored and tuning and not set(scored) & set(tuning)
        assert sorted(user for fold in one.folds for user in fold) == sorted(scored)


def test_models_see_only_the_history_and_the_answers_to_their_pages(loop):
    queries, trained = [], []

    class Spy(atrbm.Model):
        stars = "none"

        def score(self, query):
            queries.append(query), trained.append(self.data)
            return -query.candidates

    data, user = loop.data, loop.groups[0][0]
    rows = loop.protocol.timeline(data, user)
    items, liked = data.item_codes[rows], data.ratings.rating.to_numpy()[rows] >= 4
    history = items[: len(items) // 5]
    outside = np.setdiff1d(np.arange(400), history)
    head = data.items.index.get_indexer(list(famous_items(data)))
    counts = np.bincount(data.item_codes, minlength=400)
    assert len(head) == 80 and counts[head].min() >= np.delete(counts, head).max()
    pools = {"shortlist": items[len(items) // 2 :], "catalogue": outside}
    for pool, candidates in (pools | {"long tail": np.setdiff1d(outside, head)}).items():
        for start, known in (("history", history), ("nothing", [])):
            queries.clear()
            result = Rounds(data, loop.protocol, [user], 3, [Arm("Spy", Spy(), pool, start)]).run()
            pages = np.sort(candidates)[:15].reshape(5, 3)
            assert result.liked.tolist() == np.isin(pages, items[liked]).mean(axis=1).tolist()
            assert set(queries[0].candidates) == set(candidates)
            told = [item for item in pages[:4].ravel() if item in items]
            assert queries[-1].items.tolist() == [*known, *told]
    own = trained[0].item_codes[trained[0].ratings.user_id == user]
    assert set(own) == set(history)


def test_the_oracle_shows_every_liked_item_first():
    person = Person("u", {"a": 5}, dict.fromkeys("bcdefg", 5), list("efg"), {"b"}, set("abcdef"))
    assert person.best_possible("catalogue", 2) == [2, 2, 1, 0, 0]
    assert person.best_possible("long tail", 2) == [2, 2, 0, 0, 0]
    assert person.best_possible("shortlist", 2) == [2, 0, 0, 0, 0]


def test_the_chosen_setting_is_the_best_on_the_tuning_users(loop):
    for _, tried in loop.tuning.groupby(["algorithm", "pool"]):
        assert tried.score[tried.chosen].item() >= tried.score.max() - closed_loop.MARGIN
    assert loop.tuning.score.nunique() > 6


def test_planted_tastes_are_found_and_every_ablation_changes_something(scores):
    summary = against_hybrid(scores).set_index(["start", "pool", "algorithm"]).sort_index()
    for pool in closed_loop.POOLS:
        rows = summary.loc["history", pool]
        assert rows.high["Random"] < 0 < rows.low["Oracle"]
        assert rows.index[rows.best_peer].tolist() == ["EASE"]
    cases = scores[(scores.pool == "catalogue") & (scores.start == "history")]
    shares = cases.pivot(index=["user", "round"], columns="algorithm", values="liked")
    for part in closed_loop.PARTS | closed_loop.CATALOGUE_PARTS:
        assert not shares[f"without {part}"].equals(shares["hybrid"]), part


def test_intervals_are_paired():
    level = np.linspace(0.1, 0.8, 20)
    rows = [
        ("d", name, "shortlist", "history", user, 1, share + gain)
        for name, gain in (("hybrid", 0.1), ("SVD", 0.05), ("EASE", 0), ("Oracle", 0.2))
        for user, share in enumerate(level)
    ]
    columns = ["dataset", "algorithm", "pool", "start", "user", "round", "liked"]
    best = against_hybrid(pd.DataFrame(rows, columns=columns)).query("best_peer").squeeze()
    assert best.algorithm == "SVD"
    assert [best.low, best.effect, best.high] == pytest.approx([-0.05] * 3)


def test_the_report_labels_hybrid_as_ours_and_the_data_as_simulated(scores):
    summary = against_hybrid(scores)
    for kind in report.TITLES:
        text = report.table(summary, kind).markdown()
        assert "hybrid (ours)" in text and "(simulated)" in text and "measured" not in text
    drawn = report.curves(mean_by(scores, "round"), "history").axes[0].lines
    assert [line.get_label() for line in drawn] == ["hybrid (ours)", "AtRBM", "EASE", "Random"]
    assert len(report.ablation(summary).axes[0].get_yticklabels()) == 11
    plt.close("all")
    assert "The best peer, EASE" in report.findings(summary)[0]


@pytest.mark.parametrize("algorithms", [["AtRBM", "EASE"], ["Random"]])
def test_a_tiny_data_set_without_tags_or_times_runs(algorithms):
    ratings = simulate(users=2, items=60, mean_ratings=20).ratings.drop(columns="timestamp")
    loop = ClosedLoop(Experiment(Dataset.from_frames(ratings)), None, algorithms)
    summary = against_hybrid(loop.scores())
    assert "AtRBM" not in set(summary.algorithm) and summary.liked.between(0, 1).all()
