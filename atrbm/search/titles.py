"""Finding items by what a person types."""

import difflib
import re
import unicodedata

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.data.ids import as_id
from atrbm.errors import AtrbmError

ASIDE = re.compile(r"\s+\([^()]*\)")  # the year, or a title in another language
ARTICLE = re.compile(r"^(?:the|an?) (?=\w)|, (?:the|an?)(?=\s*(?:\(|:|$))")  # "Matrix, The (1999)"
NEAREST_AMONG = 30_000  # misspellings are looked up among this many of the most rated items


def labels(data: Dataset, rows: np.ndarray) -> list[str]:
    """The titles of these rows of `data.items`; the id stands in for a missing one."""
    return [title or item for item, title in data.items.title.iloc[rows].items()]


class Titles:
    """Case, accents, punctuation, a leading article and anything in brackets are optional."""

    def __init__(self, data: Dataset):
        self.data = data
        counts = np.bincount(data.item_codes, minlength=len(data.items))
        rows = np.argsort(-counts, kind="stable")
        self.titles = pd.Series(labels(data, rows), data.items.index[rows], dtype="str")
        self.full = self.titles.map(_plain)
        self.short = self.titles.map(lambda title: _plain(ASIDE.sub("", title)))

    def find(self, text: str, n: int = 5) -> pd.Series:
        """Titles by item id: the most rated that hold every word, or else the nearest."""
        wanted = _plain(text)
        if not wanted:
            return self.titles[:0]
        found = self.full
        for word in wanted.split():
            found = found[found.str.contains(word, regex=False)]
        if len(found):
            items = found.index[np.argsort(self.short[found.index] != wanted, kind="stable")]
        else:
            known = self.short[:NEAREST_AMONG].drop_duplicates()
            near = difflib.get_close_matches(_plain(ASIDE.sub("", text)), known, n, cutoff=0.5)
            items = known.index[pd.Index(known).get_indexer(near)]
        return self.titles[items[:n]]

    def resolve(self, text: str) -> str:
        """The id of the one item with this title or id. Of equal titles, the most rated."""
        for names, wanted in ((self.titles, text), (self.full, _plain(text))):
            if wanted and (names == wanted).any():
                return (names == wanted).idxmax()
        same = self.titles[self.short == (_plain(text) or None)].drop_duplicates()
        if len(same) > 1:
            raise AtrbmError(f"several items are called {text!r}; choose from {_listed(same)}")
        if len(same):
            return same.index[0]
        if as_id(text) in self.titles.index:
            return as_id(text)
        near = self.find(text)
        hint = f"the nearest are {_listed(near)}" if len(near) else "nothing is near it"
        raise AtrbmError(f"{self.data.name} has no title {text!r}; {hint}")


def _plain(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title.casefold().strip())
    if not letters.isascii():
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(re.findall(r"\w+", ARTICLE.sub("", letters).replace("'", "")))


def _listed(titles: pd.Series) -> str:
    return ", ".join(map(repr, titles.head(8)))
