"""Ratings as they are published: other scales, kinds, formats and spellings, and dataset.toml."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from test_reproduce import atrbm as command

import atrbm
from atrbm import AtrbmError, Dataset, load
from atrbm.data import simulate
from atrbm.data.ids import as_id, as_ids
from atrbm.data.sources import SOURCES
from atrbm.experiments.experiment import Experiment
from atrbm.models.splits import Protocol
from atrbm.studies.closed_loop.experiment import ClosedLoop, against_hybrid

RATINGS = "user,item,rating\nann,a,4\nann,b,2\nbob,c,5\n"
THREE_TAGS = {"a": ("Folk", "Hip Hop"), "b": ("Folk", "Jazz"), "c": ()}
DATA = simulate(users=30, items=500, mean_ratings=90)


@pytest.fixture
def read(tmp_path):
    """Loads these files, and checks that the assumed dataset.toml then gives the same data."""

    def read(files, **keys):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        data = load(tmp_path, **keys)
        (tmp_path / "assumed.toml").write_text(data.toml(), encoding="utf-8")
        assert load(tmp_path / "assumed.toml").digest == data.digest
        return data

    return read


def ratings_file(values, header="rating"):
    rows = [f"u{at % 4},i{at},{value}\n" for at, value in enumerate(values)]
    return {"ratings.csv": f"user,item,{header}\n" + "".join(rows)}


@pytest.mark.parametrize(
    ("values", "scale", "liked"),
    [
        ([1, 2, 3], (1, 3), 3),
        ([1, 2], (1, 2), 2),
        ([1, 2, 3, 4], (1, 4), 4),
        ([0, 1, 2], (0, 2), 2),
        ([0.5, 2, 3, 3.5, 4], (0.5, 4), 3.5),
        ([1, 4, 5, 5], (1, 5), 4),
        ([1, 1, 1, 2, 3, 4, 5], (1, 5), 4),
        ([0, 1, 2, 3, 4, 5], (0, 5), 4),
        ([-1, 0, 1], (-1, 1), 1),
        ([-2, -1, 0, 1, 2], (-2, 2), 1),
        ([-9.5, -3.1, 0.2, 4.4, 9.5], (-9.5, 9.5), 4.75),
        ([12, 40, 55, 63, 80, 98], (0, 100), 80),
    ],
)
def test_dozens_of_ratings_show_their_scale(read, values, scale, liked):
    data = read(ratings_file(values * 12))
    assert (data.kind, data.scale, data.liked) == ("stars", scale, liked)


@pytest.mark.parametrize(
    ("code", "times", "others"),
    [
        (0, 60, range(1, 11)),
        (0, 40, range(1, 6)),
        (-1, 2, range(1, 11)),
        (99, 3, range(1, 6)),
        (9, 5, range(1, 6)),
        (99, 30, range(-10, 11)),
        (-99, 1, range(-10, 11)),
        ("n/a", 2, range(1, 6)),
    ],
)
def test_a_code_for_not_rated_is_asked_about_and_the_named_line_settles_it(
    read, code, times, others
):
    files = ratings_file([*others] * 5 + [code] * times)
    with pytest.raises(AtrbmError, match=r"put (unrated = \S+) in dataset\.toml") as asked:
        read(files)
    line = str(asked.value).split("put ")[1].split(" in dataset")[0]
    data = read({"dataset.toml": line})
    assert (len(data.ratings), data.scale) == (5 * len(others), (others[0], others[-1]))
    assert f"not rated ({code}) in ratings.csv: {times}." in data.caveats()[-1]


def test_a_scale_confirms_a_true_zero_and_a_keyword_goes_before_the_file(read):
    files = ratings_file([0] * 40 + [*range(1, 11)] * 3) | {
        "dataset.toml": "scale = [0, 10]\nliked = 7"
    }
    assert (len(read(files).ratings), read(files).liked, read(files, liked=9).liked) == (70, 7, 9)


@pytest.mark.parametrize("header", ["plays", "Play Count", "hours_played", "count", "weight"])
def test_counts_are_added_up_and_each_users_more_played_half_is_liked(read, header):
    rows = "ann,a,900\nann,b,3\nann,c,40\nann,d,30\nann,d,30\nann,e,0\nbob,a,1\nbob,b,2\n"
    data = read({"ratings.csv": f"user,item,{header}\n{rows}"})
    liked = data.ratings[data.ratings.rating >= data.liked]
    assert data.kind == "counts" and len(data.ratings) == 6
    assert liked[["user_id", "item_id", "count"]].to_numpy().tolist() == [
        ["ann", "a", 900],
        ["ann", "d", 60],
        ["bob", "b", 2],
    ]


def test_a_long_tail_under_another_header_asks(read):
    files = ratings_file(np.random.default_rng(0).lognormal(3, 1.5, 60).round() + 1)
    with pytest.raises(AtrbmError, match='put kind = "counts" in dataset'):
        read(files)
    assert read(files, kind="counts").kind == "counts"


@pytest.mark.parametrize(
    "text",
    [
        "user,item,time\nu1,i1,2024-01-02\nu1,i2,2024-01-03\nu1,i1,2024-01-09\n",
        "user,item,rating\nu1,i1,1\nu1,i2,1\n",
        "u1 i1\nu1 i2\n",
        "u1,i1,1700000000\nu1,i2,1700000001\n",
    ],
)
def test_clicks(read, text):
    data = read({"ratings.csv": text})
    assert data.kind == "clicks" and data.ratings.item_id.tolist() == ["i1", "i2"]
    assert (data.ratings.rating >= data.liked).all()


def as_counts(ratings):
    plays = np.round(3.0**ratings.rating * np.random.default_rng(0).uniform(1, 2, len(ratings)))
    return Dataset.from_frames(ratings.drop(columns="rating").assign(plays=plays), DATA.items)


@pytest.mark.parametrize("kind", ["counts", "clicks"])
@pytest.mark.slow
def test_counts_and_clicks_tell_models_apart_and_have_no_rmse(kind):
    clicks = Dataset.from_frames(
        DATA.ratings.query("rating > 3").drop(columns="rating"), DATA.items
    )
    data = as_counts(DATA.ratings) if kind == "counts" else clicks
    result = atrbm.compare(
        data, ["Random", "EASE", "AtRBM"], n_runs=2, jobs=1, settings={"min_ratings": 25}
    )
    assert result.table.verdict.tolist() == ["reference", "better", "better"]
    assert result.table.RMSE.isna().all() and f"The data are {kind}, so there is no RMSE" in repr(
        result
    )
    assert ("whole catalogue" in " ".join(result.record["notes"])) == (kind == "clicks")
    loop = ClosedLoop(Experiment(data, n_runs=1), None, ["Random"])
    assert ("shortlist" in set(against_hybrid(loop.scores()).pool)) == (kind == "counts")


def test_held_out_counts_do_not_leak_through_a_users_median():
    protocol, ratings = Protocol("search", atrbm.Settings()), DATA.ratings.copy()
    for user in DATA.users:
        rows = protocol.timeline(DATA, user)
        ratings.loc[rows[len(rows) // 2 :], "rating"] += 3
    models = ["AtRBMIEDA", "Biases", "hybrid"]
    lists = [
        atrbm.compare(
            as_counts(frame),
            models,
            "search",
            n_runs=1,
            jobs=1,
            settings={"min_ratings": 1, "generations": 2},
        ).lists
        for frame in (DATA.ratings, ratings)
    ]
    assert lists[0].equals(lists[1])


@pytest.mark.parametrize(
    ("highest", "lowest", "cure"),
    [(3, 1, "liked = 3"), (5, 4, "liked = 5"), (5, 5, 'kind = "clicks"')],
)
def test_no_table_is_made_where_almost_nothing_or_everything_is_liked(highest, lowest, cure):
    ratings = DATA.ratings.assign(rating=DATA.ratings.rating.clip(lowest, highest))
    with pytest.raises(AtrbmError, match=f"count as liked.*put {cure} in dataset"):
        atrbm.compare(Dataset.from_frames(ratings, scale=(1, 5)), ["Random"])


@pytest.mark.parametrize(
    "cells",
    [
        ["Folk, Hip Hop", "Folk,Jazz", ""],
        ["Folk; Hip Hop", "Jazz;Folk;", "\\N"],
        ["Folk/Hip Hop", "Folk / Jazz", ""],
        ["['Folk', 'Hip Hop']", '["Folk", "Jazz"]', "[]"],
        ["[Folk, Hip Hop]", "[Folk, Jazz]", ""],
        ['{Folk,"Hip Hop"}', "{Folk,Jazz}", "{}"],
        ["('Folk', 'Hip Hop')", 'c("Folk", "Jazz")', "()"],
        [
            '[{"id": 1, "name": "Folk"}, {"id": 2, "name": "Hip Hop"}]',
            "[{'name': 'Folk'}, {'name': 'Jazz'}]",
            "[]",
        ],
    ],
)
def test_tags_in_any_usual_spelling(read, cells):
    items = pd.DataFrame({"item": list("abc"), "genres": cells}).to_csv(index=False)
    assert read({"ratings.csv": RATINGS, "items.csv": items}).items.tags.to_dict() == THREE_TAGS


def test_a_comma_may_be_part_of_a_tag(read):
    def tags(*cells, **keys):
        items = pd.DataFrame({"item": list("abc"), "tags": cells}).to_csv(index=False)
        return read({"ratings.csv": RATINGS, "items.csv": items}, **keys).tag_names

    assert tags("Food, Wine|Art", "Food, Wine", "Art") == ("Art", "Food, Wine")
    assert tags("Food, Wine & Beer", "Food", "R&amp;B") == ("Food", "Food, Wine & Beer", "R&amp;B")
    with pytest.raises(AtrbmError, match=r'line 2: .*put tag_separator = "," in'):
        tags("Paris, Texas", "Rome", "Oslo")
    assert "Paris, Texas" in tags("Paris, Texas", "Rome", "Oslo", tag_separator="|")


def test_tags_one_a_row_stand_in_for_missing_tags_or_add_to_them_when_named(read):
    tags = 'userId,item,tag\nann,a,Folk\nbob,a,Folk\nbob,b,"slow, sad"\nbob,gone,x\n'
    data = read({"ratings.csv": RATINGS, "tags.csv": tags})
    assert data.items.tags.to_dict() == {"a": ("Folk",), "b": ("slow, sad",), "c": ()}
    assert data.left_out == {"tags.csv: tags of unknown items": 1}
    assert read({"items.csv": "item,genres\na,Jazz\n"}).tag_names == ("Jazz",)
    assert read({}, tags="tags.csv").items.tags["a"] == ("Folk", "Jazz")


@pytest.mark.real_data
def test_movielens_with_its_users_tags():
    data = load("ml-latest-small", tags="tags.csv")
    assert {"Comedy", "pixar"} <= set(data.items.tags["1"]) and data.source is None


@pytest.mark.parametrize(
    "files",
    [
        {
            "x.inter": "user_id:token\titem_id:token\trating:float\nu\t01\t4\n",
            "x.item": "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
            '01\t"Été" &amp; Łąka\tFolk Jazz\n',
        },
        {
            "ratings.dat": "u::01::4::1362958423\n",
            "movies.dat": '01::"Été" &#38; Łąka::Folk|Jazz\n',
        },
        {
            "votes.csv": "user_id,joke_id,rating\nu,01,4\n",
            "jokes.csv": 'id,joke_id,name,genre,rating\n9,01,"""Été"" & Łąka","Folk, Jazz",7.8\n',
            "users.csv": "user_id,name\nu,Ann\n",
        },
    ],
    ids=["RecBole", "dat", "other names"],
)
def test_published_formats(read, files):
    data = read(files)
    assert data.ratings.iloc[:, :3].to_numpy().tolist() == [["u", "01", 4]]
    assert data.items.to_numpy().tolist() == [['"Été" & Łąka', ("Folk", "Jazz"), ""]]


