"""How alike two items are: in their titles, their tags and the people who like them."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.data import Dataset

MOST_NAMESAKES = 300  # a word in more titles than this says nothing of a series
ONE_SERIES = 0.4  # titles that are less alike only happen to share a word
UNSEEN_FANS = 3  # as if each item had so many more, so that one shared fan is no likeness


class Likeness:
    """Each measure is a cosine, from 0 to 1. Items are row numbers of `data.items`."""

    def __init__(self, data: Dataset):
        self.tags = _by_rarity(data.tag_matrix, of_its_own=0.5)
        self.tagged = data.tagged

        words = _title_words(data.items.title)
        namesakes = words.sum(axis=0)
        self.words = _by_rarity(words, of_its_own=2)
        self.words = self.words[:, np.flatnonzero((namesakes > 1) & (namesakes <= MOST_NAMESAKES))]
        self._with_word = self.words.T.tocsr()

        liked = data.stars >= data.liked
        where = data.item_codes[liked], data.user_codes[liked]
        fans = sparse.csr_array((np.ones(liked.sum()), where), (len(data.items), len(data.users)))
        self.fans = sparse.diags_array((fans.sum(axis=1) + UNSEEN_FANS) ** -0.5) @ fans

    def between(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Items × others. Two items are alike if they share tags, and also a name or their fans."""
        tags, names, fans = (
            (matrix[items] @ matrix[others].T).toarray()
            for matrix in (self.tags, self.words, self.fans)
        )
        tags[~np.outer(self.tagged[items], self.tagged[others])] = 0.5  # unknown
        return np.sqrt(tags * np.maximum(names, fans))

    def series(self, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For every item: how surely it is of one series with any of `items`, times its weight."""
        items, weights = items[weights > 0], weights[weights > 0]
        pairs = (self.words[items] @ self._with_word).tocoo()
        close = pairs.data > ONE_SERIES
        own, other, names = pairs.row[close], pairs.col[close], pairs.data[close]
        tags = self.tags[items[own]].multiply(self.tags[other]).sum(axis=1)
        tags[~(self.tagged[items[own]] & self.tagged[other])] = 0.5
        strongest = np.zeros(len(self.tagged))
        np.maximum.at(strongest, other, weights[own] * names * tags)
        return strongest


_KNOWN: WeakKeyDictionary[Dataset, Likeness] = WeakKeyDictionary()


def likeness_of(data: Dataset) -> Likeness:
    """The data's `Likeness`, which is built once."""
    if data not in _KNOWN:
        _KNOWN[data] = Likeness(data)
    return _KNOWN[data]


def _title_words(titles: pd.Series) -> sparse.csr_array:
    """Items × words, without numbers and without what stands in brackets."""
    plain = titles.reset_index(drop=True).str.lower().str.replace(r"\([^()]*\)", " ", regex=True)
    words = plain.str.findall(r"[^\W\d]{2,}").explode().dropna()
    columns, names = pd.factorize(words, sort=True)
    counts = sparse.csr_array(
        (np.ones(len(words)), (words.index, columns)), (len(titles), len(names))
    )
    return counts.sign()


def _by_rarity(matrix: sparse.csr_array, of_its_own: float) -> sparse.csr_array:
    """Rare columns count more, and rows are scaled for cosines.

    Each row is measured as if it had one more entry `of_its_own`. Otherwise two rows that hold
    nothing but one very common column would be fully alike.
    """
    rarity = np.log((matrix.shape[0] + 1) / matrix.sum(axis=0).clip(1))
    weighted = matrix @ sparse.diags_array(rarity)
    lengths = np.sqrt(weighted.power(2).sum(axis=1) + of_its_own**2)
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ weighted)
