"""Own data: files as people and spreadsheets save them, and what is said when they are wrong."""

import gzip
import subprocess
import sys
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from atrbm import AtrbmError
from atrbm.data import load
from atrbm.data.readers import stream, table

RATINGS = """user,item,rating,time
ann,007,4.5,2024-01-15
ann,7,2,2024-02-03
bob,NA,5,2024-03-28
bob,007,3.5,2024-04-01
"""
ITEMS = '''item,title,tags
007,"Good, the ""Bad""",Rock|Pop
7,Amélie,None
NA,=1+1 <b> 50% & $x_1$,
'''
SECONDS = [1705276800, 1706918400, 1711584000, 1711929600]
ROWS = [
    ["ann", "007", 4.5, SECONDS[0]],
    ["ann", "7", 2.0, SECONDS[1]],
    ["bob", "NA", 5.0, SECONDS[2]],
    ["bob", "007", 3.5, SECONDS[3]],
]
TITLES = {"007": 'Good, the "Bad"', "7": "Amélie", "NA": "=1+1 <b> 50% & $x_1$"}
TAGS = {"007": ("Pop", "Rock"), "7": ("None",), "NA": ()}


@pytest.fixture
def read(tmp_path):
    def read(ratings=RATINGS, items=ITEMS, **options):
        for name, text in (("ratings.csv", ratings), ("items.csv", items)):
            if text is not None:
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path, **options)

    return read


def assert_clean(data):
    assert data.ratings.to_numpy().tolist() == ROWS
    assert data.items.title.to_dict() == TITLES
    assert data.items.tags.to_dict() == TAGS


def with_times(times):
    rows = zip(ROWS, times, strict=True)
    return "user,item,rating,time\n" + "".join(f'{u},{i},{r},"{t}"\n' for (u, i, r, _), t in rows)


def body(text):
    return text.split("\n", 1)[1]


def test_clean_files(read, tmp_path):
    data = read()
    assert_clean(data)
    assert (data.name, data.source, data.timed) == (tmp_path.name, None, True)
    assert (data.scale, data.liked, data.left_out, data.notes) == ((1, 5), 4, {}, ())