def test_text_is_utf8_unless_it_is_the_published_file_or_the_encoding_is_named(read, monkeypatch):
    def title(saved_as, **keys):
        files = {
            "ratings.dat": "1::2::4::1362958423\n",
            "movies.dat": "2::Été::Folk\n".encode(saved_as),
        }
        return read(files, **keys).items.title["2"]

    with pytest.raises(AtrbmError, match=r"movies\.dat, line 1: .*encoding = "):
        title("latin-1")
    assert title("latin-1", encoding="cp1252") == "Été"
    monkeypatch.setitem(SOURCES, "ml-1m", replace(SOURCES["ml-1m"], lines={"movies.dat": 1}))
    assert title("latin-1") == title("utf-8") == "Été"


def test_positions_place_the_columns_of_a_file_with_no_header(read):
    data = read({"ratings.txt": "x 4 i1 u1 y\n"}, columns={"user": 4, "item": 3, "rating": 2})
    assert data.ratings.to_numpy().tolist() == [["u1", "i1", 4, 0]]
    assert "is read as (not read), rating, item, user" in data.caveats()[-1]


@pytest.mark.parametrize(
    "time",
    [
        "Mon Jan 15 2024 10:00:00 GMT+0900 (Japan Standard Time)",
        "2024-01-15 10:00:00 UTC+9",
        "2024-01-14 19:30 GMT-05:30",
        "Sun Jan 14 17:00:00 -0800 2024",
    ],
)
def test_offsets_from_utc(read, time):
    assert read({"ratings.csv": f"user,item,rating,time\nu,i,4,{time}\n"}).times[0] == 1705280400


