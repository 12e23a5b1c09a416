"""Amazon's three formats, the quick parser of 2014 metadata, and the Parquet cache."""

import ast
import gzip
import json
import os
import random
import runpy
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from atrbm import AtrbmError
from atrbm.data import cache, load
from atrbm.data.readers import amazon, records
from atrbm.data.readers.stream import File

ROWS = [["A1", "000000001X", 5.0, 1_300_000_000], ["A2", "B000000002", 2.0, 1_400_000_000]]
TAGS = {"000000001X": ("Books", "Food & Wine", "Kid's"), "B000000002": ()}
CSV = "".join(f"{u},{i},{r},{t}\n" for u, i, r, t in ROWS)
META_2014 = ascii(
    {
        "asin": "000000001X",
        "description": "Not 'title': 'this', <br>caf\xe9",
        "title": "Tom &amp; Jerry <Untitled>",
        "related": {"also_bought": ["B000000002"]},
        "categories": [["Books", "Food & Wine"], ["Books", "Kid's"]],
    }
)
ITEM = {
    "title": 'Tom &amp; Jerry <Untitled><span class="a-size"',
    "description": ["Not 'title':", "'this', café"],
}
NAMES = ["Books", "Food &amp; Wine", "Kid's", "</span>"]
META_2018 = 2 * (json.dumps({**ITEM, "asin": "000000001X", "category": NAMES}) + "\n")
META_2023 = json.dumps({**ITEM, "parent_asin": "000000001X", "categories": NAMES})
REVIEWS = "\n".join(
    json.dumps({"reviewerID": u, "asin": i, "overall": r, "unixReviewTime": t})
    for u, i, r, t in ROWS
)
ROWS_2023 = [[u, i, r, 1000 * t] for u, i, r, t in [*ROWS, ROWS[0], ["A3", "B000000002", 0.0, 2e9]]]
FRAME_2023 = pd.DataFrame(ROWS_2023, columns=["user_id", "parent_asin", "rating", "timestamp"])
REVIEWS_2023 = FRAME_2023.assign(asin="B0OTHER000").to_json(orient="records", lines=True)


def write(folder, files):
    for name, text in files.items():
        packed = name.endswith(".gz")
        (folder / name).write_bytes(gzip.compress(text.encode()) if packed else text.encode())
    return folder


@pytest.mark.parametrize(
    "files",
    [
        {"ratings_X.csv": CSV, "meta_X.json.gz": META_2014},
        {"ratings_X.csv.gz": CSV, "meta_X.json": META_2014},
        {"ratings_X.csv": "\ufeff" + CSV.replace("\n", "\r\n\r\n"), "meta_X.json": META_2014},
        {"ratings_X.csv": CSV.replace("A1", '"A1"'), "meta_X.json": META_2014},
        {"reviews_X_5.json.gz": REVIEWS, "meta_X.json.gz": META_2014},
        {"X.csv": "".join(f"{i},{u},{r},{t}\n" for u, i, r, t in ROWS), "meta_X.json": META_2018},
        {"X.csv": CSV, "X_5.json.gz": "never read", "meta_X.json.gz": META_2018},
        {"X.json.gz": REVIEWS, "meta_X.json.gz": META_2018},
        {"X.csv": FRAME_2023.to_csv(index=False), "meta_X.jsonl.gz": META_2023},
        {"X.jsonl.gz": REVIEWS_2023, "meta_X.jsonl.gz": META_2023},
    ],
    ids=" ".join,
)
def test_every_format_gives_the_same_data(tmp_path, files):
    data = load(write(tmp_path, files))
    assert data.ratings.to_numpy().tolist() == ROWS
    assert data.items.tags.to_dict() == TAGS
    assert data.items.title.tolist() == ["Tom & Jerry <Untitled>", ""]
    assert data.items.description.iloc[0] == "Not 'title': 'this', café"
    assert (data.source, data.scale) == (None, (1, 5))