@pytest.mark.parametrize(
    "text",
    [
        RATINGS.replace(",", ";").replace(".", ","),
        RATINGS.replace(",", "\t"),
        "\ufeff" + RATINGS,
        RATINGS.replace("\n", "\r\n"),
        RATINGS.replace("\n", "\r"),
        RATINGS.replace(",", ", "),
        RATINGS.replace(",", " ,"),
        RATINGS.replace("\n", "\n\n,,,\n"),
        RATINGS.replace("\n", ",,\n"),
        RATINGS.rstrip(),
        RATINGS.replace(",", " "),
        RATINGS.replace(",", "::"),
        body(RATINGS),
        "0,1,2,3\n" + body(RATINGS),
        "user item ratings\n" + RATINGS,
        body(RATINGS).replace(",", "  "),
        RATINGS.replace("4.5", '"4,5"'),
        RATINGS + "user,item,rating,time\n",
        'Film club, "2024\nUser,ratings\n\n' + RATINGS,
        "sep=;\n" + RATINGS.replace(",", ";"),
        "userId,movieId,rating,timestamp\n" + body(RATINGS),
        "User ID,Product ID,Stars (1-5),Date\n" + body(RATINGS),
        ",user,item,rating,time\n" + "".join(f"9,{row}\n" for row in body(RATINGS).split()),
        with_times(SECONDS),
        with_times(f"{t}.0" for t in SECONDS),
        with_times(1000 * t + 999 for t in SECONDS),
        with_times(10**9 * t for t in SECONDS),
        with_times([45306, 45325, 45379, 45383]),
        with_times([20240115, 20240203, 20240328, 20240401]),
        with_times(["15/01/2024", "03/02/2024", "28/03/2024", "1/4/2024"]),
        with_times(["15.01.2024", "03.02.2024 00:00", "28.03.2024", "01.04.2024"]),
        with_times(["1/15/24", "2/3/24 12:00 AM", "3/28/24", "4/1/24"]),
        with_times(["15 Jan 2024", "February 3, 2024", "28-Mar-24", "2024/4/1"]),
        with_times(["2024-01-15T00:00:00Z", "2024-02-03T01:00+01:00", SECONDS[2], "2024-04-01"]),
    ],
    ids=lambda _: "",
)
def test_other_spellings_equal_the_clean_file(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    "text",
    [
        "movieId,Name,genres\n" + body(ITEMS),
        ITEMS.replace("Rock|Pop", "Pop | Rock|Pop|"),
        ITEMS.replace("é", "e\u0301").replace("the ", "the\xa0"),
        ITEMS.replace("$,\n", "$\n"),
        ITEMS.replace("Rock|Pop", "Rock") + "007,,Pop\n",
    ],
    ids=lambda _: "",
)
def test_other_spellings_of_items(read, text):
    assert_clean(read(items=text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ratings.csv is empty"),
        ("\n \n", "ratings.csv is empty"),
        ("user,item,rating\n", "ratings.csv has no rows"),
        ("Kunde,Nr,Note,Tag\n" + body(RATINGS), "line 1: no user column among 'Kunde'"),
        ("1,7,4,2,9\n", r"5 columns and no header.*columns = \{user = 1"),
        (RATINGS + f"cy,{'x' * 140_000},3,\n", "line 6: a cell is too long"),
        (
            "Title\n" + RATINGS.replace("rating", "mark"),
            "no rating column among 'mark'.*--col.*clicks",
        ),
        ("user,item,stars,score\na,7,1,2\n", "'stars' and 'score' could both be the rating"),
        (RATINGS.replace(",2,", ",good,"), "ratings.csv, line 3: rating 'good' is not a number"),
        (RATINGS.replace(",2,", ",nan,"), "line 3: rating 'nan' is not a number"),
        (RATINGS.replace(",2,", ",1e999,"), "line 3: rating '1e999' is not a number"),
        (RATINGS.replace(",2,", ',"1,250",'), "line 3: rating '1,250' may hold thousands"),
        ("Title\n\n" + RATINGS.replace("\nbob,NA,5", "\n\nbob,NA,x"), "line 7: rating 'x'"),
        ('user,item,rating,text\na,7,1,"two\nlines"\nb,7,x,\n', "line 4: rating 'x'"),
        (RATINGS.replace("4.5", "4,5"), "line 2: .* has 5 fields, not 4"),
        (RATINGS + "cy,7", "line 6: 'cy,7' has 2 fields, not 4; is the file cut off"),
        (RATINGS + "cy,7,3,2024-0", "line 6: time '2024-0' is not a date"),
        (with_times(SECONDS) + "cy,7,3,171192", "line 6: time '171192' looks cut off"),
        (RATINGS.replace("bob,NA", 'bob,"NA'), "line 4: .*stray quotation mark"),
        (RATINGS.replace("ann", '"ann', 1).replace("bob", 'bob"', 1), "line 2: .*several lines"),
        (
            RATINGS.replace("bob", "Zoë").encode("cp1252"),
            "line 4: .*not UTF-8.*CSV UTF-8.*encoding = .cp1252",
        ),
        (RATINGS.encode("utf-16"), "line 1: .*not UTF-8"),
        (RATINGS.encode("utf-16-le"), "line 1: .*not UTF-8"),
        (with_times(["1/1/2024", "01/02/2024"] * 2), "line 3: time '01/02/2024' could be day/m"),
        (with_times(["13/1/2024"] * 3 + ["1/13/2024"]), "line 5: .*other way round.*YYYY-MM-DD"),
        (with_times(["24/01/15"] * 4), "line 2: .*with the day or with the year"),
        *(
            (with_times([*["2024-01-15"] * 3, bad]), f"line 5: time '{bad}' is ")
            for bad in ("now", "March", "14:03", "2024", "2024-02-30", "2024-13-01", "1e30")
        ),
        (with_times(["1.70528E+12"] * 4), "line 2: .*rounded by a spreadsheet"),
        ("user,item,rating\na,7,\n", "no usable rating: 1 rows with no rating"),
        ("user,item,rating\na,x1,4\n", "line 2: item 'x1' is not in items.csv.*'007'"),
        (RATINGS + "cy,7,4,2024-05-05\n" * 20 + "di,7,45,2024-05-05\n", "line 26: rating '45'"),
    ],
    ids=lambda _: "",
)
def test_bad_ratings_get_one_line(read, text, message):
    with pytest.raises(AtrbmError, match=message) as caught:
        read(text)
    assert "\n" not in str(caught.value)


