"""A table says what really ran: the rates, the sampling, the pool, and what tuning could tell."""

import numpy as np
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.experiments.paper import Paper
from atrbm.report import paper_tables

DATA = simulate(users=30, items=500, mean_ratings=120, tag_share=0.9)
LIGHT = simulate(users=60, items=400, mean_ratings=60, tag_share=0.9)
LIGHT = LIGHT.select(np.isin(np.bincount(LIGHT.user_codes), range(50, 101))[LIGHT.user_codes])


def compare(models, protocol="ranking", data=DATA, **settings):
    settings = {"generations": 2} | settings
    return atrbm.compare(data, models, protocol, n_runs=1, jobs=1, settings=settings)


def words(result):
    return " ".join(repr(result).split())


class Signed(atrbm.AtRBM):
    sign: int = 1

    def energy(self, items):
        return self.sign * super().energy(items)


class Coins(atrbm.AtRBM):
    def offspring(self, query, size, rng):
        return rng.integers(2, size=(size, self.X.shape[1]))


@pytest.mark.parametrize("protocol", ["ranking", "search"])
def test_tuning_tells_settings_apart_on_users_with_few_ratings(protocol):
    result = compare([Signed, atrbm.tuned(Signed, sign=[-1, 1])], protocol, LIGHT)
    assert result.tuning.chosen.tolist() == [0, 1] and result.table.effect[1] == 0
    assert result.tuning.score[1] > result.tuning.score[0] + 0.1 and "tied" not in words(result)


def test_the_order_of_the_lists_decides_between_equal_precisions():
    class Oracle(atrbm.Model):
        """Puts the liked items right after the list, or last."""

        stars = "none"
        near: bool = False

        def score(self, query):
            own = DATA.ratings[DATA.ratings.user_id == query.user]
            liked = DATA.items.index[query.candidates].isin(own.item_id[own.rating >= 4])
            scores = np.where(liked, 1.0 if self.near else -1.0, 0.0)
            scores[np.flatnonzero(~liked)[:10]] = 2
            return scores

    result = compare([atrbm.tuned(Oracle, near=[False, True])], pool="catalogue")
    assert result.tuning.score.tolist() == [0, 0] and result.tuning.chosen.tolist() == [0, 1]


def test_settings_that_still_tie_are_named():
    result = compare(["AtRBM(epochs=[1], population=[20, 40])"])
    assert "could not tell epochs=1, population=20 from epochs=1, population=40" in words(result)
    assert "could not tell" in result.table.notes[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "score",
    [
        lambda gain, x: np.exp(gain * x) / np.exp(gain * x + 1) + x,  # NaN
        lambda gain, x: np.exp(gain * x),  # infinity
        lambda gain, x: 2.0**gain * x,  # Python's OverflowError
    ],
)
@pytest.mark.parametrize("stars", ["line", "own"])
def test_a_setting_that_overflows_loses(score, stars):
    class Sharp(atrbm.Model):
        gain: float = 1.0

        def score(self, query):
            return score(self.gain, 1 + query.candidates / 500)

    Sharp.stars = stars
    model = atrbm.tuned(Sharp, gain=[1e4, 1.0]).fit(DATA)
    assert np.isnan(model.trials.score[0]) and model.best.gain == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", ["attention_weights", "attend", "energy", "probabilities"])
def test_an_equation_that_overflows_loses(method):
    def scaled(self, *items):
        return getattr(atrbm.AtRBM, method)(self, *items) * np.exp(self.gain)

    parts = {method: scaled, "gain": 0.0, "__annotations__": {"gain": float}}
    model = atrbm.tuned(type("Sharp", (atrbm.AtRBM,), parts), gain=[1e4, 0.0])
    result = compare([model], "search", pool="catalogue")
    assert np.isnan(result.tuning.score[0]) and result.tuning.chosen.tolist() == [0, 1]
    assert "gain=10000.0 diverged" in words(result)