def test_2023_counts_its_zeros_and_repeats(tmp_path):
    data = load(write(tmp_path, {"X.jsonl": REVIEWS_2023}))
    assert data.left_out["X.jsonl: ratings outside 1 to 5"] == 1
    assert sum(data.left_out.values()) == 2


def test_several_categories_need_a_choice(tmp_path):
    files = {"ratings_X.csv": CSV, "ratings_Y.csv": CSV.splitlines()[0]}
    write(tmp_path, files | {"meta_X.json": META_2014, "meta_Y.json": META_2014})
    with pytest.raises(AtrbmError, match=r"several categories: 'ratings_X\.csv', 'ratings_Y\.csv'"):
        load(tmp_path)
    data = load(tmp_path / "ratings_Y.csv")
    assert (len(data.ratings), len(data.tag_names)) == (1, 3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ratings_X.csv": CSV.replace("2.0", "two")}, "ratings_X.csv, line 2: rating 'two'"),
        ({"ratings_X.csv": "\n" + CSV.replace("2.0", "two")}, "line 3: rating 'two'"),
        ({"ratings_X.csv": CSV[:-4]}, "line 2: time '1400000' looks cut off"),
        ({"ratings_X.csv": CSV[:-14]}, "line 2: .* 3 fields, not 4"),
        ({"ratings_X.csv": ""}, "ratings_X.csv is empty"),
        ({"meta_X.json": f"{META_2014}\n{META_2014[:-9]}"}, "meta_X.json, line 2: .*cut off"),
        ({"meta_X.json": "[" * 100_000}, "line 1: .*not a whole record"),
        ({"meta_X.json": '{"asin": "\\ud800"}'}, "line 1: item .* is not valid text"),
        ({"meta_X.json": "{'title': 'x'}"}, "line 1: no 'asin'"),
        ({"meta_X.json": "{'asin': 'other'}"}, "line 1: item '000000001X' is not in meta_X"),
    ],
    ids=lambda _: "",
)
def test_bad_files(tmp_path, files, message):
    with pytest.raises(AtrbmError, match=message):
        load(write(tmp_path, {"ratings_X.csv": CSV, "meta_X.json": META_2014} | files))


def test_nothing_is_executed(tmp_path):
    witness = tmp_path / "witness"
    line = f"{{'asin': '000000001X', 'price': open({str(witness)!r}, 'w').close()}}"
    with pytest.raises(AtrbmError, match=r"line 1: .*plain values"):
        load(write(tmp_path, {"ratings_X.csv": CSV, "meta_X.json": line}))
    assert not witness.exists()


@pytest.mark.filterwarnings("ignore:.*invalid (octal )?escape")
def test_quick_parser_agrees_with_literal_eval():
    rng = random.Random(0)
    bits = [*"'\"\\{}[]\n\té€😀x", ", ", "'title': 'x'", "', '", "B000000001"]

    def text():
        return "".join(rng.choices(bits, k=rng.randrange(5)))

    def paths():
        return [[text() for _ in range(rng.randrange(3))] for _ in range(rng.randrange(3))]

    quick = 0
    for _ in range(3000):
        fields = [(key, text()) for key in ("asin", "title", "description", "brand")]
        fields += [("categories", paths()), ("price", 1.5), ("related", {"title": [text()]})]
        line = rng.choice([repr, ascii])(dict(rng.sample(fields, rng.randint(1, 7))))
        if rng.random() < 0.3:
            at = rng.randrange(2, len(line))
            line = line[:at] + line[at + 1 :]
        if records.USUAL.fullmatch(line):
            quick += 1
            expected = None
            with suppress(SyntaxError):  # a broken escape in a field that is never read
                expected = ast.literal_eval(line)
            if expected is not None:
                if "categories" in expected:
                    expected["categories"] = [n for path in expected["categories"] for n in path]
                wanted = expected.keys() & {"asin", "title", "description", "categories"}
                assert records.parse(line) == {key: expected[key] for key in wanted}
    assert quick > 2000


@pytest.fixture
def samples():
    folder = Path(os.environ.get("ATRBM_DATA", "")) / "amazon-samples"
    if not folder.is_dir():
        pytest.skip("no amazon-samples under ATRBM_DATA")
    return folder


