"""`atrbm.compare` and `atrbm.tuned`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import atrbm
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.models.splits import Protocol

DATA = simulate(users=40, items=400, mean_ratings=110, tag_share=0.9)
USERS = Experiment(DATA).users()


class Signed(atrbm.AtRBM):
    sign: int = 1

    def energy(self, items):
        return self.sign * super().energy(items)


@pytest.fixture(scope="module")
def result():
    models = ["Random", "Popularity", Signed(sign=-1), atrbm.tuned(Signed, sign=[-1, 1]), "Random"]
    return atrbm.compare(DATA, models, n_runs=2, jobs=1)


def test_the_table_is_paired_by_user_against_the_first(result):
    table = result.table.set_index("algorithm")
    verdicts = table.verdict.drop("Popularity").to_dict()
    assert verdicts == {
        "Random": "reference",
        "Signed(sign=-1)": "worse",
        "tuned Signed(sign=[-1, 1])": "better",
        "Random #2": "undecided",
    }
    by_user = result.scores.pivot_table("precision", "user", "algorithm")
    differences = (by_user["Signed(sign=-1)"] - by_user["Random"]).round(12)
    row = table.loc["Signed(sign=-1)"]
    assert row.effect == pytest.approx(row.precision - table.precision["Random"])
    interval = stats.ttest_1samp(differences, 0).confidence_interval()
    assert [row.low, row.high] == pytest.approx(list(interval), abs=0.01)
    assert row.p == pytest.approx(stats.wilcoxon(differences, method="asymptotic").pvalue)
    assert table.p_holm.min() == pytest.approx(4 * table.p.min())
    assert table.loc["Random #2", ["effect", "low", "high"]].tolist() == [0, 0, 0]


def test_the_lists_give_the_tables_precision_coverage_and_fame(result):
    table = result.table.set_index("algorithm")
    shown = result.lists.merge(
        DATA.ratings, left_on=["user", "item_id"], right_on=["user_id", "item_id"]
    )
    assert len(shown) == 5 * len(USERS) * 2 * 10 and set(shown["rank"]) == set(range(1, 11))
    training = Protocol("ranking", atrbm.Settings()).training_data(DATA, USERS).ratings
    counts = training.item_id.value_counts()
    for name, rows in shown.groupby("algorithm"):
        assert table.precision[name] == pytest.approx((rows.rating >= 4).mean())
        assert table.coverage[name] == pytest.approx(
            rows.groupby("run").item_id.nunique().mean() / 400
        )
        assert table.fame[name] == pytest.approx(rows.item_id.map(counts).fillna(0).mean())
    assert table.fame.idxmax() == "Popularity"


def test_tuning_shows_each_settings_score_and_uses_the_best(result):
    assert result.tuning.setting.tolist() == ["sign=-1", "sign=1"]
    assert result.tuning.chosen.tolist() == [0, 1] and result.tuning.score.is_monotonic_increasing
    plain = atrbm.compare(DATA, ["AtRBM"], n_runs=2, jobs=1).table.precision[0]
    assert result.table.precision[3] == plain and "sign=-1" in repr(result)


@pytest.mark.parametrize("protocol", ["ranking", "search"])
def test_tuning_never_sees_the_test_ratings(protocol):
    """With every held-out rating turned round, the other sign would win if they were seen."""
    ratings, splits = DATA.ratings.copy(), Protocol(protocol, atrbm.Settings())
    users = Experiment(DATA).users("heaviest:30")
    for user in users:
        rows = splits.timeline(DATA, user)
        held = rows[splits.cuts(len(rows)).held_out :]
        ratings.loc[held, "rating"] = 6 - ratings.rating[held]
    options = {"users": "heaviest:30", "n_runs": 1, "jobs": 1, "settings": {"generations": 2}}
    true, turned = (
        atrbm.compare(data, [atrbm.tuned(Signed, sign=[-1, 1]), "TagRidge"], protocol, **options)
        for data in (DATA, atrbm.Dataset.from_frames(ratings, DATA.items))
    )
    assert true.tuning.equals(turned.tuning) and true.lists.equals(turned.lists)
    assert (turned.table.precision < true.table.precision - 0.2).all()


def test_a_setting_that_diverges_loses():
    class Wild(atrbm.AtRBM):
        scale: float = 1.0

        def attend(self, items):
            return self.scale * super().attend(items)

    model = atrbm.tuned(Wild, scale=[1e307, 1.0], learning_rate=[100]).fit(DATA)
    assert np.isnan(model.trials.score[0]) and model.best.scale == 1


def test_own_labels_the_search_protocol_and_too_few_users():
    models = {"Theirs": "AtRBMIEDA", "Ours": Signed}
    result = atrbm.compare(DATA, models, "search", "heaviest:3", n_runs=1, jobs=1)
    assert result.table.algorithm.tolist() == ["Theirs", "Ours"] and result.table.effect[1] == 0
    assert result.lists.generation.max() == 10
    assert "With 3 users, the test cannot reach 0.05" in repr(result)


def test_saved_files_suit_someone_elses_paper(result, tmp_path):
    result.save(tmp_path, caption="Ours & theirs, 50% of_it", label="tab:main_results", lists=True)
    assert pd.read_csv(tmp_path / "comparison.csv").algorithm.equals(result.table.algorithm)
    assert len(pd.read_csv(tmp_path / "comparison_lists.csv")) == len(result.lists)
    record = json.loads((tmp_path / "comparison_record.json").read_bytes())
    assert (record["n_runs"], record["algorithms"]) == (2, result.table.algorithm.tolist())
    latex = (tmp_path / "comparison.tex").read_text(encoding="utf-8")
    assert r"\caption{Ours \& theirs, 50\% of\_it}" + "\n" + r"\label{tab:main_results}" in latex
    assert "printed" not in latex.lower() and "not run" not in latex
    if shutil.which("pdflatex"):
        for packages, fits in (("booktabs", False), ("booktabs,graphicx", True)):
            preamble = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}"
            (tmp_path / "paper.tex").write_text(preamble + r"\input{comparison}\end{document}")
            log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path)
            assert (b"Overfull" not in log) == fits


@pytest.mark.slow
def test_another_comparison_in_the_same_folder_sets_the_first_aside(result, tmp_path, capsys):
    result.save(tmp_path, lists=True)
    first = (tmp_path / "comparison.csv").read_bytes()
    result.save(tmp_path, caption="Only the caption differs", lists=True)
    assert not (tmp_path / "earlier").exists()
    atrbm.compare(DATA, ["Random", "TagCosine"], n_runs=1, jobs=1).save(tmp_path)
    (aside,) = tmp_path.glob("earlier/*")
    assert (aside / "comparison.csv").read_bytes() == first and str(
        aside
    ) in capsys.readouterr().err
    assert (aside / "comparison_tuning.csv").exists() and not [*tmp_path.glob("*_tuning.csv")]


def test_the_results_of_a_class_that_was_edited_since_are_set_aside(tmp_path):
    def save(sign):
        class Mine(atrbm.Model):
            def score(self, query):
                return sign * query.candidates

        atrbm.compare(DATA, ["Random", Mine], n_runs=1, jobs=1).save(tmp_path)
        return (tmp_path / "comparison.csv").read_bytes()

    save(1)
    first = save(1)  # only the times differ
    assert not (tmp_path / "earlier").exists()
    save(-1)
    (aside,) = tmp_path.glob("earlier/*")
    assert (aside / "comparison.csv").read_bytes() == first
    assert {path.name for path in aside.iterdir()} == {path.name for path in tmp_path.glob("c*")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DATA, []), "needs models"),
        ((DATA.ratings, ["RBM"]), "from_frames"),
        ((DATA, ["RBM"], "history"), "ranking, search"),
        ((atrbm.Dataset.from_frames(DATA.ratings), ["Random", "RBM"]), "RBM: not run, because"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(atrbm.AtrbmError, match=message):
        atrbm.compare(*arguments)


def test_every_model_whose_library_is_missing_is_named_at_once(monkeypatch):
    for library in ("implicit", "surprise"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(atrbm.AtrbmError, match=r"^ALS: not run, .*implicit.* SVD: not run, .*surp"):
        atrbm.compare(DATA, ["AtRBM", "ALS", "SVD"])
