"""MovieLens 100K and 1M. The newer releases are CSV files, which read as own data."""

from collections.abc import Iterator, Sequence
from itertools import compress

from atrbm.data.dataset import Dataset
from atrbm.data.readers.stream import File
from atrbm.data.readers.table import RawTable, Row, collect, show
from atrbm.errors import AtrbmError

RATINGS = {"user": 0, "item": 1, "rating": 2, "time": 3}
ITEMS = {"item": 0, "title": 1, "tags": 2}
# The flags that end each line of u.item, after one for "unknown", which is not a genre.
GENRES = (
    "Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|"
    "Horror|Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)


def read_100k(files: Sequence[File]) -> Dataset:
    ratings, items = files
    genres = GENRES.split("|")
    films = (
        (line, [*cells[:2], "|".join(compress(genres, (flag == "1" for flag in cells[6:])))])
        for line, cells in _split(items, "|", 6 + len(genres))
    )
    return _dataset(files, _split(ratings, "\t", 4), films)


def read_1m(files: Sequence[File]) -> Dataset:
    return _dataset(files, _split(files[0], "::", 4), _split(files[1], "::", 3))


def _dataset(files: Sequence[File], ratings: Iterator[Row], films: Iterator[Row]) -> Dataset:
    first, second = (file.name for file in files)
    return Dataset.from_tables(
        RawTable(collect(ratings, RATINGS, first), first, open_ended=True),
        RawTable(collect(films, ITEMS, second), second),
    )


def _split(file: File, separator: str, width: int) -> Iterator[Row]:
    for number, line in enumerate(file.lines("latin-1"), 1):
        cells = line.rstrip("\r\n").split(separator)
        if len(cells) == width:
            yield number, cells
        elif line.strip():
            found = f"{show(line.strip())} has {len(cells)} fields, not {width}"
            raise AtrbmError(f"{file.name}, line {number}: {found}; is the file cut off?")
