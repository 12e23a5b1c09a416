"""No choice of an experiment depends on what is held out, and every model sees the same data."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm.data import dataset, simulate
from atrbm.experiments.evaluation import METRICS
from atrbm.experiments.experiment import Experiment
from atrbm.models.registry import LIBRARIES, MODELS
from atrbm.models.splits import Protocol

USERS = "heaviest:12"
# With these, the noise counts as large data, and it has more tags than an RBM may have units.
SMALL = {"subset_ratings": 1200, "generations": 2, "population": 20, "epochs": 3}
SLOW = ["ConvMF", "ATRank"]
NAMES = [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in MODELS]


@pytest.fixture(autouse=True)
def low_thresholds(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_TAGS", 40)
    monkeypatch.setattr("atrbm.experiments.experiment.MANY_ITEMS", 500)


def noise(users=130, items=2500, seed=0):
    """Random items with random ratings and tags. The first twelve users have most ratings."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"u{user:03}", f"i{item:04}", rng.integers(1, 6), time)
        for user in range(users)
        for time, item in enumerate(rng.choice(items, 120 if user < 12 else 40, replace=False))
    ]
    tags = [[f"t{tag}" for tag in rng.choice(1500, 2, replace=False)] for _ in range(items)]
    catalogue = pd.DataFrame({"item_id": [f"i{item:04}" for item in range(items)], "tags": tags})
    ratings = pd.DataFrame(rows, columns=["user_id", "item_id", "rating", "timestamp"])
    return atrbm.Dataset.from_frames(ratings, catalogue)


def with_other_held_out(data, kind):
    """The evaluated users' held-out ratings, given to other items and with other values."""
    rng, ratings = np.random.default_rng(1), data.ratings.copy()
    protocol = Protocol(kind, atrbm.Settings())
    for user in Experiment(data).users(USERS):
        rows = protocol.timeline(data, user)
        held = rows[protocol.cuts(len(rows)).held_out :]
        unrated = data.items.index.difference(ratings.item_id[rows])
        ratings.loc[held, "item_id"] = rng.choice(unrated, len(held), replace=False)
        ratings.loc[held, "rating"] = rng.integers(1, 6, len(held))
    return atrbm.Dataset.from_frames(ratings, data.items)


def needs_its_libraries(name):
    for library in LIBRARIES.get(name, ()):
        pytest.importorskip(library)


class SubsetPopularity(atrbm.Model):
    learns_from = "subset"

    def score(self, query):
        return self.data.item_counts[query.candidates]


class HasVisibleTags(atrbm.Model):
    def score(self, query):
        return self.data.tag_matrix[query.candidates].sum(axis=1)


@pytest.mark.parametrize("name", [*NAMES, SubsetPopularity, HasVisibleTags])
@pytest.mark.parametrize(
    ("kind", "pool"),
    [
        ("ranking", "catalogue"),
        pytest.param("ranking", "held_out", marks=pytest.mark.slow),
        pytest.param("search", "catalogue", marks=pytest.mark.slow),
        pytest.param("search", "held_out", marks=pytest.mark.slow),
    ],
)
def test_on_pure_noise_nothing_beats_chance(name, kind, pool):
    """The AUC of twelve users has a standard error of 0.02, or 0.03 among their own items."""
    needs_its_libraries(name)
    experiment = Experiment(noise(), SMALL | {"pool": pool}, n_runs=1)
    auc = experiment.scores(kind, [name], USERS).AUC.mean()
    assert auc == pytest.approx(0.5, abs=0.05 if pool == "catalogue" else 0.09)


