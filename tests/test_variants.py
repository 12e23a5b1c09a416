"""A reader's own model: its parameters, its label, and the equations that it overrides."""

from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.method import preference
from atrbm.models.registry import labelled
from atrbm.rbm import RBM

DATA = simulate(users=30, items=400, mean_ratings=150)
X = DATA.tag_matrix[:80].toarray()


class Same(atrbm.AtRBM):
    pass


class Sharper(atrbm.AtRBM):
    gain: float = 5.0

    def attention_weights(self, items):
        return self.gain * super().attention_weights(items)


def scores(kind, model, users="heaviest:3"):
    return Experiment(DATA, n_runs=2).scores(kind, [model], users)[METRICS]


def pages(model):
    search = atrbm.Search(model, user="u1")
    first = search.ask(10)
    search.tell(dict.fromkeys(first.item_id[:4], 5))
    return pd.concat([first, search.ask(10)])


@pytest.mark.parametrize("model", [Same, atrbm.AtRBM, Sharper(gain=1)])
def test_an_unchanged_subclass_gives_the_papers_numbers_exactly(model):
    assert scores("ranking", model).equals(scores("ranking", "AtRBM"))
    assert scores("search", model).equals(scores("search", "AtRBMIEDA"))
    assert pages(atrbm.make_model(model).fit(DATA)).equals(
        pages(atrbm.make_model("AtRBMIEDA").fit(DATA))
    )


def test_no_attention_is_the_papers_rbm_however_it_is_said():
    for model in (Sharper(gain=0), atrbm.AtRBM(attention=False)):
        assert scores("ranking", model).equals(scores("ranking", "RBM"))
        assert scores("search", model).equals(scores("search", "RBMIEDA"))


@pytest.mark.parametrize(
    ("method", "in_training", "in_ranking"),
    [
        ("reconstruction", True, True),
        ("attention_weights", True, True),
        ("project", True, True),
        ("attend", True, True),
        ("energy", False, True),
        ("fitness", False, True),
        ("probabilities", False, False),
    ],
)
def test_an_override_counts_wherever_the_paper_uses_the_equation(method, in_training, in_ranking):
    def changed(self, *arguments):
        return 1 - getattr(atrbm.AtRBM, method)(self, *arguments)

    variant = type("Variant", (atrbm.AtRBM,), {method: changed})
    weights = [model().fit(X).second.weights for model in (variant, Same)]
    assert np.array_equal(*weights) != in_training
    assert scores("ranking", variant).equals(scores("ranking", Same)) != in_ranking
    assert not scores("search", variant).equals(scores("search", Same))
    assert not pages(variant().fit(DATA)).equals(pages(Same().fit(DATA)))


def test_a_row_is_the_model_fitted_to_each_users_matrix():
    query = atrbm.Search(Same().fit(DATA), user="u1").query()
    (ranking,) = Sharper(gain=3).fit(DATA).rank([query])
    tags = DATA.tag_matrix.toarray()
    alone = Sharper(query.key, gain=3).fit(tags[query.items[query.ratings >= 4]])
    np.testing.assert_allclose(ranking.scores, alone.fitness(tags[query.candidates]), atol=1e-12)


def test_all_users_train_together(monkeypatch):
    sizes, fit_many = [], preference.fit_many

    def counting(Xs, **options):
        sizes.append(len(Xs))
        return fit_many(Xs, **options)

    monkeypatch.setattr(preference, "fit_many", counting)
    Experiment(DATA, n_runs=1).scores("ranking", [Sharper], "heaviest:12")
    assert sizes == [1, 12, 12]  # the first call only loads the kernel


def test_an_own_step_trains_both_rbms_and_the_papers_step_gives_the_papers_numbers():
    class Decayed(atrbm.AtRBM):
        decay: float = 0.0

        def cd_gradient(self, rbm, v0, sample, training):
            slope = super().cd_gradient(rbm, v0, sample, training)
            return RBM(slope.weights - self.decay * rbm.weights, *slope[1:])

    usual, decayed = Same().fit(X), Decayed(decay=0.5).fit(X)
    for name in ("first", "second"):
        assert (
            abs(getattr(decayed, name).weights).max() < abs(getattr(usual, name).weights).max() / 2
        )
    for model in (Decayed, "AtRBM(engine=arrays)"):
        pd.testing.assert_frame_equal(scores("ranking", model), scores("ranking", "AtRBM"))


