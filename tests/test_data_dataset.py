"""The canonical form: `from_frames`, scales, tags and the derived arrays."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from atrbm import AtrbmError
from atrbm.data import Dataset, dataset


def frames(seed):
    """Small and crowded: repeated ratings, equal times, repeated and unlisted items."""
    rng = np.random.default_rng(seed)
    ids = ["007", "7", "NA", "é", "a b", "Z", "10"]
    ratings = pd.DataFrame(
        {
            "user_id": rng.choice(ids, 60),
            "item_id": rng.choice(ids, 60),
            "rating": rng.integers(1, 6, 60),
            "timestamp": rng.integers(1, 4, 60),
        }
    )
    items = pd.DataFrame(
        {
            "item_id": rng.choice([*ids, "unrated"], 8),
            "title": rng.choice(["", "x", "y", "long"], 8),
            "tags": [list(rng.choice(["None", "a", "b", "c"], rng.integers(4))) for _ in range(8)],
        }
    )
    return ratings, items


def rated(values, **more):
    return pd.DataFrame({"user_id": "u", "item_id": range(len(values)), "rating": values, **more})


@pytest.mark.parametrize("seed", range(8))
def test_matches_a_plain_reference(seed):
    ratings, items = frames(seed)
    data = Dataset.from_frames(ratings, items)
    latest = {}
    for user, item, rating, time in ratings.to_numpy():
        latest[user, item] = max(latest.get((user, item), (0, 0)), (time, rating))
    expected = sorted((u, t, i, r) for (u, i), (t, r) in latest.items())
    assert data.ratings.to_numpy().tolist() == [[u, i, r, t] for u, t, i, r in expected]
    repeats = [n for reason, n in data.left_out.items() if reason.startswith("ratings")]
    assert repeats == [60 - len(latest)]

    assert data.users.tolist() == sorted(set(ratings.user_id))
    assert data.users[data.user_codes].tolist() == data.ratings.user_id.tolist()
    assert data.items.index.tolist() == sorted({*ratings.item_id, *items.item_id})
    assert data.items.index[data.item_codes].tolist() == data.ratings.item_id.tolist()
    pairs = {(item, tag) for item, _, tags in items.to_numpy() for tag in tags}
    matrix = [[(item, tag) in pairs for tag in data.tag_names] for item in data.items.index]
    assert data.tag_matrix.toarray().tolist() == matrix
    assert data.tagged.tolist() == [any(row) for row in matrix]


@pytest.mark.parametrize("seed", range(4))
def test_order_of_rows_and_tags_changes_nothing(seed):
    ratings, items = frames(seed)
    one = Dataset.from_frames(ratings, items)
    items["tags"] = [tags[::-1] for tags in items.tags]
    other = Dataset.from_frames(ratings.sample(frac=1, random_state=seed), items[::-1])
    pd.testing.assert_frame_equal(one.ratings, other.ratings)
    pd.testing.assert_frame_equal(one.items, other.items)
    assert one.digest == other.digest == replace(pickle.loads(pickle.dumps(one))).digest


def test_digest_sees_every_column():
    data = Dataset.from_frames(*frames(0))
    changed = [
        *(
            replace(data, ratings=data.ratings.assign(**{name: data.ratings[name] + step}))
            for name, step in (("user_id", "x"), ("rating", 1), ("timestamp", 1))
        ),
        replace(data, items=data.items.assign(title="x")),
        replace(data, items=data.items.assign(description="x")),
        replace(data, items=data.items.assign(tags=np.roll(data.items.tags, 1))),
        replace(data, liked=3.0),
        data.select(np.arange(len(data.ratings)) > 0),
        data.select(np.zeros(len(data.ratings), bool)),
    ]
    assert len({each.digest for each in [data, *changed]}) == len(changed) + 1


def test_inputs_are_left_alone_and_the_index_may_hold_ids():
    ratings = rated([4, 2])
    items = pd.DataFrame({"item_id": [1.0, 0.0], "tags": [np.array(["b", "a"]), None]})
    indexed = items.set_index("item_id")
    for given in (items, indexed, indexed.rename_axis(None), items.assign(tags=["a|b", np.nan])):
        before = ratings.copy(), given.copy()
        assert Dataset.from_frames(ratings, given).items.tags.to_dict() == {
            "0": (),
            "1": ("a", "b"),
        }
        pd.testing.assert_frame_equal(ratings, before[0])
        pd.testing.assert_frame_equal(given, before[1])


def test_fractions_of_a_second_decide_between_repeats():
    ratings = rated([2, 5], timestamp=[1_600_000_000_900, 1_600_000_000_100]).assign(item_id="i")
    assert Dataset.from_frames(ratings).ratings.to_numpy().tolist() == [["u", "i", 2, 1.6e9]]


@pytest.mark.parametrize(
    ("ratings", "items", "message"),
    [
        (rated([4]).rename(columns={"rating": "mark"}), None, "ratings: no rating column"),
        (rated([4, "good"]), None, "ratings, row 1: rating 'good' is not a number"),
        (rated([4, np.inf]), None, "row 1: rating 'inf'"),
        (rated([4], timestamp=[np.inf]), None, "row 0: time 'inf'"),
        (rated([]), None, "ratings has no rows"),
        (rated([4]).assign(user_id=2.0**60), None, "lost digits"),
        (rated([4]), pd.DataFrame({"item_id": ["x"]}), "item '0' is not in items"),
        (rated([4]), pd.DataFrame({"title": ["x"]}), "items: no item column"),
        (rated([4]), pd.DataFrame({"item_id": [0], "tags": [[["a"]]]}), "flat lists"),
        ([("u", "i", 4)], None, "must be a DataFrame"),
    ],
    ids=lambda _: "",
)
def test_bad_frames(ratings, items, message):
    with pytest.raises(AtrbmError, match=message):
        Dataset.from_frames(ratings, items)


@pytest.mark.parametrize(
    ("values", "scale", "liked"),
    [
        ([0, 1], (0, 1), 1),
        ([False, True], (0, 1), 1),
        ([0.1, 0.9], (0, 1), 0.8),
        ([2, 4], (1, 5), 4),
        ([0.5, 4.5], (0.5, 5), 4),
        ([0, 5], (0, 5), 4),
        ([2, 9], (1, 10), 8),
        ([15, 90], (0, 100), 80),
        ([-1, 1], (-1, 1), 1),
        ([-10, 10], (-10, 10), 5),
    ],
)
def test_scales(values, scale, liked):
    data = Dataset.from_frames(rated(values))
    assert (data.scale, data.liked) == (scale, liked)
    assert f"≥ {liked:g}" in data.summary()["liked"]
    assert any(f"from {scale[0]:g} to {scale[1]:g}" in note for note in data.notes) == (
        scale[1] != 5
    )


def test_a_stated_scale():
    data = Dataset.from_frames(rated([2, 5, 11]), scale=(1, 10))
    assert (data.liked, data.left_out) == (8, {"ratings: ratings outside 1 to 10": 1})
    assert "No rating counts as liked" in data.notes[-1]


def test_tag_cap_follows_the_chosen_items(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_TAGS", 2)
    items = pd.DataFrame({"item_id": range(4), "tags": ["z|y", "z|y", "z|b", "c|a|b"]})
    data = Dataset.from_frames(rated([4, 3, 2, 1]), items)
    assert data.tag_names == ("b", "z")  # b and y tie, and the name decides
    assert data.summary()["tags past the cap of 2"] == "3"
    first = data.with_tags_of(np.array([0, 1]))
    assert first.tag_names == ("y", "z")
    assert first.tag_matrix.toarray().tolist() == [[1, 1], [1, 1], [0, 1], [0, 0]]
    assert first.tagged.all()


def test_memory_is_shared_and_descriptions_are_short():
    items = pd.DataFrame({"item_id": [0, 1], "tags": ["a|b", "b|a"], "description": "x" * 999})
    data = Dataset.from_frames(rated([4, 3]), items)
    assert data.items.tags.iloc[0] is data.items.tags.iloc[1]
    assert data.items.description.str.len().tolist() == [200, 200]
