"""`Search`: asking, telling, undoing, saving and resuming."""

import json

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm import AtrbmError, Search
from atrbm.data import simulate

PAGE = {"asked": 1, "model": "Hybrid", "steering": {"only": [], "without": [], "novelty": 0}}


@pytest.fixture(scope="module")
def data():
    return simulate(users=30, items=150, mean_ratings=30)


@pytest.fixture(scope="module")
def model(data):
    return atrbm.make_model("hybrid").fit(data)


def play(search, rounds):
    pages = []
    for _ in range(rounds):
        pages.append(search.ask(5))
        search.tell(dict(zip(pages[-1].item_id, [5, 1, 4], strict=False)))
    return pd.concat(pages)


def test_the_pool_is_shown_once_and_then_runs_out(model):
    pool = [f"i{i}" for i in range(12)]
    search = Search(model, {"i0": 5}, pool + pool)
    pages = [search.ask(4) for _ in range(4)]
    assert [len(page) for page in pages] == [4, 4, 3, 0]
    assert sorted(search.shown) == sorted(pool[1:])
    assert (search.remaining, search.rounds) == (0, 3)
    assert all(page.score.is_monotonic_decreasing for page in pages)
    assert pages[3].dtypes.equals(pages[0].dtypes)
    assert list(pages[0]) == ["item_id", "title", "score"]


def test_the_order_of_the_candidates_does_not_break_ties(data):
    popularity, pool = atrbm.make_model("Popularity").fit(data), list(data.items.index)
    pages = [
        Search(popularity, {}, items, seed).ask(150).item_id.tolist()
        for items, seed in ((pool, 0), (pool[::-1], 0), (pool, 1))
    ]
    assert pages[0] == pages[1] != pages[2]


def test_a_second_rating_replaces_the_first_and_is_the_latest(model):
    search = Search(model, {"i1": 5, "i2": 4})
    search.tell(pd.Series({"i1": np.float32(2)}))
    assert list(search.history.items()) == [("i2", 4), ("i1", 2)]


def test_a_named_user_brings_their_ratings_and_times(data, model):
    own = data.ratings[data.ratings.user_id == "u3"]
    search = Search(model, user="u3")
    assert list(search.history) == own.item_id.tolist()
    search.tell({search.ask(1).item_id[0]: 3})
    assert search.query().times.tolist() == [*own.timestamp, data.ratings.timestamp.max()]


@pytest.mark.parametrize(
    ("answer", "message"),
    [({"nothing": 4}, "no item with the id 'nothing'")]
    + [({"i2": bad}, "from 1 to 5") for bad in (6, 0, np.nan, np.inf, None, "4", True, 10**400)],
    ids=range(9),
)
def test_a_bad_answer_changes_nothing(model, answer, message):
    search, twin = Search(model), Search(model)
    with pytest.raises(AtrbmError, match=message):
        search.tell({"i1": 5} | answer)
    assert not search.history and not search.answered
    assert search.ask().equals(twin.ask())


@pytest.mark.parametrize(
    "call",
    [
        lambda model: Search(atrbm.make_model("hybrid")),
        lambda model: Search(model, ["i1"]),
        lambda model: Search(model, candidates="i1"),
        lambda model: Search(model, candidates=["nothing"]),
        lambda model: Search(model, shortlist="i1"),
        lambda model: Search(model, only=["no such tag"]),
        lambda model: Search(model, only="tag01", without="TAG01"),
        lambda model: Search(model, novelty=1.5),
        lambda model: Search(model, novelty=np.nan),
        lambda model: Search("AtRBM", data=model.data, novelty=0.5),
        lambda model: Search(model).forget("i1"),
        lambda model: Search(model).back(),
        lambda model: Search(model, seed=0.5),
        lambda model: Search(model, user="nobody"),
        lambda model: Search(model).ask(0),
        lambda model: Search(model).ask(2.5),
        lambda model: Search(model).undo(),
        lambda model: Search.load("no such file.json", model),
    ],
)
def test_bad_arguments(model, call):
    with pytest.raises(AtrbmError):
        call(model)


@pytest.mark.parametrize("name", ["hybrid", "AtRBMIEDA", "RBMIGA"])
def test_resume_and_undo_are_exact_for_models_with_a_memory(data, name, tmp_path):
    def fresh():
        return atrbm.make_model(name).fit(data)

    search = Search(fresh(), {"i9": 5, "i10": 4, "i11": 2}, seed=3)
    play(search, 3)
    search.save(tmp_path / "s.json")
    expected = play(search, 2)
    assert play(Search.load(tmp_path / "s.json", fresh()), 2).equals(expected)

    search.undo()  # the last answer
    search.undo()  # the last page, and the answer before it
    search.tell(search.undo())
    assert play(search, 2).equals(expected)


def test_a_search_opens_whole_with_another_model_and_fewer_ratings(data, model, tmp_path):
    search = Search(model, {"i9": 5}, data.items.index[:90])
    play(search, 2)
    search.save(tmp_path / "s.json")
    other = atrbm.make_model("Popularity").fit(data.select(data.user_codes > 5))
    resumed = Search.load(tmp_path / "s.json", other)
    assert (resumed.history, resumed.shown) == (search.history, search.shown)
    assert resumed.page.equals(search.page)
    assert len(resumed.ask(200)) == search.remaining