def test_a_variant_sees_dislikes_and_own_tags_and_its_batch_mates_change_nothing():
    seen = {}

    class Curious(atrbm.AtRBM):
        def tag_matrix(self, data):
            return np.column_stack([data.tag_matrix.toarray(), np.arange(len(data.items)) / 400])

        def energy(self, items):
            seen[self.query.user] = self
            return super().energy(items) * self.data.tag_matrix.mean()

    few, many = (scores("ranking", Curious, users) for users in ("heaviest:1", "heaviest:3"))
    assert len(few.merge(many)) == len(few) == 2
    for user in seen.values():
        liked = user.query.ratings >= 4
        assert np.array_equal(user.X[:, -1], user.query.items[liked] / 400)
        assert np.array_equal(user.dislikes[:, -1], user.query.items[~liked] / 400)
    assert len(seen) == 3 and scores("search", Curious).precision.notna().all()
    assert Same().fit(X, dislikes=X[:2]).dislikes.shape == (2, 20) and not len(
        Same().fit(X).dislikes
    )


def test_what_an_earlier_fit_cached_reaches_no_other_user():
    class Centred(atrbm.AtRBM):
        @cached_property
        def centre(self):
            return self.X.mean(axis=0)

        def energy(self, items):
            return -items @ self.centre

    used = Centred().fit(X)
    used.fitness(X)
    assert scores("ranking", used).equals(scores("ranking", Centred))


def test_a_models_own_settings_go_before_the_experiments():
    class Short(atrbm.AtRBM):
        epochs: int = 2

    expected = Experiment(DATA, atrbm.Settings(epochs=2), n_runs=2).scores(
        "ranking", ["AtRBM"], "heaviest:3"
    )
    for model in (
        "AtRBM(epochs=2)",
        Short,
        Same(epochs=2),
        Same(settings=atrbm.Settings(epochs=2)),
    ):
        assert scores("ranking", model).equals(expected[METRICS])
    assert scores("ranking", Short(epochs=20)).equals(scores("ranking", "AtRBM"))
    assert atrbm.make_model(
        "AtRBM(energy=free)", atrbm.Settings(epochs=3)
    ).settings == atrbm.Settings(epochs=3, energy="free")


class FreeEnergy(atrbm.AtRBM):
    energy = "free"


class AnnotatedEnergy(atrbm.AtRBM):
    energy: str = "free"


class InheritedEnergy(FreeEnergy):
    pass


class OwnSettings(atrbm.AtRBM):
    settings = atrbm.Settings(epochs=20)


class OwnConstructor(atrbm.AtRBM):
    def __init__(self, epochs=20):
        super().__init__()
        self.epochs = epochs


class Line(atrbm.AtRBM):
    stars = "line"


@pytest.mark.parametrize(
    ("model", "meaning"),
    [
        (Same(settings=atrbm.Settings(stars="line")), {"stars": "line"}),
        (Line, {"stars": "line"}),
        (Same(settings=atrbm.Settings(epochs=20)), {"epochs": 20}),
        (Same(settings={"epochs": 20}), {"epochs": 20}),
        (atrbm.make_model("AtRBM", atrbm.Settings(epochs=20)), {"epochs": 20}),
        (atrbm.tuned(Sharper(settings={"epochs": 20}), gain=[1]), {"epochs": 20}),
        (OwnSettings, {"epochs": 20}),
        (OwnConstructor, {"epochs": 20}),
        (FreeEnergy, {"energy": "free"}),
        (AnnotatedEnergy, {"energy": "free"}),
        (InheritedEnergy, {"energy": "free"}),
        (FreeEnergy(energy="gaussian"), {"energy": "gaussian"}),
    ],
)
def test_a_setting_is_honoured_however_it_is_given(model, meaning):
    def under(settings, model):
        return Experiment(DATA, settings, n_runs=1).scores("ranking", [model], "heaviest:3")[
            METRICS
        ]

    found = under({"epochs": 5}, model)
    assert found.equals(under({"epochs": 5} | meaning, "AtRBM"))
    assert not found.equals(under({"epochs": 5}, "AtRBM"))


