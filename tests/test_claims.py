"""The machinery behind the verdicts."""

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.statistics import judged, paired
from atrbm.studies.claims import as_printed, sensitivity
from atrbm.studies.claims.verdicts import Claims


@pytest.mark.slow
def test_two_copies_of_a_model_differ_about_five_times_in_a_hundred():
    scores = Experiment(atrbm.load("simulated"), n_runs=600).scores(
        "ranking", ["Random"], "random:40"
    )
    runs = scores.pivot(index="run", columns="user", values="precision").to_numpy()
    effects = [paired(a - b) for a, b in zip(runs[::2], runs[1::2], strict=True)]
    assert 0.02 <= np.mean([effect.p < 0.05 for effect in effects]) <= 0.085
    assert 0.91 <= np.mean([effect.low <= 0 <= effect.high for effect in effects]) <= 0.98


def test_a_verdict_needs_both_the_test_and_the_interval():
    cases = [(0.1, 0.2, 0.01), (-0.2, -0.1, 0.01), (0.1, 0.2, 0.2), (-0.1, 0.2, 0.01)]
    effects = pd.DataFrame(cases, columns=["low", "high", "p"])
    assert judged(effects).verdict.tolist() == ["better", "worse", "undecided", "undecided"]
    close = effects.assign(p=0.02)  # four such tests in one family are not enough
    assert set(judged(close).verdict) == {"undecided"}
    assert judged(close, families=pd.Series([0, 0, 1, 1])).verdict[0] == "better"
    assert paired([0, 0, 0]).p == paired([1]).p == 1


def verdicts_when(levels):
    rng = np.random.default_rng(0)
    rows = [
        (name, f"u{user}", run, 0.001 if name == "AtRBM" else 0.01, level + rng.normal(0, 0.05))
        for name, level in levels.items()
        for user in range(50)
        for run in range(3)
    ]
    scores = pd.DataFrame(rows, columns=["algorithm", "user", "run", "seconds", "precision"])
    scores["seconds"] *= rng.uniform(0.9, 1.1, len(scores))
    scores = scores.assign(dataset="d", generation=1, fit_seconds=0.0)
    claims = Claims(atrbm.Study("simulated"))
    claims.ranking = scores.assign(**dict.fromkeys(METRICS, scores.precision))
    claims.search = claims.change = claims.ranking[:0]
    return claims.verdicts.set_index(claims.verdicts.claim.str.split(".").str[0])


@pytest.mark.slow
def test_planted_effects_are_found_and_the_worst_rival_decides():
    levels = dict.fromkeys(["Random", "BPRMF", "ConvMF", "ATRank", "RBMEDA"], 0.4)
    levels |= {"RBM": 0.5, "AtRBM": 0.5}
    found = verdicts_when(levels)
    assert found.verdict.to_dict() == {"1": "holds", "2a": "undecided", "6": "holds"}
    assert found.effect["6"] == pytest.approx(1, abs=0.02)

    row = verdicts_when(levels | {"ConvMF": 0.6}).loc["1"]
    assert (row.verdict, row.rival, row.users) == ("does not hold", "ConvMF", 50)
    assert row.low < row.effect == pytest.approx(-0.1, abs=0.02)
    assert verdicts_when({"Random": 0.4, "AtRBM": 0.5}).verdict["1"] == "undecided"


@pytest.mark.slow
def test_every_alternative_reading_changes_a_result():
    data = atrbm.load("simulated")
    half_stars = data.ratings.assign(rating=data.ratings.rating - 0.5 * (data.ratings.index % 2))
    base = Experiment(atrbm.Dataset.from_frames(half_stars, data.items), n_runs=1)

    def results(experiment):
        rows = [
            experiment.scores("search", ["AtRBMIEDA"], "heaviest:3"),
            experiment.scores("ranking", ["Popularity"], "heaviest:1"),
        ]
        return pd.concat(rows)[METRICS]

    default = results(base)
    for name, changes in sensitivity.alternatives(base.settings).items():
        assert not results(base.varied(**changes)).equals(default), name


@pytest.mark.slow
def test_eq_13_diverges_as_printed_and_not_under_our_reading():
    weights = as_printed.eq13_weights((20, 200))
    assert weights["as printed"][20] < 1 and weights["as printed"][200] > 50
    assert (weights["our reading"] < 1).all()


def test_disagreements_are_found_in_the_printed_tables():
    text = "\n".join(as_printed.disagreements())
    assert "ConvMF (0.589), ATRank (0.603)" in text
    assert text.count("the gain over RBMEDA") == 3
    assert text.count("divided by the new value") == 2
