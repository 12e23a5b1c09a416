"""What every model in the registry must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.models.registry import LIBRARIES, MODELS
from atrbm.models.splits import Protocol

DATA = simulate(users=64, items=300, mean_ratings=70, tag_share=0.8, seed=1)
USERS = list(DATA.users[:32])
PROTOCOL = Protocol("ranking", atrbm.Settings(population=15, top_n=5))
CASES = [case for user in USERS for case in PROTOCOL.cases(DATA, user, [0])]
QUERY = CASES[0].query(0)
NOTHING = np.zeros(0, int)


class Variant(atrbm.AtRBM):
    """Uses every way in which a variant may differ."""

    gain: float = 3.0

    def learn(self, data):
        self.fame = np.log1p(self.like_matrix().sum(axis=0))

    def tag_matrix(self, data):
        return np.column_stack([data.tag_matrix.toarray(), self.fame / self.fame.max()])

    def attention_weights(self, items):
        return self.gain * super().attention_weights(items)

    def energy(self, items):
        disliked = self.dislikes.sum(axis=0) / max(len(self.dislikes), 1)
        return super().energy(items) + items @ disliked


SLOW = ["ConvMF", "ATRank"]
OWN = {"a variant": Variant, "a tuned variant": atrbm.tuned(Variant, gain=[1, 3])}
NAMES = [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in MODELS]
pytestmark = pytest.mark.parametrize("name", [*NAMES, *OWN])


@pytest.fixture(autouse=True)
def its_libraries(name):
    for library in LIBRARIES.get(name, ()):
        pytest.importorskip(library)


def fit(name, data):
    model = atrbm.make_model(OWN.get(name, name), PROTOCOL.settings)
    return model.fit(PROTOCOL.training_data(data, USERS))


@cache
def fitted(name):
    return fit(name, DATA)


def test_beats_random_on_planted_tastes_unless_it_is_random(name):
    cases = [case for user in USERS for case in PROTOCOL.cases(DATA, user, range(5))]
    rankings = fitted(name).rank([case.query(0) for case in cases])
    pairs = zip(cases, rankings, strict=True)
    gain = np.mean(
        [case.liked[ranking.top(5)].mean() - case.liked.mean() for case, ranking in pairs]
    )
    assert abs(gain) < 0.04 if name == "Random" else gain > 0.04


def test_held_out_ratings_and_row_order_change_no_score(name):
    """A second fit, so this also shows that the same seed gives the same answer."""
    ratings = DATA.ratings.copy()
    for user in USERS:
        rows = PROTOCOL.timeline(DATA, user)
        held = rows[PROTOCOL.cuts(len(rows))[2] :]
        ratings.loc[held, "rating"] = 6 - ratings.rating[held]
    shuffled = (frame.sample(frac=1, random_state=0) for frame in (ratings, DATA.items))
    changed = atrbm.Dataset.from_frames(*shuffled)
    queries = [case.query(0) for user in USERS for case in PROTOCOL.cases(changed, user, [0])]
    before = fitted(name).rank([case.query(0) for case in CASES])
    for old, new in zip(before, fit(name, changed).rank(queries), strict=True):
        np.testing.assert_array_equal(old.scores, new.scores)
        np.testing.assert_array_equal(old.stars, new.stars)


@pytest.mark.slow
def test_another_unit_and_origin_change_no_ranking_and_move_the_stars(name):
    moved = atrbm.Dataset.from_frames(
        DATA.ratings.assign(rating=20 * DATA.ratings.rating - 70),
        DATA.items,
        scale=(-50, 30),
        liked=10,
    )
    queries = [case.query(0) for user in USERS for case in PROTOCOL.cases(moved, user, [0])]
    before = fitted(name).rank([case.query(0) for case in CASES])
    for old, new in zip(before, fit(name, moved).rank(queries), strict=True):
        assert old.top(5).tolist() == new.top(5).tolist()
        if old.stars is not None:
            np.testing.assert_allclose(new.stars, 20 * old.stars - 70, atol=0.01)


def test_batch_mates_change_nothing(name):
    (alone,) = fitted(name).rank([QUERY])
    together = fitted(name).rank([CASES[1].query(0), QUERY, CASES[2].query(0)])[1]
    np.testing.assert_array_equal(alone.scores, together.scores)
    assert fitted(name).rank([]) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"user": "nobody"},
        {"user": None, "items": NOTHING, "ratings": np.zeros(0), "times": np.zeros(0)},
        {"ratings": np.ones_like(QUERY.ratings)},
        {"candidates": NOTHING},
        {"candidates": np.arange(len(DATA.items))},
    ],
    ids=["unknown user", "no history", "only dislikes", "no candidates", "unrated items"],
)
def test_edge_cases_get_a_full_list(name, changes):
    query = replace(QUERY, **changes)
    (ranking,) = fitted(name).rank([query])
    assert ranking.scores.shape == query.candidates.shape
    assert not np.isnan(ranking.scores).any()
    assert len(ranking.top(5)) == min(5, len(query.candidates))


def test_a_known_users_first_page_follows_their_new_ratings(name):
    """Random and Popularity rank alike for everyone, and Biases moves all scores together."""
    model, user = fitted(name), USERS[0]
    own = model.data.ratings[model.data.ratings.user_id == user]
    history = dict(zip(own.item_id, own.rating, strict=True))
    unrated = [item for item in DATA.items.index if item not in history]
    new, pool = unrated[:30], unrated[30:]
    turned = {item: 6 - rating for item, rating in history.items()}
    first, *others = (
        atrbm.Search(model, ratings, pool, user=user).ask(10).item_id.tolist()
        for ratings in (history, history | dict.fromkeys(new, 5), turned)
    )
    is_personalised = name not in ("Random", "Popularity", "Biases")
    assert [page != first for page in others] == [is_personalised] * 2


def test_drives_a_search_to_the_end_of_its_pool(name):
    pool = list(DATA.items.index[:23])
    search, shown = atrbm.Search(fitted(name), candidates=pool), []
    while len(page := search.ask(10)):
        shown += list(page.item_id)
        search.tell({page.item_id.iloc[0]: 5, page.item_id.iloc[1]: 1})
    assert sorted(shown) == sorted(pool)
    with pytest.raises(atrbm.AtrbmError, match="no such"):
        atrbm.Search(fitted(name), history={"no such": 5})


@pytest.mark.slow
def test_without_tags_it_runs_or_says_why(name):
    bare = atrbm.Dataset.from_frames(DATA.ratings)
    if atrbm.make_model(OWN.get(name, name)).needs_tags:
        with pytest.raises(atrbm.AtrbmError, match="needs item tags"):
            fit(name, bare)
    elif name != "ATRank":
        query = next(PROTOCOL.cases(bare, USERS[0], [0])).query(0)
        assert np.isfinite(fit(name, bare).rank([query])[0].scores).all()
    else:  # it must be compiled anew anyway, so try its other form
        original = replace(PROTOCOL.settings, atrank="original")
        model = atrbm.make_model(name, original).fit(bare.select(bare.user_codes < 12))
        assert min(model.losses) < 0.5
