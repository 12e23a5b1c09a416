"""Finding items by what a person types, or by the titles and years of an export."""

import difflib
import re
import unicodedata
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.data.ids import as_id

ASIDE = re.compile(r"\s+\(([^()]*)\)")  # the year, another title, or a book's series
YEAR = re.compile(r"(.*\S)[\s,]+\(?((?:18|19|20)\d\d)\)?\s*")
ARTICLE = re.compile(r"^(?:a\.k\.a\. )?(?:(?:the|an?) (?=\w))?|, (?:the|an?)(?=\s*(?::|$))")
FOREIGN_ARTICLE = re.compile(r"^(.*), (l[ae]s?|l'|el|il|los|der|die|das|une?)$")  # "Haine, La"
WORD = re.compile(r"[^\W_]+(?:(?<=[a-z])[+#]+)?")  # C, C++ and C# are three words
BEFORE_A_NUMBER = {"part", "pt", "episode", "chapter", "vol", "volume"}
NUMBERS = {
    word: str(number)
    for words in (
        "i ii iii iv v vi vii viii ix x xi xii xiii",
        "one two three four five six seven eight nine ten eleven twelve thirteen",
    )
    for number, word in enumerate(words.split(), 1)
}
NEAREST_AMONG = 30_000  # misspellings are looked up among this many of the most rated items
MISSPELT = 0.85  # a title that is so like another, with the same numbers, is taken for it


class Match(NamedTuple):
    """What was taken for a title. It prints as a sentence."""

    asked: str
    item: str | None = None  # None: nothing was taken
    title: str = ""
    is_guess: bool = False
    others: tuple[str, ...] = ()  # the nearest titles that were not taken

    @property
    def is_sure(self) -> bool:
        """Whether an item was found, and not guessed."""
        return self.item is not None and not self.is_guess

    def __str__(self) -> str:
        others = ", ".join(map(repr, self.others))
        if self.item is None:
            return f"{self.asked!r}: not found" + (f"; the nearest are {others}" if others else "")
        how = "a guess, " if self.is_guess else ""
        if self.asked == self.item != self.title:
            how += "the id of "
        taken = f"{self.asked!r}: {how}{self.title!r}"
        return f"{taken}, and not {others}" if others else taken


def labels(data: Dataset, rows: np.ndarray) -> list[str]:
    """The titles of these rows of `data.items`; the id stands in for a missing one."""
    return [title or item for item, title in data.items.title.iloc[rows].items()]


def plain(title: str) -> str:
    """A title's words, without case, accents, punctuation, a leading article or "Part".

    >>> plain("Godfather: Part II, The"), plain("WALL·E"), plain("C# & Me")
    ('godfather 2', 'wall e', 'c# and me')
    """
    letters = unicodedata.normalize("NFKD", title.casefold().strip())
    if not letters.isascii():
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
    letters = ARTICLE.sub("", FOREIGN_ARTICLE.sub(r"\2 \1", letters))
    letters = letters.replace("'", "").replace("’", "").replace("&", " and ")
    words: list[str] = []
    for word in WORD.findall(letters):
        word = NUMBERS.get(word, word)
        if word.isdigit() and words and words[-1] in BEFORE_A_NUMBER:
            words.pop()
        words.append(word)
    return " ".join(words)