@pytest.mark.parametrize(
    ("release", "counts"), [("2014", (40, 39, 19)), ("2018", (40, 38, 18)), ("2023", (10, 8, 6))]
)
def test_real_samples(samples, release, counts):
    data = load(samples / release)
    assert (len(data.ratings), len(data.users), data.ratings.item_id.nunique()) == counts
    assert data.tagged[data.item_codes].all()
    assert not any(
        "&amp;" in text or "<span" in text for text in [*data.tag_names, *data.items.title]
    )


def test_real_kindle_metadata_and_books_ratings(samples):
    items = amazon.read_metadata(File(samples / "2014" / "meta_Kindle_Store.json.gz")).cells
    assert (len(items), len(set().union(*items.tags)), (items.title != "").sum()) == (300, 444, 1)
    assert len(load(samples / "2014" / "ratings_Books.csv").ratings) == 25


@pytest.mark.slow
def test_generated_files_have_the_intended_shape(tmp_path, monkeypatch):
    monkeypatch.setenv("ATRBM_CACHE", str(tmp_path / "cache"))
    script = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "amazon.py"))
    script["generate"](tmp_path, 0.002)
    data = load(tmp_path)
    assert (len(data.users), len(data.items), data.left_out) == (3000, 980, {})
    assert len(data.ratings) == pytest.approx(7400, rel=0.02)
    assert np.mean(np.bincount(data.user_codes) == 1) > 0.5


class TestCache:
    @pytest.fixture(autouse=True)
    def folders(self, tmp_path, monkeypatch):
        self.cache, self.folder, self.parses = tmp_path / "cache", tmp_path / "data", []
        self.folder.mkdir()
        write(self.folder, {"ratings_X.csv": CSV + "\n", "meta_X.json": META_2014})
        monkeypatch.setenv("ATRBM_CACHE", str(self.cache))
        monkeypatch.setattr(cache, "MIN_BYTES", 0)
        parse = amazon.read_csv
        monkeypatch.setattr(amazon, "read_csv", lambda f: self.parses.append(f) or parse(f))

    def test_gives_the_same_data_without_parsing(self):
        first, second = load(self.folder), load(self.folder)
        assert len(self.parses) == 1
        pd.testing.assert_frame_equal(first.ratings, second.ratings)
        pd.testing.assert_frame_equal(first.items, second.items)
        pd.testing.assert_series_equal(first.summary(), second.summary())
        assert (first.digest, first.notes) == (second.digest, second.notes)
        assert sorted(os.listdir(self.folder)) == ["meta_X.json", "ratings_X.csv"]

    def test_notices_a_change_of_the_same_size_and_date(self):
        load(self.folder)
        path = self.folder / "ratings_X.csv"
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(b"5.0", b"3.0"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert load(self.folder).ratings.rating.tolist() == [3, 2]
        assert len(list(self.cache.rglob("ratings.parquet"))) == 1

    def test_notices_changed_reader_code(self, tmp_path, monkeypatch):
        monkeypatch.setattr(cache, "__file__", str(tmp_path / "cache.py"))
        for version in "112":
            (tmp_path / "reader.py").write_text(version)
            load(self.folder)
        assert len(self.parses) == 2

    def test_notices_other_columns(self):
        write(self.folder, {"ratings.csv": "user,item,a,b\nu,i,1,5\n"})
        for column, stars in (("a", 1), ("b", 5), ("b", 5)):
            assert load(self.folder, {"rating": column}).ratings.rating.tolist() == [stars]

    @pytest.mark.parametrize("part", [*cache.PARTS, "seal.txt"])
    def test_heals_itself(self, part):
        digest = load(self.folder).digest
        (path,) = self.cache.rglob(part)
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
        assert load(self.folder).digest == load(self.folder).digest == digest
        assert len(self.parses) == 2

    def test_may_be_unwritable(self):
        self.cache.write_text("a file where the folder should be")
        assert load(self.folder).ratings.to_numpy().tolist() == ROWS