def test_undated_ratings_are_the_oldest_and_milliseconds_keep_their_order(read):
    rows = [f"u,i{9 - at},4,{1_700_000_000_000 + 100 * at}\n" for at in range(8)]
    data = read({"ratings.csv": "user,item,rating,time\n" + "".join(rows) + "u,x,1,\nu,y,1,NaT\n"})
    orders = set()
    for seed in range(9):
        timeline = Protocol("ranking", atrbm.Settings(), seed).timeline(data, "u")
        orders.add("".join(data.ratings.item_id[timeline]).replace("i", ""))
    assert orders == {"xy98765432", "yx98765432"} and data.times.max() == 1_700_000_000.7
    assert (
        "Ratings with no time (2) count as the oldest"
        in Experiment(data, {"liked": "user_mean"}).data.caveats()[0]
    )


def test_one_rule_for_ids_in_columns_single_values_and_searches():
    values = [7, 7.0, np.float32(7), "7.0", " 7 ", "007", "7.10", "é", "e\u0301", None, np.nan]
    expected = ["7"] * 5 + ["007", "7.10", "é", "é", "", ""]
    assert as_ids(pd.Series(values, dtype=object)).tolist() == list(map(as_id, values)) == expected
    ratings = pd.DataFrame(
        {"user": ["1", "1.0", "2.0"], "item": [10, 11, 12.0], "rating": [4, 2, 5]}
    )
    search = atrbm.Search(
        "Popularity", {10.0: 5}, [11.0, "12.0"], user=1.0, data=Dataset.from_frames(ratings)
    )
    assert search.history == {"10": 5} and sorted(search.ask().item_id) == ["11", "12"]