class Titles:
    """The items' titles, most rated first. A *place* is a position in that order."""

    def __init__(self, data: Dataset):
        counts = data.item_counts
        rows = np.argsort(-counts, kind="stable")
        self.titles = pd.Series(labels(data, rows), data.items.index[rows], dtype="str")
        self.years = data.years[rows]

        self.by_name: dict[str, list[int]] = defaultdict(list)
        self.by_alias: dict[str, list[int]] = defaultdict(list)
        names, everything = [], []
        for place, title in enumerate(self.titles):
            name, asides = plain(ASIDE.sub("", title)), list(map(plain, ASIDE.findall(title)))
            self.by_name[_joined(name)].append(place)
            for aside in asides[:-1] if self.years[place] > 0 else asides:
                self.by_alias[_joined(aside)].append(place)
            names.append(name)
            everything.append(" ".join(["", name, *asides, ""]))
        self.names = pd.Series(names, dtype="str")
        self.words = pd.Series(everything, dtype="str")

    def match(self, text: str) -> Match:
        """The item that a person most likely means by a typed title, part of a title, or id."""
        text = text.strip()
        if len(verbatim := np.flatnonzero(self.titles == text)):
            return self._taken(text, verbatim)
        readings = [(text, np.nan)]
        if dated := YEAR.fullmatch(text):
            readings.append((dated[1], float(dated[2])))
        if dated and text.endswith(")"):  # in brackets, it is surely the year
            del readings[0]
        for title, year in readings:
            if places := self._called(title, year):
                return self._taken(text, places, self._is_other_year(places[0], year))
        if as_id(text) in self.titles.index:  # or is it a film called "1917"?
            return self._taken(text, [self.titles.index.get_loc(as_id(text))], text.isdecimal())
        for find in (self._holding, self._misspelt):
            for title, year in readings:
                if places := self._of_year(find(plain(title)), year):
                    return self._taken(text, places, is_guess=True)
        return self._not_found(text)

    def match_listed(self, title: str, year: float) -> Match:
        """The item for a whole title from a file. Its `year` may be NaN, or one off."""
        dated = YEAR.fullmatch(title)
        if dated and title.rstrip().endswith(")"):
            title, year = dated[1], float(dated[2])
        asked = f"{title} ({year:.0f})" if year > 0 else title
        if places := self._called(title, year):
            return self._taken(asked, places, self._is_other_year(places[0], year))
        # "Star Wars" of 1977 is "Star Wars: Episode IV - A New Hope (1977)".
        for place in self._holding(plain(title)):
            parts = re.split(r": | - ", ASIDE.sub("", self.titles.iloc[place]))
            if self.years[place] == year and plain(title) in map(plain, parts):
                return self._taken(asked, [place], is_guess=True)
        return Match(asked, others=self._titles(self._called(title, np.nan)))

    def find(self, text: str, n: int = 5) -> tuple[pd.Series, bool]:
        """Up to `n` titles by item id, as someone types; and whether they are only the nearest."""
        wanted = plain(text)
        if not wanted:
            return self.titles[:0], False
        places = [*self._called(text, np.nan), *self._holding(wanted)]
        places += self._holding(wanted, whole_words=False)
        chosen = list(dict.fromkeys(places or self._nearest(wanted, 0.5)))[:n]
        return self.titles.iloc[chosen], not places

    def _called(self, title: str, year: float) -> list[int]:
        """The places with this very name, or else with this name in brackets."""
        name, asides = _joined(plain(ASIDE.sub("", title))), map(plain, ASIDE.findall(title))
        for known in (self.by_name, self.by_alias) if name else ():
            if places := self._of_year(known.get(name, []), year):
                for aside in asides:  # it may be what tells two items apart
                    places = [at for at in places if f" {aside} " in self.words[at]] or places
                return places
        return []

    def _holding(self, wanted: str, whole_words: bool = True) -> list[int]:
        """The places whose titles have every word; those that begin so come first."""
        found = self.words if wanted else self.words[:0]
        for word in wanted.split():
            is_whole = whole_words or not word.isalpha()
            found = found[found.str.contains(f" {word} " if is_whole else f" {word}", regex=False)]
        in_a_row = found.str.contains(f" {wanted} ", regex=False)
        begins = found.str.startswith(f" {wanted} ")
        return found.index[np.lexsort([~in_a_row, ~begins])].tolist()

    def _misspelt(self, wanted: str) -> list[int]:
        def marks(name: str) -> list[str]:
            return [word for word in name.split() if not word.isalpha()]

        near = self._nearest(wanted, MISSPELT)
        return [place for place in near if marks(self.names[place]) == marks(wanted)]

    def _nearest(self, wanted: str, cutoff: float) -> list[int]:
        known = self.names[:NEAREST_AMONG].drop_duplicates()
        near = difflib.get_close_matches(wanted, known.tolist(), 5, cutoff) if wanted else []
        return known.index[pd.Index(known).get_indexer(near)].tolist()

    def _of_year(self, places: list[int], year: float) -> list[int]:
        """Those of this year; or else of the one before or after, or of no known year."""
        same = [place for place in places if self.years[place] == year]
        return same or [place for place in places if not abs(self.years[place] - year) > 1]

    def _is_other_year(self, place: int, year: float) -> bool:
        return bool(abs(self.years[place] - year) > 0)

    def _taken(self, asked: str, places: list[int] | np.ndarray, is_guess: bool = False) -> Match:
        item, title = self.titles.index[places[0]], self.titles.iloc[places[0]]
        return Match(asked, item, title, is_guess or len(places) > 1, self._titles(places[1:]))

    def _not_found(self, text: str) -> Match:
        dated = YEAR.fullmatch(text)
        return Match(text, others=tuple(self.find(dated[1] if dated else text, 3)[0]))

    def _titles(self, places: list[int] | np.ndarray) -> tuple[str, ...]:
        return tuple(self.titles.iloc[places[:3]])


def _joined(name: str) -> str:
    """Without spaces, so that WallE is WALL·E, and Spiderman is Spider-Man."""
    return name.replace(" ", "")