def test_bad_items_name_their_file(read):
    with pytest.raises(AtrbmError, match=r"items\.csv, line 5: .* 4 fields, not 3; put values"):
        read(items=ITEMS + "8,Me, Myself,Pop\n")
    with pytest.raises(AtrbmError, match=r"items\.csv, line 5: .*cut off"):
        read(items=ITEMS + "8,Me")


def test_columns_map_other_headers(read):
    ratings = "Kunde,Nr,Note,Tag\n" + body(RATINGS)
    columns = {"user": "Kunde", "item": "nr", "rating": "Note", "time": "Tag", "tags": "Art"}
    assert_clean(read(ratings, ITEMS.replace("tags", "Art"), columns=columns))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"stars": "rating"}, "unknown column 'stars'; choose from user, item"),
        ({"time": "When"}, "no time column 'When'"),
        ({"item": "SKU"}, "no item column 'SKU'"),
        ({"tags": "Art"}, "items.csv, line 1: no tags column 'Art'"),
    ],
)
def test_a_mapping_is_never_ignored(read, columns, message):
    with pytest.raises(AtrbmError, match=message):
        read(columns=columns)


def test_summary_accounts_for_every_row(read, tmp_path):
    extra = "\n,7,3,2024-01-01\ncy,,3,2024-01-01\ncy,7,,2024-01-01\ncy,7,3,\nann,7,5,2020-01-01\n"
    data = read("Club\n" + RATINGS + extra + "Ann,new,3,2024-01-01\n")
    assert len(data.ratings) == 6
    assert {reason.split(": ")[1][:18]: count for reason, count in data.left_out.items()} == {
        "lines above the he": 1,
        "empty rows": 1,
        "rows with no user": 1,
        "rows with no item": 1,
        "rows with no ratin": 1,
        "repeated ratings (": 1,
    }
    summary = data.summary()
    assert summary["left out of ratings.csv: rows with no user"] == "1"
    assert summary["items without tags"] == summary["ratings of items without tags"] == "2"
    assert summary["liked"] == "rating ≥ 4 (33% of ratings)"
    text = summary.to_string()
    assert "1 of the 4 rated items, such as 'new', have no row" in text
    assert "such as 'Ann' and 'ann'" in text
    assert str(tmp_path.parent) not in text


def test_no_times_and_no_items(read):
    data = read("user,item,rating,mood\na,1,4,x\na,2,3,y\n", None)
    assert (data.timed, data.ratings.timestamp.tolist(), data.tag_names) == (False, [0, 0], ())
    assert "seeded random" in data.notes[0] and "no tags" in data.notes[1]
    assert "columns not read: 'mood'" in data.summary()["read ratings.csv"]