def test_a_baselines_own_settings_are_honoured_and_show_in_its_label():
    raw = atrbm.make_model("Popularity", {"baseline_stars": "raw"})
    table = atrbm.compare(DATA, ["Popularity", raw], n_runs=1, jobs=1).table
    assert table.algorithm[1] == "Popularity(baseline_stars='raw')"
    assert table.RMSE[1] > 1.5 * table.RMSE[0]


def test_a_variant_without_stars_has_no_rmse():
    assert scores("ranking", type("M", (Same,), {"stars": "none"})).RMSE.isna().all()


def test_a_model_may_repeat_the_experiments_protocol_and_not_change_it():
    settings = atrbm.Settings(top_n=5, pool="catalogue")
    model = Same(settings=settings)
    assert len(Experiment(DATA, settings, n_runs=1).scores("ranking", [model], "heaviest:1")) == 1
    for one in (model, atrbm.tuned(model, epochs=[1, 2])):
        with pytest.raises(atrbm.AtrbmError, match=r"top_n=5.*the experiment's settings"):
            scores("ranking", one)


Z_SCORES = np.random.default_rng(0).normal(size=(400, 6))


class Embedded(atrbm.AtRBM):
    def tag_matrix(self, data):
        return Z_SCORES


@pytest.mark.parametrize(
    "call",
    [
        lambda: atrbm.rbm.fit_many([Z_SCORES]),
        lambda: atrbm.rbm.fit_many([X, 2 * X], engine="arrays"),
        lambda: atrbm.rbm.fit_many([-DATA.tag_matrix]),
        lambda: atrbm.AtRBM().fit(Z_SCORES),
        lambda: atrbm.AtRBM(attention=False).fit(Z_SCORES),
        lambda: atrbm.AtRBM().fit(X, dislikes=2 * X),
        lambda: scores("ranking", Embedded),
        lambda: scores("search", Embedded(attention=False)),
    ],
)
def test_values_outside_0_to_1_are_refused_with_a_way_to_scale_them(call):
    with pytest.raises(atrbm.AtrbmError, match=r"from 0 to 1.*X\.min\(axis=0\)"):
        call()


def test_values_that_are_scaled_as_advised_give_probabilities():
    scaled = (Z_SCORES - Z_SCORES.min(axis=0)) / np.ptp(Z_SCORES, axis=0)
    chances = atrbm.AtRBM().fit(scaled * (1 + 1e-15)).probabilities()
    assert chances.min() >= 0 and 0 < chances.max() <= 1
    assert len(atrbm.rbm.fit_many([Z_SCORES], gaussian=True)) == 1


def test_labels_show_parameters_and_are_never_shared(tmp_path, monkeypatch):
    class Mine(atrbm.Model):
        def __init__(self, depth=1):
            self.depth = depth

    monkeypatch.chdir(tmp_path)
    for file in ("v1.py", "v2.py"):
        (tmp_path / file).write_text(
            "import atrbm\nclass M(atrbm.Model):\n    k: int = 1\nRBM = M\n"
        )
    models = {
        "AtRBM": "AtRBM",
        "AtRBM(epochs=5, energy='free')": "AtRBM(epochs=5,energy=free)",
        "Sharper": Sharper,
        "Sharper #2": Sharper(),
        "Sharper(gain=0.1)": Sharper(gain=np.float32(0.1)),
        "Sharper(gain=2, epochs=3)": Sharper(gain=np.int64(2), epochs=np.int8(3)),
        "tuned Sharper(gain=[1, 2])": atrbm.tuned(Sharper, gain=np.arange(1, 3)),
        "tuned M(k=[1, 2])": "v1.py:M(k=[1,2])",
        "M in v1.py": "v1.py:M",
        "M in v2.py": "v2.py:M",
        "RBM (own)(k=2)": "v1.py:RBM(k=2)",
        "Mine(depth=3)": Mine(3),
        "EASE": "EASE",
        "EASE(ridge=30)": "EASE(ridge=30)",
        "CollaborativeRBM(rank=4)": atrbm.CollaborativeRBM(rank=4),
    }
    assert list(labelled(list(models.values()))) == list(models)
    searching = labelled(
        ["AtRBM", "AtRBMIEDA", Same, atrbm.tuned(Same, epochs=[1])], searching=True
    )
    assert list(searching) == ["AtRBM", "AtRBMIEDA", "Same + IEDA", "tuned Same(epochs=[1]) + IEDA"]


