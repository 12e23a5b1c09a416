"""Title look-up, exported histories, reasons and the top list."""

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm import AtrbmError, Dataset, Search
from atrbm.data import simulate
from atrbm.search.history import read_history
from atrbm.search.reasons import profile, reasons
from atrbm.search.recommend import UnsureTitles, recommend
from atrbm.search.titles import Titles

ITEMS = {
    "1": ("Comet, The (1999)", "space"),
    "2": ("Comet Returns, The (2003)", "space|sequel"),
    "3": ("Orbit (1980)", "space"),
    "4": ("Orbit (2010)", "space"),
    "5": ("Café d'Été (Le bistrot) (2001)", "romance"),
    "6": ("Two Hearts (1990)", "romance"),
    "7": ("夏の庭", "romance"),
    "8": ("", ""),
}


@pytest.fixture(scope="module")
def data():
    rows = [
        (f"u{user}", item, 5 if (item < "5") == (user % 2 == 0) else 1)
        for user in range(12)
        for item in "1234567"
        if user > 0 or item in "15"
    ]
    items = pd.DataFrame(ITEMS.values(), pd.Index(ITEMS, name="item_id"), ["title", "tags"])
    return Dataset.from_frames(pd.DataFrame(rows, columns=["user_id", "item_id", "rating"]), items)


@pytest.mark.parametrize(
    ("text", "item"),
    [
        ("Comet, The (1999)", "1"),
        (" the COMET ", "1"),
        ("The Comet Returns (2003)", "2"),
        ("orbit 2010", "4"),
        ("cafe dete", "5"),
        ("夏の庭", "7"),
        ("8", "8"),
    ],
)
def test_titles_are_found_as_people_type_them(data, text, item):
    match = Titles(data).match(text)
    assert (match.item, match.is_guess) == (item, False)


SHELF = [
    "Seven (a.k.a. Se7en) (1995)", "E.T. the Extra-Terrestrial (1982)", "Godfather, The (1972)",
    "Godfather: Part II, The (1974)", "Rocky II (1979)", "Rocky III (1982)", "WALL·E (2008)",
    "C++ Primer", "Hate (Haine, La) (1995)", "Blade Runner 2049 (2017)", "Blade Runner (1982)",
    "Star Wars: Episode IV - A New Hope (1977)", "It Comes at Night (2017)", "Split (2017)",
    "Parasite (1982)", "Thing, The (1982)", "Thing, The (2011)", "Dumb & Dumber (1994)",
]  # fmt: skip


@pytest.fixture(scope="module")
def shelf():
    items = pd.DataFrame({"item_id": [f"m{n}" for n in range(len(SHELF))], "title": SHELF})
    rows = [(user, item) for n, item in enumerate(items.item_id) for user in range(len(SHELF) - n)]
    ratings = pd.DataFrame(rows, columns=["user_id", "item_id"])
    return Dataset.from_frames(ratings.assign(rating=1 + ratings.index % 5), items, "shelf")


@pytest.mark.parametrize(
    ("text", "title", "is_guess"),
    [
        ("Se7en", SHELF[0], False),
        ("E.T.", SHELF[1], True),
        ("Godfather 2", SHELF[3], False),
        ("the godfather", SHELF[2], False),
        ("Rocky 2", SHELF[4], False),
        ("WallE", SHELF[6], False),
        ("c++ primer", SHELF[7], False),
        ("La Haine", SHELF[8], False),
        ("Blade Runner 2049", SHELF[9], False),
        ("Blade Runner 1982", SHELF[10], False),
        ("dumb and dumber", SHELF[17], False),
        ("The Thing", SHELF[15], True),
        ("Godfater", SHELF[2], True),
        ("c# primer", "", False),
        ("Rocky 4", "", False),
        ("Parasite (2019)", "", False),
        (".*", "", False),
        ("", "", False),
    ],
)
def test_guesses_are_marked_and_another_title_is_never_taken(shelf, text, title, is_guess):
    match = Titles(shelf).match(text)
    assert (match.title, match.is_guess) == (title, is_guess)
    assert ("a guess" in str(match), "not found" in str(match)) == (is_guess, not title)


def test_one_unknown_title_does_not_stop_the_rest(data):
    with pytest.warns(UnsureTitles, match="'xyzzy': not found"):
        top = recommend(data, like=["xyzzy", "two hearts"], dislike=["The Comet"])
    assert top.equals(recommend(data, like=["Two Hearts"], dislike="The Comet"))
    assert "'two hearts': 'Two Hearts (1990)'" in top.attrs["notes"]
    with pytest.raises(AtrbmError, match="none of the titles"):
        recommend(data, like=["xyzzy"])
    with pytest.raises(AtrbmError, match="both liked and disliked"):
        recommend(data, like=["Two Hearts"], dislike=["two hearts"])