def test_parquet_and_gzipped_tsv(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["User ID", "item", "Stars", "Date"])
    frame.assign(Date=pd.to_datetime(frame.Date, unit="s")).to_parquet(tmp_path / "Ratings.parquet")
    items = pd.DataFrame({"title": TITLES, "tags": {k: list(v) for k, v in TAGS.items()}})
    items.rename_axis("item_id").to_parquet(tmp_path / "items.parquet")
    assert_clean(load(tmp_path))

    tabs = gzip.compress(RATINGS.replace(",", "\t").encode())
    (tmp_path / "ratings.tsv.gz").write_bytes(tabs)
    with pytest.raises(AtrbmError, match="could each be the ratings file"):
        load(tmp_path)
    assert_clean(load(tmp_path / "ratings.tsv.gz"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return book


def test_one_workbook_with_two_sheets(tmp_path):
    rows = [[u, 7 if i == "7" else i, r, pd.Timestamp(t, unit="s")] for u, i, r, t in ROWS]
    header = ["User", "Item", "Stars", "Date"]
    items = [["Item", "Title", "Tags"], *([i, TITLES[i], "|".join(TAGS[i])] for i in TAGS)]
    path = tmp_path / "ratings.xlsx"
    workbook(path, Notes=[["Hello"]], Club=[[], ["Film club"], header, *rows], Items=items)
    assert_clean(load(tmp_path))

    workbook(path, Club=[[], header, *rows, ["cy", 7, "ok", datetime(2024, 1, 1)]])
    with pytest.raises(AtrbmError, match="sheet Club, row 7: rating 'ok'"):
        load(tmp_path)
    workbook(path, May=[header, *rows], June=[header, *rows])
    with pytest.raises(AtrbmError, match="'May', 'June' could each hold the ratings"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["ratings.xlsx", "ratings.parquet", "ratings.csv.gz"])
def test_cut_off_binary_files(tmp_path, name):
    path, frame = tmp_path / name, pd.DataFrame(ROWS, columns=["user", "item", "rating", "time"])
    {".xlsx": frame.to_excel, ".parquet": frame.to_parquet, ".gz": frame.to_csv}[path.suffix](path)
    assert load(tmp_path).ratings.to_numpy().tolist() == ROWS
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(AtrbmError, match=f"{name} is cut off"):
        load(tmp_path)


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(AtrbmError, match="line 6: past the limit of 8,388,608 characters"):
        read(RATINGS + "x" * (stream.MAX_LINE + 1))
    padding = (" " * 99_999 + "\n") * 400
    (tmp_path / "padded.csv.gz").write_bytes(gzip.compress((RATINGS + padding).encode()))
    with pytest.raises(AtrbmError, match=r"padded\.csv\.gz unpacks past the limit"):
        load(tmp_path / "padded.csv.gz")

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(AtrbmError, match="reaches to cell XFD1048576"):
        load(tmp_path / "far.xlsx")

    with (
        zipfile.ZipFile(tmp_path / "far.xlsx") as true,
        zipfile.ZipFile(tmp_path / "lying.xlsx", "w") as lying,
    ):
        for part in true.namelist():
            lying.writestr(part, true.read(part).replace(b'ref="A1:XFD1048576"', b'ref="A1:A1"'))
    with pytest.raises(AtrbmError, match="reaches to cell XFD1048576"):
        load(tmp_path / "lying.xlsx")

    pd.DataFrame({"user": ["x" * 999] * 9, "item": "i"}).to_parquet(tmp_path / "wordy.parquet")
    monkeypatch.setattr(table, "MAX_TEXT", 5000)
    with pytest.raises(AtrbmError, match="MiB of text"):
        load(tmp_path / "wordy.parquet")
    monkeypatch.setattr(table, "MAX_ROWS", 3)
    with pytest.raises(AtrbmError, match="past the limit of 3 rows"):
        load(tmp_path / "wordy.parquet")
    with pytest.raises(AtrbmError, match="past the limit of 3 rows"):
        read()
    monkeypatch.setenv("ATRBM_LIMITS", "2")
    assert_clean(read())
    monkeypatch.setattr(stream, "MAX_BYTES", 10)
    with pytest.raises(AtrbmError, match=r"ratings\.csv is past the limit of .* GiB"):
        read()


def test_wrong_places(tmp_path):
    with pytest.raises(
        AtrbmError, match=r"unknown data set 'kindel', and .* in /.*; choose from .*kindle"
    ):
        load("kindel")
    with pytest.raises(AtrbmError, match=r"has no ratings\.csv among its files \(none\)"):
        load(tmp_path)
    for name in ("survey.csv", "other.csv"):
        (tmp_path / name).write_text(RATINGS)
    with pytest.raises(AtrbmError, match=r"'other\.csv', 'survey\.csv' could each be.*ratings = "):
        load(tmp_path)
    assert len(load(tmp_path / "survey.csv").ratings) == 4


@pytest.mark.slow
def test_text_files_need_neither_pooch_nor_calamine(read, tmp_path):
    code = (
        "import sys; sys.modules.update(pooch=None, requests=None, python_calamine=None); "
        "import os, atrbm.data.cache; os.environ.pop('ATRBM_CACHE', None); "
        "atrbm.data.cache.MIN_BYTES = 0; print(atrbm.load(sys.argv[1]).digest)"
    )
    digest = read().digest
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)[:64] == digest