def test_search_takes_any_form_with_the_data():
    expected = pages(Sharper(gain=2).fit(DATA))
    assert atrbm.Search(Sharper(gain=2), user="u1", data=DATA).ask(10).equals(expected[:10])


class OwnFit(atrbm.AtRBM):
    def fit(self, X):
        return super().fit(X[-5:])


class OneEnergy(atrbm.AtRBM):
    def energy(self, items):
        return 1.0


class FewTags(atrbm.AtRBM):
    def tag_matrix(self, data):
        return X


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: atrbm.AtRBM().fitness(X), "not fitted"),
        (lambda: atrbm.AtRBM().probabilities(), "not fitted"),
        (lambda: atrbm.AtRBM().fit(DATA).energy(X), "not fitted to a user"),
        (lambda: atrbm.make_model("Popularity").rank([]), "fitted model"),
        (lambda: atrbm.Search(Same().fit(X)), "fitted model"),
        (lambda: atrbm.Search("AtRBMIEDA"), "fitted model"),
        (lambda: atrbm.AtRBM(seed=None), "seed must be a whole number"),
        (lambda: atrbm.CollaborativeRBM(seed=None), "seed must be a whole number"),
        (lambda: atrbm.make_model("SVD", seed=None), "seed must be a whole number"),
        (lambda: Experiment(DATA, seed=None), "seed must be a whole number"),
        (lambda: atrbm.AtRBM().fit(DATA.ratings), "from_frames"),
        (lambda: atrbm.make_model("EASE").fit(DATA.ratings), "from_frames"),
        (lambda: Experiment(DATA.ratings), "from_frames"),
        (lambda: type("M", (atrbm.Model,), {"__annotations__": {"rank": int}, "rank": 8}), "hide"),
        (lambda: type("M", (atrbm.AtRBM,), {"fitness": 3}), "hide"),
        (lambda: type("M", (atrbm.AtRBM,), {"energy": "dark"})(), "joint, gaussian, free"),
        (lambda: Sharper(gian=2), "unknown parameter 'gian'; choose from attention, gain"),
        (lambda: Sharper(gain="high"), "gain must be a number"),
        (lambda: Sharper(gain=[1, 2]), "gain must be a number"),
        (lambda: atrbm.Settings(epoch=2), "unknown parameter 'epoch'"),
        (lambda: atrbm.make_model("AtRBM(top_n=3)"), "unknown parameter 'top_n'"),
        (lambda: atrbm.make_model("Random(k=3)"), "no parameters"),
        (lambda: atrbm.make_model("AtRBM(epochs=5"), "cannot read the model"),
        (lambda: atrbm.make_model("AtRBM(5)"), "NAME=VALUE"),
        (lambda: atrbm.make_model("AtRBM(epochs=exit())"), "cannot read the value"),
        (lambda: atrbm.make_model("AtRBM(epochs=[])"), "list of values"),
        (lambda: atrbm.make_model(dict), "not the class dict"),
        (lambda: atrbm.tuned(Sharper, gain=2), "list of values"),
        (lambda: atrbm.tuned(Sharper), "needs values"),
        (lambda: atrbm.Study("simulated", settings='{"epochs": '), "valid JSON"),
        (lambda: atrbm.Study("simulated", settings="epochs=,"), "NAME=VALUE"),
        (lambda: atrbm.Study("simulated", users=""), "choice of users"),
        (lambda: scores("rank", "RBM"), "unknown protocol 'rank'"),
        (lambda: scores("validation", "RBM"), "unknown protocol"),
        (lambda: scores("ranking", "RBM", []), "choice of users"),
        (lambda: Experiment(DATA).scores("ranking", ["RBM"]), "which users"),
        (lambda: scores("ranking", OwnFit), "overrides fit"),
        (lambda: scores("ranking", OneEnergy), r"OneEnergy.energy must give \d+ numbers"),
        (lambda: scores("ranking", FewTags), "a row for each of the 400 items"),
    ],
)
def test_likely_misuse_gets_one_clear_line(call, message):
    with pytest.raises(atrbm.AtrbmError, match=message) as caught:
        call()
    assert "\n" not in str(caught.value)


def test_a_broken_model_file_is_named_with_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("import atrbm\n\nimport not_there\n")
    with pytest.raises(atrbm.AtrbmError, match=r"mine.py, line 3 stopped with ModuleNotFoundError"):
        atrbm.make_model(f"{tmp_path}/mine.py:M")
