"""Title look-up, reasons and the top list."""

import pandas as pd
import pytest

import atrbm
from atrbm import AtrbmError, Dataset, Search
from atrbm.search.recommend import profile, reasons, recommend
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
        ("6", "6"),
        ("8", "8"),
    ],
)
def test_titles_are_found_as_people_type_them(data, text, item):
    assert Titles(data).resolve(text) == item


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Orbit", r"several .*\(1980\).*\(2010\)"),
        ("Two Harts", r"nearest are 'Two Hearts \(1990\)'"),
        ("returns", "nearest are 'Comet Returns"),
        ("xyzzy", "nothing is near"),
        (".*", "nothing is near"),
        ("", "nothing is near"),
    ],
)
def test_an_unclear_title_gets_the_nearest_matches(data, text, message):
    with pytest.raises(AtrbmError, match=message):
        recommend(data, like=[text])


def test_a_list_for_liked_titles(data):
    top = recommend(data, like=["Two Hearts"], n=2)
    assert sorted(top.item_id) == ["5", "7"]
    assert set(top.tags) == {"romance"} and set(top.because) == {"Two Hearts (1990)"}


def test_a_list_for_a_user_leaves_out_what_they_rated(data):
    assert sorted(recommend(data, "u0", n=3).item_id) == ["2", "3", "4"]
    assert set(recommend(data, "u0", ["Orbit (1980)"]).item_id) == set("24678")
    assert recommend(data, "u1", ["8"]).empty
    with pytest.raises(AtrbmError, match="'u99'"):
        recommend(data, "u99")


@pytest.mark.parametrize("name", ["hybrid", "AtRBMIEDA"])
def test_reasons_name_only_liked_items_and_favoured_tags(data, name):
    search = Search(atrbm.make_model(name).fit(data), {"1": 5, "6": 1})
    why = reasons(search, ["3", "7", "8"])
    assert why.tags.tolist() == [["space"], [], []]
    assert why.because["3"] == ["Comet, The (1999)"] and why.because["8"] == []
    assert "Two Hearts (1990)" not in why.because["7"]
    assert profile(search).index[0] == "space"