def test_what_is_left_out_is_counted_under_a_table():
    twice = Dataset.from_frames(pd.concat([DATA.ratings, DATA.ratings[:3]]), DATA.items)
    counted = "the latest counts, then the highest) in ratings: 3."
    assert counted in " ".join(Experiment(twice).notes())
    assert counted in ClosedLoop(Experiment(twice), None, ["Random"]).notes()[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("like = 4", "unknown parameter 'like'"),
        ("scale = [5, 1]", "lowest, highest"),
        ("liked = 9", "at most 5"),
        ("kind = stars", r"dataset\.toml: .*line 1"),
        ('kind = "likes"', "stars"),
        ('encoding = "klingon"', "unknown encoding"),
        ('items = "films.csv"', r"films\.csv is not in"),
        ('kind = "clicks"\nliked = 1', "are for stars"),
    ],
)
def test_a_wrong_description_gets_one_line(read, text, message):
    with pytest.raises(AtrbmError, match=message) as caught:
        read({"ratings.csv": RATINGS, "dataset.toml": text})
    assert "\n" not in str(caught.value)


def test_messages_about_places_and_inspect(tmp_path, monkeypatch, capsys):
    for folder in ("club", "notebooks", "notebooks/simulated"):
        (tmp_path / folder).mkdir()
    (tmp_path / "club/ratings.csv").write_text(RATINGS)
    (tmp_path / "club/items.csv").write_text("item,title,tags\na,Alpha,Folk;Jazz\nb,Beta,Folk\n")
    monkeypatch.chdir(tmp_path / "notebooks")
    assert f"in {tmp_path / 'notebooks'}; but there is one a level up: write '../club'" in command(
        "inspect", "club"
    )
    assert "write ./simulated" in load("simulated").notes[0]
    assert command("inspect", "../club") == command("inspect", "../club", "--toml") == 0
    said = capsys.readouterr().out
    assert all(text in said for text in ("Alpha", "Folk (2) | Jazz (1)", 'tag_separator = ";"'))