@pytest.mark.parametrize("name", ["hybrid", "AtRBMIEDA"])
def test_steering_that_changes_on_the_way_is_saved_and_replayed(data, name, tmp_path):
    model = atrbm.make_model(name).fit(data)
    search = Search(model, {"i9": 5}, shortlist=data.items.index[:140], without=["tag00"])
    play(search, 1)
    search.steer(only=["tag01", "tag02"], novelty=0.5 * model.has_novelty)
    play(search, 1)
    search.save(tmp_path / "s.json")
    resumed = Search.load(tmp_path / "s.json", model)
    for name in ("only", "without", "novelty", "shortlist", "candidates"):
        assert getattr(resumed, name) == getattr(search, name)
    assert play(resumed, 2).equals(play(search, 2))


def test_going_back_keeps_the_ratings_and_forgetting_one_leaves_no_trace(model):
    search, twin = Search(model, {"i1": 5, "i2": 1}), Search(model, {"i1": 5})
    play(search, 1)
    told = search.history
    search.back()
    assert (search.history, search.shown) == (told, [])
    for item in told.keys() - {"i1"}:
        search.forget(item)
    assert search.ask().equals(twin.ask())


@pytest.mark.parametrize(("size", "field"), [(75, "shortlist"), (76, "candidates")])
def test_version_1_opens_whole_and_its_small_pools_are_shortlists(model, tmp_path, size, field):
    """Of 149 unrated items, 74 were a shortlist and 75 were not."""
    pool = sorted(f"i{item}" for item in range(size))
    log = [{"asked": 2, "shown": [["i7", 0.9], ["i3", 0.8]]}, {"told": [["i7", 4.0]]}]
    version_1 = {
        "format": "atrbm-search", "version": 1, "dataset": "simulated", "model": "Hybrid",
        "seed": 4, "user": None, "candidates": pool, "history": [["i1", 5.0]], "log": log,
        "titles": {"i1": "Item 1", "i7": "Item 7", "i3": "Item 3"},
    }  # fmt: skip
    (tmp_path / "old.json").write_text(json.dumps(version_1))
    search = Search.load(tmp_path / "old.json", model)
    search.save(tmp_path / "old.json")
    for one in (search, Search.load(tmp_path / "old.json", model)):
        assert (one.history, one.shown, one.seed) == ({"i1": 5, "i7": 4}, ["i7", "i3"], 4)
        assert getattr(one, field) == pool and None in (one.candidates, one.shortlist)
        assert one.page.score.tolist() == [0.9, 0.8]


def test_the_model_can_change_in_mid_search(data, model):
    search = Search(model)
    play(search, 2)
    search.model = atrbm.make_model("AtRBMIEDA").fit(data)
    play(search, 2)
    assert len(set(search.shown)) == 20
    with pytest.raises(AtrbmError, match="other items"):
        search.model = atrbm.make_model("Random").fit(simulate(users=5, items=50))


def test_saving_replaces_only_its_own_unchanged_file(model, tmp_path):
    path, search = tmp_path / "s.json", Search(model, {"i1": 5})
    search.save(path)
    search.ask()
    search.save(path)
    with pytest.raises(AtrbmError, match="holds something else"):
        Search(model).save(path)
    second = Search.load(path, model)
    second.ask()
    second.save(path)
    with pytest.raises(AtrbmError, match="holds something else"):
        search.save(path)
    assert Search.load(path, model).rounds == 2
    search.save(path, overwrite=True)
    assert Search.load(path, model).rounds == 1
    with pytest.raises(AtrbmError, match="cannot save"):
        search.save(tmp_path)


def test_a_failed_save_keeps_the_earlier_file(model, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path, search = tmp_path / "s.json", Search(model)
    search.save(path)
    before = path.read_bytes()
    search.ask()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(AtrbmError, match="No space"):
        search.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: json.dumps(f)[:40], "not JSON"),
        (lambda f: [1], "not a saved search"),
        (lambda f: f | {"format": "other"}, "not a saved search"),
        (lambda f: f | {"version": 3}, "upgrade"),
        (lambda f: f | {"version": "1"}, "damaged"),
        (lambda f: {k: v for k, v in f.items() if k != "log"}, "'log' is missing"),
        (lambda f: f | {"history": {"i1": 5}}, "damaged"),
        (lambda f: f | {"log": [{"asked": 0, "shown": []}]}, "damaged"),
        (lambda f: f | {"log": [PAGE | {"shown": [["i2", np.nan]]}]}, "damaged"),
        (lambda f: f | {"log": [{"told": [["i1", 9]]}]}, "from 1 to 5"),
        (lambda f: f | {"log": [PAGE | {"shown": [["gone", 1]]}]}, "no item"),
        (lambda f: f | {"steering": f["steering"] | {"novelty": 7}}, "damaged"),
        (lambda f: f | {"steering": f["steering"] | {"only": ["gone"]}}, "no tag 'gone'"),
        (lambda f: f | {"titles": {"i1": "Toy Story"}}, "other titles"),
    ],
)
def test_damaged_foreign_and_newer_files(model, tmp_path, change, message):
    path = tmp_path / "s.json"
    Search(model, {"i1": 5}).save(path)
    changed = change(json.loads(path.read_text()))
    path.write_text(changed if isinstance(changed, str) else json.dumps(changed))
    with pytest.raises(AtrbmError, match=message):
        Search.load(path, model)
