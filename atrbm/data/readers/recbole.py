"""The 20-core excerpt of Amazon's CDs, as exported from RecBole."""

from collections.abc import Sequence

from atrbm.data.dataset import Dataset
from atrbm.data.readers.delimited import read_delimited
from atrbm.data.readers.headers import items_layout, ratings_layout
from atrbm.data.readers.markup import plain_text
from atrbm.data.readers.records import strings_in
from atrbm.data.readers.stream import File


def read_recbole(files: Sequence[File]) -> Dataset:
    ratings = read_delimited(files[0], ratings_layout())
    items = read_delimited(files[1], items_layout({"title": "title:token"}))
    items.cells["title"] = items.cells.title.map(plain_text)
    quoted = items.cells.get("tags", [""] * len(items.cells))  # 'Rock', 'Progressive'
    items.cells["tags"] = [[plain_text(tag) for tag in strings_in(cell)] for cell in quoted]
    return Dataset.from_tables(ratings, items)