@pytest.mark.parametrize("pool", ["held_out", "catalogue"])
@pytest.mark.parametrize("kind", ["ranking", "search"])
@pytest.mark.parametrize("share", ["all", "subset", "nothing"])
def test_other_held_out_ratings_change_nothing_that_is_trained_on_or_told(share, kind, pool):
    class Spy(atrbm.Model):
        learns_from = share
        unused: int = 0

        def learn(self, data):
            seen.append(data.digest)

        def score(self, query):
            seen.append((query.items.tolist(), query.ratings.tolist()))
            return np.zeros(len(query.candidates))

    data, logs = noise(), []
    for version in (data, with_other_held_out(data, kind)):
        seen = []
        experiment = Experiment(version, SMALL | {"pool": pool}, n_runs=1)
        experiment.scores(kind, [Spy, atrbm.tuned(Spy, unused=[0, 1])], USERS)
        logs.append(seen)
    assert logs[0] == logs[1] and len(logs[0]) > 24


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ranking", "search"])
@pytest.mark.parametrize("name", MODELS)
def test_other_held_out_ratings_change_no_models_training_data(name, kind):
    needs_its_libraries(name)
    data, trained_on = noise(), []
    for version in (data, with_other_held_out(data, kind)):
        experiment = Experiment(version, SMALL, n_runs=1)
        ((_, task),) = experiment.tasks(kind, [name], USERS)
        train = task.protocol.training_data(task.data, experiment.users(USERS))
        tags = train.tag_matrix[train.item_codes].toarray()
        trained_on.append((train.ratings.values.tolist(), train.tag_names, tags.tolist()))
    assert trained_on[0] == trained_on[1]


def test_an_item_that_only_a_held_out_rating_names_is_no_candidate():
    """Without a list of items, one with no training rating would be sure to be held out."""

    class Unrated(atrbm.Model):
        def score(self, query):
            return -self.data.item_counts[query.candidates]

    clicks = noise(items=20_000).ratings[["user_id", "item_id", "timestamp"]]
    data = atrbm.Dataset.from_frames(clicks)
    result = atrbm.compare(data, [Unrated, "Popularity"], users=USERS, n_runs=1, jobs=1)
    assert result.table.precision.max() < 0.02
    assert result.table.AUC.tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    assert "An item without a training rating is not ranked" in " ".join(result.record["notes"])


def test_a_liked_item_that_is_no_candidate_counts_as_a_miss():
    """Everyone ends on two items that the others know, and on one that nobody else has."""
    rows = [("other", item, 0) for item in ("known 1", "known 2")]
    for user in range(10):
        items = [*(f"early {n}" for n in range(7)), "known 1", "known 2", f"own {user}"]
        rows += [(f"u{user}", item, time) for time, item in enumerate(items)]
    data = atrbm.Dataset.from_frames(pd.DataFrame(rows, columns=["user", "item", "timestamp"]))
    table = atrbm.compare(data, ["Random"], n_runs=1, jobs=1).table
    assert (table.precision[0], table.HR[0]) == pytest.approx((1, 2 / 3))


def test_the_commonest_tags_do_not_depend_on_ratings():
    data = noise()
    other = with_other_held_out(data, "search")
    assert data.with_commonest_tags(30).tag_names == other.with_commonest_tags(30).tag_names


# Items keep their numbers


def with_untagged_items():
    data = simulate(users=40, items=400, mean_ratings=120)
    tags = [() if row % 7 == 0 else own for row, own in enumerate(data.items.tags)]
    return atrbm.Dataset.from_frames(data.ratings, data.items.assign(tags=tags))


@pytest.mark.parametrize("pool", ["held_out", "catalogue"])
@pytest.mark.parametrize("kind", ["ranking", "search"])
@pytest.mark.parametrize("share", ["all", "subset", "nothing"])
def test_an_own_array_lines_up_with_the_items(share, kind, pool):
    data = with_untagged_items()
    by_id = data.ratings.groupby("item_id").rating.mean().reindex(data.items.index).fillna(0)

    class ByRow(atrbm.Model):
        learns_from = share

        def score(self, query):
            assert self.data.items.index.equals(data.items.index)
            assert data.tagged[query.candidates].all()
            return by_id.to_numpy()[query.candidates]

    class ById(ByRow):
        def score(self, query):
            return by_id[self.data.items.index[query.candidates]]

    class Features(atrbm.AtRBM):
        learns_from = share

        def tag_matrix(self, _):
            return data.tag_matrix

    models = [ByRow, ById, Features, "AtRBMIEDA" if kind == "search" else "AtRBM"]
    settings = {"pool": pool, "subset_ratings": 500, "generations": 2}
    result = atrbm.compare(data, models, kind, "heaviest:4", 1, settings=settings, jobs=1)
    scores = [
        part[METRICS].to_numpy() for _, part in result.scores.groupby("algorithm", sort=False)
    ]
    np.testing.assert_array_equal(scores[0], scores[1])
    np.testing.assert_array_equal(scores[2], scores[3])


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW)
def test_items_that_nobody_rated_do_not_change_how_a_network_trains(name):
    data = simulate(users=12, items=200, mean_ratings=60)
    more = data.items.iloc[:150].rename(lambda item: f"unrated {item}")
    wider = atrbm.Dataset.from_frames(data.ratings, pd.concat([data.items, more]))
    few, many = (atrbm.make_model(name).fit(one) for one in (data, wider))
    assert few.losses == many.losses
    page = atrbm.Search(many, user="u1", candidates=more.index).ask(150)
    assert page.score.nunique() > 20


