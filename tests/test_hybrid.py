"""`hybrid` and its parts, and the fold-in of its peers."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import atrbm
from atrbm import Dataset, Search
from atrbm.baselines.ease import ease
from atrbm.data import simulate
from atrbm.search.hybrid import features, reach
from atrbm.search.hybrid.features import Features, posterior
from atrbm.search.titles import Titles
from atrbm.studies.closed_loop import fans


@pytest.fixture(scope="module")
def data():
    return simulate(users=80, items=500, mean_ratings=70)


@pytest.fixture(scope="module")
def model(data):
    return atrbm.make_model("hybrid").fit(data)


def having(data, tag):
    return data.items.index[data.items.tags.map(lambda tags: tag in tags)].tolist()


@pytest.mark.parametrize("shape", [(6, 11), (11, 6)])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape):
    X = (np.random.default_rng(0).random(shape) < 0.4).astype(float)
    weights = ease(sparse.csr_array(X), 3)
    for item in range(shape[1]):
        rest = np.delete(X, item, axis=1)
        expected = np.linalg.solve(rest.T @ rest + 3 * np.eye(shape[1] - 1), rest.T @ X[:, item])
        np.testing.assert_allclose(weights[:, item], np.insert(expected, item, 0), atol=1e-12)


@pytest.mark.parametrize("density", [0.02, 0.5])
def test_the_posterior_is_the_closed_form(density):
    rng = np.random.default_rng(0)
    rows = sparse.random_array((15, 60), density=density, format="csr", rng=rng)
    y, prior, noise = rng.normal(size=15), rng.uniform(0.1, 1, 60), rng.uniform(0.3, 1, 15)
    X = rows.toarray()
    expected = np.linalg.solve(X.T / noise @ X + np.diag(1 / prior), X.T @ (y / noise))
    weights = posterior(rows, y, prior, noise)
    np.testing.assert_allclose(weights, expected, atol=1e-3)
    np.testing.assert_allclose(Features(all=rows).times(weights), X @ weights)


def test_near_years_look_alike():
    titles = ["A (1995)", "B (1996)", "C (1950)", "D (2018)", "1984", "E (12345)"]
    ratings = pd.DataFrame({"user_id": "u", "item_id": list("abcdef"), "rating": [1, 5] * 3})
    data = Dataset.from_frames(ratings, pd.DataFrame({"item_id": list("abcdef"), "title": titles}))
    years = features.years(data).toarray()
    assert years[0] @ years[1] > 0.9 and years[0] @ years[2] < 0.05
    assert not years[4:].any()


@pytest.mark.parametrize("pool", ["shortlist", "candidates"])
def test_likes_pull_a_tag_up_and_dislikes_push_it_down(data, model, pool):
    tagged = having(data, "tag02")

    def share(rating):
        history = dict.fromkeys(tagged[:8], rating) | others
        search = Search(model, history, **{pool: data.items.index[:200]})
        return search.ask(30).item_id.isin(tagged).mean()

    others = dict.fromkeys(data.items.index.difference(tagged)[:8], 3)
    assert share(5) > share(1) + 0.1


def test_skips_steer_away_over_a_catalogue(data, model):
    query = Search(model, {"i1": 5}).query()
    tagged = data.items.index.isin(having(data, "tag02"))
    skipped = query.candidates[tagged[query.candidates]][:10]
    rest = replace(query, candidates=query.candidates[~np.isin(query.candidates, skipped)])
    change = model.score(replace(rest, shown=skipped)) - model.score(rest)
    assert change[tagged[rest.candidates]].mean() < change[~tagged[rest.candidates]].mean() - 0.05


@pytest.mark.parametrize("seed", range(6))
def test_a_filter_never_changes_the_order_of_what_remains(data, model, seed):
    rng, ids = np.random.default_rng(seed), data.items.index.to_numpy(object)
    history = {item: int(rng.integers(1, 6)) for item in rng.choice(ids, seed * 3)}
    asked = {"novelty": seed % 2 / 2, "shortlist": ids[:300] if seed % 3 == 0 else None}
    everything = Search(model, history, **asked).ask(500).item_id
    pool, tags = rng.choice(ids, rng.integers(5, 400)), rng.choice(data.tag_names, 3, replace=False)
    has = data.items.tags.map(set)
    for limit, passing in [
        ({"candidates": pool}, pool),
        ({"only": tags[:2]}, ids[has.map(lambda own: bool(own & set(tags[:2])))]),
        ({"without": [tags[2].upper()]}, ids[has.map(lambda own: tags[2] not in own)]),
    ]:
        filtered = Search(model, history, **asked, **limit).ask(500).item_id
        assert list(filtered) == list(everything[everything.isin(passing)])


def test_a_shortlist_of_any_size_is_ranked_by_predicted_stars(data, model):
    query = Search(model, user="u1", shortlist=data.items.index).query()
    (ranking,) = model.rank([query])
    np.testing.assert_allclose(ranking.scores.clip(1, 5), ranking.stars)
    np.testing.assert_allclose(
        model.rank([replace(query, shortlist=False)])[0].stars, ranking.stars
    )


def test_the_chance_of_a_tag_is_bayes_rule():
    items = pd.DataFrame({"item_id": list("abcd"), "tags": ["x", "x|y", "y", "y"]})
    ratings = pd.DataFrame({"user_id": "u", "item_id": list("abcd"), "rating": [5, 5, 1, 3]})
    wishes = atrbm.make_model("hybrid").fit(Dataset.from_frames(ratings, items)).wishes
    # Half of the ratings are of x and three quarters of y. The person likes a and b.
    x = 0.15 * (0.98 / 0.5 + 0.02) ** 2
    y = 0.15 * 0.02 * (0.98 / 0.75 + 0.02)
    found = wishes.chances(np.array([0, 1]), np.ones(2), np.zeros(0, int))
    np.testing.assert_allclose(found, np.array([x, y]) / (x + y + 0.7))


def test_fans_of_any_tag_are_shown_that_tag(data, model):
    shares = [fan.share(model) for fan in fans.drawn(data, seed=1)]
    assert len(shares) >= 10 and min(shares) >= 0.7


def test_novelty_lowers_fame_step_by_step(data, model):
    counts = data.ratings.item_id.value_counts().reindex(data.items.index, fill_value=0)
    pages = [Search(model, {"i1": 5}, novelty=novelty).ask(20) for novelty in (0, 0.5, 1)]
    usual, some, most = (counts[page.item_id].mean() for page in pages)
    assert usual > 1.5 * some > 2.25 * most and usual > 3 * most


@pytest.mark.slow
@pytest.mark.real_data
def test_it_follows_people_on_movielens():
    data = atrbm.load("ml-latest-small")
    model, titles = atrbm.make_model("hybrid").fit(data), Titles(data)

    def page(likes=(), dislikes=(), n=10, **options):
        history = {titles.match(title).item: 5 for title in likes}
        history |= {titles.match(title).item: 1 for title in dislikes}
        return data.items.loc[Search(model, history, **options).ask(n).item_id]

    def share(items, tag):
        return items.tags.map(lambda tags: tag in tags).mean()

    documentaries = ["Hoop Dreams", "Bowling for Columbine", "Super Size Me", "Man on Wire"]
    assert share(page(documentaries), "Documentary") >= 0.8
    assert "Toy Story 2 (1999)" in list(page(["Toy Story"]).title[:2])
    assert not page([], ["Fellowship of the Ring"], 100).title.str.contains("of the Rings").any()
    comedies = data.items.index[data.has_any(["Comedy"])]
    assert (
        share(page(["The Lion King", "Babe", "Aladdin 1992"], candidates=comedies), "Children")
        > 0.7
    )


def test_a_user_in_the_training_data_is_not_their_own_evidence(data, model):
    absent = atrbm.make_model("hybrid").fit(data.select((data.ratings.user_id != "u1").to_numpy()))
    query = Search(model, user="u1").query()
    query = replace(query, shortlist=True)
    named, leaky = (
        abs(model.score(replace(query, user=user)) - absent.score(query)).mean()
        for user in ("u1", None)
    )
    assert named < leaky / 2


@pytest.mark.slow
def test_memory_grows_with_the_ratings_not_with_items_squared(monkeypatch):
    monkeypatch.setattr(reach, "HEAD", 300)
    rng, items = np.random.default_rng(0), 30_000
    ratings = pd.DataFrame({"user_id": rng.integers(9000, size=items), "item_id": range(items)})
    data = Dataset.from_frames(ratings.assign(rating=rng.integers(1, 6, items)))
    tracemalloc.start()
    page = Search(atrbm.make_model("hybrid").fit(data), {"7": 5}).ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(page) == 10 and peak < 1500 * items


@pytest.mark.parametrize("pool", ["shortlist", "candidates"])
def test_ratings_that_are_all_equal_still_rank(data, pool):
    clicks = Dataset.from_frames(data.ratings.assign(rating=1), data.items)
    page = Search("hybrid", user="u1", data=clicks, **{pool: data.items.index[:50]}).ask()
    assert np.isfinite(page.score).all() and page.score.is_unique


def test_als_folds_a_known_user_in_where_implicit_left_them(data):
    pytest.importorskip("implicit")
    als = atrbm.make_model("ALS").fit(data)
    query = Search(als, user="u1").query()
    trained = (
        als.als.item_factors[query.candidates] @ als.als.user_factors[data.users.get_loc("u1")]
    )
    np.testing.assert_allclose(als.score(query), trained, atol=0.01)


def test_svd_follows_new_ratings_on_any_scale(data):
    pytest.importorskip("surprise")

    def stars(data, rating):
        svd = atrbm.make_model("SVD").fit(data)
        return svd.score(Search(svd, dict.fromkeys(["i1", "i2", "i3"], rating)).query())

    wide = Dataset.from_frames(data.ratings.assign(rating=20 * data.ratings.rating), data.items)
    wide = replace(wide, scale=(20, 100))
    fond = stars(data, 5)
    assert fond.mean() > stars(data, 1).mean() + 2
    np.testing.assert_allclose(stars(wide, 100), 20 * fond)