def test_the_table_gives_the_learning_rate_that_ran():
    """With 20 hidden units the bound is 2.5 ÷ 21, and at the gentle pace 1 ÷ 21."""
    models = [f"RBM(learning_rate={rate})" for rate in (0.1, 0.15, 50)]
    result = compare([*models, "AtRBM(pace=gentle)", "RBMEDA(learning_rate=0.15)"])
    capped = "the Gaussian RBM's learning rate is capped at 0.119"
    assert [capped in note for note in result.table.notes] == [False, True, True, False, False]
    assert f"RBM(learning_rate=0.15), RBM(learning_rate=50): {capped}" in words(result)
    assert result.table.notes[3].count("capped at 0.0476") == 2 and "0.119" in result.latex()


def test_the_table_gives_the_population_that_ran():
    result = compare(["AtRBMIEDA(population=3)", "IEDA(population=3)", "AtRBMIEDA"], "search")
    raised = ["the population is raised to 10" in note for note in result.table.notes]
    assert raised == [True, True, False]


def test_a_search_says_for_how_many_users_it_sampled():
    counts = Experiment(DATA).counts
    counts = counts[counts >= 50]
    with_more_than_60 = set(counts.index[counts - counts // 2 > 60])
    result = compare(["AtRBMIEDA", Coins, "AtRBM", "RBMIEDA(population=5000)"], "search")
    said = f"AtRBMIEDA, Coins + IEDA: sampled for {len(with_more_than_60)} of the {len(counts)} u"
    assert said in words(result) and "(population=5000): sampled for 0 of" in words(result)
    scores = result.scores[result.scores.algorithm == "Coins + IEDA"]
    assert set(scores.user[scores.sampled]) == with_more_than_60
    assert "never called" not in words(result) and result.table.notes[2] == ""


def test_a_variant_is_told_which_overrides_were_never_called():
    class Unheard(Coins, Signed):
        def needs_refit(self, query):
            return True

        def attention_weights(self, items):
            return items

        def helper(self):
            pass

    def unheard(*arguments, **options):
        note = compare(*arguments, **options).table.notes[0]
        return note.partition("never called its ")[2].partition(",")[0]

    assert unheard([Unheard]) == "needs_refit or offspring"
    assert unheard([atrbm.tuned(Unheard, sign=[-1, 1])], "search", LIGHT) == "offspring"
    assert unheard([Unheard(attention=False)], "search") == "attention_weights"
    assert unheard([Unheard], "search") == unheard(["CrowdRBM"]) == unheard(["RBMIGA"]) == ""


def test_the_papers_tables_say_the_same(tmp_path):
    options = {"n_runs": 1, "jobs": 1, "settings": {"learning_rate": 0.5, "generations": 2}}
    paper = Paper(atrbm.Study(LIGHT, tmp_path, algorithms="RBM,RBMIEDA", model=Coins, **options))
    table2, table3 = " ".join(paper.table2.notes), " ".join(paper.table3.notes)
    assert "RBM, Coins: the Gaussian RBM's learning rate is capped at 0.119" in table2
    assert "sampled" not in table2 and "RBMIEDA, Coins + IEDA: sampled for 0 of" in table3
    assert "Coins + IEDA: this run never called its offspring" in table3


@pytest.mark.parametrize("clicks", [False, True])
def test_a_caption_names_what_was_ranked(clicks, tmp_path):
    data, settings = DATA, {"pool": "catalogue"}
    if clicks:
        data, settings = atrbm.Dataset.from_frames(DATA.ratings.drop(columns="rating")), {}
    for protocol in ("ranking", "search"):
        caption = repr(compare(["Random"], protocol, data, **settings)).partition("\n")[0]
        assert "the whole catalogue" in caption and "held-out" not in caption
    study = atrbm.Study(data, tmp_path, algorithms="Random", n_runs=1, jobs=1, settings=settings)
    title = paper_tables.publish(Paper(study).table2, study, "table2").title
    assert title == "Table II. Ranking the whole catalogue"
    assert "ranking held-out items" in repr(compare(["Random"]))