# A data set never changes


def turn_ratings(data):
    data.ratings["rating"] = 6 - data.ratings.rating


def change_one_rating(data):
    data.ratings.loc[3, "rating"] = 6 - data.ratings.rating[3] + 0.5


def add_a_rating(data):
    data.ratings.loc[len(data.ratings)] = data.ratings.loc[0].replace("u0", "u99")


def change_tags(data):
    data.items["tags"] = data.items.tags.to_numpy()[::-1]


def rename_items(data):
    data.items.index = data.items.index[::-1]


@pytest.mark.parametrize(
    "edit", [turn_ratings, change_one_rating, add_a_rating, change_tags, rename_items]
)
def test_a_data_set_that_was_edited_in_place_is_refused(edit):
    data = simulate(users=12, items=200, mean_ratings=60)
    experiment, fitted = Experiment(data, n_runs=1), atrbm.make_model("Biases").fit(data)
    experiment.scores("ranking", ["Biases"], "all")
    edit(data)
    for use in (
        lambda: atrbm.compare(data, ["Biases"]),
        lambda: experiment.scores("ranking", ["Biases"], "all"),
        lambda: atrbm.make_model("Biases").fit(data),
        lambda: atrbm.Search(fitted, user="u1"),
        lambda: data.select(np.ones(len(data.ratings), bool)),
        lambda: copy.deepcopy(data),
    ):
        with pytest.raises(atrbm.AtrbmError, match=r"changed in place.*Dataset.from_frames"):
            use()
    anew = atrbm.Dataset.from_frames(data.ratings, data.items, scale=(0.5, 5.5))
    assert np.array_equal(anew.stars, data.ratings.rating)


def test_the_advice_for_edited_counts_gives_counts_again():
    plays = pd.DataFrame({"user": ["a", "a", "a"], "item": ["x", "y", "z"], "plays": [700, 1, 30]})
    data = atrbm.Dataset.from_frames(plays, kind="counts")
    data.ratings["count"] = [1, 30, 700]
    with pytest.raises(atrbm.AtrbmError) as refusal:
        Experiment(data)
    anew = eval(str(refusal.value).partition(" one by ")[2], {"atrbm": atrbm, "data": data})
    assert anew.kind == "counts" and anew.stars.tolist() == pytest.approx([1 / 6, 1 / 2, 5 / 6])


def test_own_columns_may_be_added_and_a_copy_is_guarded_too():
    class ByPrice(atrbm.Model):
        def score(self, query):
            return self.data.items.price.to_numpy()[query.candidates]

    data, aucs = replace(with_untagged_items()), []
    experiment = Experiment(data, n_runs=1)
    for sign in (1, -1):
        data.items["price"] = sign * np.arange(len(data.items))
        aucs.append(experiment.scores("ranking", [ByPrice], "heaviest:1").AUC[0])
    assert sum(aucs) == pytest.approx(1) and aucs[0] != aucs[1]
    other = pickle.loads(pickle.dumps(data))
    turn_ratings(other)
    with pytest.raises(atrbm.AtrbmError, match="changed in place"):
        Experiment(other)


def test_a_model_that_edits_its_training_data_edits_nobody_elses():
    class Rude(atrbm.Model):
        def learn(self, data):
            data.items["title"] = "mine"
            turn_ratings(data)

        def score(self, query):
            return query.candidates

    data = simulate(users=12, items=200, mean_ratings=60)
    alone, after = (
        Experiment(data, n_runs=1).scores("ranking", models, "all").tail(5)[METRICS]
        for models in (["Biases"], [Rude, "Biases"])
    )
    np.testing.assert_array_equal(alone, after)
    assert data.items.title.iloc[0] == "Item 0"