@pytest.mark.parametrize(
    ("text", "ratings"),
    [
        ("Date,Name,Year,Letterboxd URI,Rating\n2025-01-02,A,1990,x,4.5\n,B,,x,0.5\n", [4.5, 1]),
        ("Name, Year, Letterboxd URI, Rating\nA, 1990, x, 4\nC, 1, x, n/a\nB, , x x, 5\n", [4, 5]),
        ("Const,Your Rating,Title,IMDb Rating,Year\nt1,8,A,5.0,1990\nt2,1,B,9.9,\n", [4, 1]),
        ("Book Id,Title,My Rating,Year Published\n1,A,5,1990\n2,C,0,1\n3,B,1,\n", [5, 1]),
        ("My films\n\nFILM;Year;Your Rating\nA;1990;4,5\n;;\nC;2000;\nB;;2\n", [4.5, 2]),
    ],
    ids=["Letterboxd", "with spaces", "IMDb", "Goodreads", "a spreadsheet"],
)
def test_an_export_is_read_on_its_own_scale(shelf, tmp_path, text, ratings):
    (tmp_path / "mine.csv").write_text(text)
    rows, _ = read_history(tmp_path / "mine.csv", shelf)
    assert (list(rows.title), list(rows.rating), rows.year.iloc[0]) == (["A", "B"], ratings, 1990)


def test_a_history_is_matched_by_title_and_year(shelf, tmp_path):
    lines = ["Parasite,2019", "Split,2016", "The Thing,2011", "Star Wars,1977", "It,2017"]
    path = tmp_path / "mine.csv"
    path.write_text("title,year,rating\n" + "".join(f"{line},5\n" for line in lines))
    with pytest.warns(UnsureTitles):
        top = recommend(shelf, history=path, n=99)
    assert set(SHELF) - set(top.title) == {SHELF[11], SHELF[13], SHELF[16]}
    assert [note[:4] for note in top.attrs["notes"] if "not found" in note] == ["'Par", "'It "]

    path.write_text("title,rating,date\nSplit,1,2025-02-01\nSplit,5,2024-02-01\n")
    assert read_history(path, shelf)[0].rating.iloc[-1] == 1
    path.write_text("title,rating\nSplit,good\n")
    with pytest.raises(AtrbmError, match=r"line 2: rating 'good' is not a number$"):
        recommend(shelf, history=path)
    path.write_text("title,rating\nSplit,8\n")
    with pytest.raises(AtrbmError, match="line 2: rating '8' is off the scale of shelf"):
        recommend(shelf, history=path)


def test_a_list_for_liked_titles(data):
    top = recommend(data, like=["Two Hearts"], n=2)
    assert sorted(top.item_id) == ["5", "7"]
    assert set(top.tags) == {"romance"} and "Two Hearts (1990)" in set(top.because)


def test_a_list_for_a_user_leaves_out_what_they_rated(data):
    assert sorted(recommend(data, "u0", n=3).item_id) == ["2", "3", "4"]
    assert set(recommend(data, "u0", ["Orbit (1980)"]).item_id) == set("24678")
    assert recommend(data, "u1", ["8"]).empty
    with pytest.raises(AtrbmError, match="'u99'"):
        recommend(data, "u99")


@pytest.fixture(scope="module", params=["hybrid", "TagCosine"])
def model(request):
    data = simulate(users=80, items=200, tags=8, mean_ratings=60, tag_share=0.8)
    return atrbm.make_model(request.param).fit(data)


def places(model, history, items):
    """From a whole ranked list, as a user could get it; equal scores share the last place."""
    scores = Search(model, history).ask(999).set_index("item_id").score
    return scores, [(scores >= scores[item]).sum() for item in items]


def test_reasons_are_true_of_random_histories(model):
    data, rng, said = model.data, np.random.default_rng(0), {"tags": 0, "near": 0, "popular": 0}
    likes = data.ratings[data.ratings.rating >= 4].item_id.value_counts()
    for _ in range(25):
        items = rng.choice(data.ratings.item_id.to_numpy(object), rng.integers(1, 7))
        history = {item: int(rng.integers(1, 6)) for item in items}
        liked = {data.items.title[item]: item for item in history if history[item] >= 4}
        search = Search(model, history)
        for item, why in reasons(search, search.ask(8).item_id).iterrows():
            carried = {tag for one in liked.values() for tag in data.items.tags[one]}
            assert set(why.tags) <= carried & set(data.items.tags[item])
            for title in why.because:
                assert set(data.items.tags[item]) & set(data.items.tags[liked[title]])
                others = {one: history[one] for one in history if one != liked[title]}
                scores, (now,) = places(model, history, [item])
                before = places(model, others, [])[0][scores.index]
                assert now < (before >= before[item]).sum()
            if why.popular:
                assert likes[item] >= likes.iloc[10] and places(model, {}, [item])[1][0] <= 16
            said["tags"] += len(why.tags)
            said["near"] += len(why.because)
            said["popular"] += why.popular
    assert said["tags"] and said["near"]
    assert bool(said["popular"]) == (type(model).__name__ == "Hybrid")


def test_few_items_are_near_one_like(model):
    search = Search(model, {"i1": 5})
    assert reasons(search, model.data.items.index.drop("i1")).because.map(len).mean() < 0.1


def test_the_profile_agrees_with_the_ratings_on_a_fixed_scale(model):
    data, rng = model.data, np.random.default_rng(1)
    for _ in range(25):
        history = {f"i{item}": int(rng.integers(1, 6)) for item in rng.integers(200, size=4)}
        for tag, value in profile(Search(model, history)).items():
            stars = [history[item] for item in history if tag in data.items.tags[item]]
            assert abs(value) < 1 and (stars or value == 0)
            assert not stars or min(stars) < 4 or value > 0
            assert not stars or max(stars) >= 4 or value < 0
    crime = data.items.index[data.has_any(["tag01"])][:3]
    assert profile(Search(model, dict.fromkeys(crime, 4)))["tag01"] == pytest.approx(0.25)
