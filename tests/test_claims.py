"""The machinery behind the verdicts."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import atrbm
from atrbm.data import simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.statistics import judged, p_below_zero, paired
from atrbm.rbm import RBM, kernels
from atrbm.studies.claims import as_printed, fit, sensitivity
from atrbm.studies.claims.evidence import Claims
from atrbm.studies.claims.retrials import Retrials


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


def verdicts_when(levels, noise=0.05, users=50, whole_catalogue=()):
    rng = np.random.default_rng(0)
    rows = [
        (name, f"u{user}", run, 0.001 if name == "AtRBM" else 0.01, level + rng.normal(0, noise))
        for name, level in levels.items()
        for user in range(users)
        for run in range(3)
    ]
    scores = pd.DataFrame(rows, columns=["algorithm", "user", "run", "seconds", "precision"])
    scores["seconds"] *= rng.uniform(0.9, 1.1, len(scores))
    scores = scores.assign(dataset="d", generation=1, fit_seconds=0.0)
    claims = Claims(atrbm.Study("simulated"))
    claims.ranking = scores.assign(**dict.fromkeys(METRICS, scores.precision))
    claims.whole_catalogue = whole_catalogue
    claims.search = claims.change = claims.ranking[:0]
    return claims.verdicts.set_index(claims.verdicts.claim.str.split(".").str[0])


@pytest.mark.slow
def test_planted_effects_are_found_and_the_worst_rival_decides():
    levels = dict.fromkeys(["Random", "BPRMF", "ConvMF", "ATRank", "RBMEDA"], 0.4)
    levels |= {"RBM": 0.5, "AtRBM": 0.5}
    found = verdicts_when(levels)
    assert list(found.index[found.verdict == "holds"]) == ["1", "6"]
    assert found.effect["6"] == pytest.approx(1, abs=0.02)

    row = verdicts_when(levels | {"ConvMF": 0.6}).loc["1"]
    assert (row.verdict, row.rival, row.users) == ("does not hold", "ConvMF", 50)
    assert row.low < row.effect == pytest.approx(-0.1, abs=0.02)
    assert verdicts_when({"Random": 0.4, "AtRBM": 0.5}).verdict["1"] == "undecided"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gain", "options", "verdict"),
    [
        (0.0, {}, "does not hold"),
        (0.005, {}, "holds, negligible"),
        (0.02, {}, "holds"),
        (0.0, {"noise": 0.2}, "undecided"),
        (0.0, {"users": 5}, "undecided"),
        (0.005, {"whole_catalogue": ["d"]}, "holds"),  # an eighth of 0.04
        (0.001, {"whole_catalogue": ["d"], "noise": 0.001}, "holds, negligible"),
    ],
)
def test_the_margin_decides_small_gains(gain, options, verdict):
    found = verdicts_when({"RBM": 0.04, "AtRBM": 0.04 + gain}, **{"noise": 0.003} | options)
    assert found.verdict["2a"] == verdict


def test_a_gain_at_the_margin_is_seldom_called_small_even_if_few_users_have_it():
    rng = np.random.default_rng(0)
    gains = (rng.random((2000, 200)) < 0.1) * 0.1  # a mean of 0.01, and a median of 0
    assert np.mean([p_below_zero(row - 0.01) < 0.05 for row in gains]) < 0.07
    assert p_below_zero(gains[0] - 0.012) == pytest.approx(
        stats.ttest_1samp([*gains[0], 0.1], 0.012, alternative="less").pvalue
    )


def test_printed_gains_come_from_the_printed_tables():
    def gain(source, subject, rival):
        pair = SimpleNamespace(subject=subject, rival=rival, metric="precision")
        return as_printed.printed_gain(source, pair)

    assert gain("ml-latest-small", "AtRBM", "RBM") == pytest.approx(0.0375 / 0.0266 - 1)
    assert gain("cds-20core", "RBMEDA", "RBMIGA") == pytest.approx(0.00463 / 0.00447 - 1)
    assert np.isnan([gain(None, "AtRBM", "RBM"), gain("cds", "AtRBMIEDA", "AtRBM refitted")]).all()


def test_pseudo_likelihood_equals_enumeration():
    rng = np.random.default_rng(0)
    rbm = RBM(rng.normal(size=(4, 3)), rng.normal(size=4), rng.normal(size=3))
    hidden = np.array(list(product([0.0, 1.0], repeat=3)))

    def weight(v):
        return np.exp(-kernels.energy(rbm, np.tile(v, (8, 1)), hidden)).sum()

    v = np.array([1.0, 0, 0, 1])
    expected = sum(np.log(weight(v) / (weight(v) + weight(abs(v - one)))) for one in np.eye(4))
    assert kernels.pseudo_log_likelihood(rbm, v[None])[0] == pytest.approx(expected)


@pytest.mark.slow
def test_the_gentle_pace_fits_many_tags_better_than_table_i():
    study = atrbm.Study(simulate(users=15, tags=150, items=600), jobs=1)
    fits = fit.validation_fit(study, study.datasets).set_index("model")
    assert fits.low["Gentle pace"] > 0 and fits.effect["Table I"] == 0


@pytest.mark.slow
def test_each_retrial_runs_what_it_says(tmp_path):
    data = simulate(users=40, items=700, mean_ratings=600)
    options = {"algorithms": "RBM,AtRBM,RBMIEDA,AtRBMIEDA", "n_runs": 1, "jobs": 1}
    settings = {"generations": 2, "epochs": 2}

    def effects(**changes):
        claims = Claims(atrbm.Study(data, tmp_path, settings=settings | changes, **options))
        return claims, claims.verdicts.set_index("claim").effect

    again = Retrials(effects()[0]).verdicts.set_index(["condition", "claim"])
    claim = "2b. Attention helps the search"
    assert again.effect["Gentle pace", claim] == effects(pace="gentle")[1][claim]
    assert again.effect["Whole catalogue", claim] == effects(pool="catalogue")[1][claim]
    assert again.margin["Whole catalogue", claim] != again.margin["Table I", claim] == 0.01
    assert again.users["Heavy users", claim] == (np.bincount(data.user_codes) >= 240).sum() < 40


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
