"""ConvMF (Kim et al. 2016): matrix factorisation whose item prior is a text CNN."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.baselines.neural import text_cnn
from atrbm.baselines.neural.text_cnn import PROJECTION, WINDOWS, Reading
from atrbm.baselines.neural.training import NeuralModel, Parameters, batches
from atrbm.data import Dataset
from atrbm.models.interface import Query, Ranking, check_fitted
from atrbm.parameters import Positive

FACTORS, VOCABULARY, MAX_TOKENS, BATCH, DROPOUT = 50, 8000, 32, 128, 0.2
AT_ONCE = 16_384  # texts that are read, or ratings that are fitted


def words_of(items: pd.DataFrame) -> pd.Series:
    """The words of title, tags and description, indexed by their item's position."""
    text = items.title + " " + items.tags.map(" ".join).astype("str") + " " + items.description
    return text.reset_index(drop=True).str.lower().str.findall(r"\w+").explode().dropna()


def vocabulary(items: pd.DataFrame) -> tuple[pd.Index, int]:
    """The commonest words of these items, and how many words of an item are read."""
    words = words_of(items)
    known = words.value_counts().sort_index().nlargest(VOCABULARY).index
    typical = np.quantile(np.bincount(words.index[words.isin(known)], minlength=len(items)), 0.98)
    return known, int(np.clip(typical, max(WINDOWS), MAX_TOKENS))


def tokens(items: pd.DataFrame, known: pd.Index, length: int) -> np.ndarray:
    """Items × `length`: each item's first `known` words, numbered from 1."""
    words = words_of(items)
    words = words[words.isin(known)]
    place = words.groupby(level=0).cumcount().to_numpy()
    matrix = np.zeros((len(items), length), "i4")
    fits = place < length
    matrix[words.index[fits], place[fits]] = known.get_indexer(words[fits]) + 1
    return matrix


def read_all(net: Parameters, texts: np.ndarray) -> np.ndarray:
    """The network's output for each row of tokens."""
    parts = np.array_split(texts, 1 + len(texts) // AT_ONCE)
    return np.concatenate([Reading(net, part).output for part in parts])


def ridge_fits(others: np.ndarray, ratings: np.ndarray, priors: np.ndarray, ridge: float) -> Any:
    """For a stack of problems: the w that minimises ‖ratings − others w‖² + ridge ‖w − prior‖²."""
    turned, (count, factors) = others.swapaxes(1, 2), others.shape[1:]
    errors = ratings[:, :, None] - others @ priors[:, :, None]
    if count < factors:  # the same solution, from the smaller system
        steps = turned @ np.linalg.solve(
            others @ turned + ridge * np.eye(count, dtype="f4"), errors
        )
    else:
        steps = np.linalg.solve(
            turned @ others + ridge * np.eye(factors, dtype="f4"), turned @ errors
        )
    return priors + steps[:, :, 0]


def ridge_rows(R: sparse.csr_array, others: np.ndarray, priors: np.ndarray, ridge: float) -> Any:
    """One half of an ALS sweep.

    Rows with about as many ratings are solved together, filled up with zeros that change nothing.
    """
    counts, solved = np.diff(R.indptr), priors.copy()
    sizes = np.ceil(4 * np.log2(counts + 1))
    others = np.vstack([others, np.zeros_like(others[:1])])
    columns, ratings = np.append(R.indices, -1), np.append(R.data, np.float32(0))
    for size in np.unique(sizes[counts > 0]):
        alike = np.flatnonzero(sizes == size)
        slots = np.arange(counts[alike].max())
        for rows in np.array_split(alike, 1 + (len(alike) - 1) * len(slots) // AT_ONCE):
            places = np.where(slots < counts[rows, None], R.indptr[rows, None] + slots, -1)
            seen = others.take(columns[places], axis=0)
            solved[rows] = ridge_fits(seen, ratings[places], priors[rows], ridge)
    return solved


class ConvMF(NeuralModel):
    """Closed-form ALS alternates with CNN epochs, until the RMSE on 5% of the ratings stalls."""

    stars = "own"
    user_ridge: Positive = 10.0  # both chosen on validation data; see docs/method.md
    item_ridge: Positive = 10.0

    def learn(self, data: Dataset) -> None:
        rng = np.random.default_rng(self.seed)
        held = rng.permutation(len(data.ratings)) < len(data.ratings) // 20
        self.ratings = data.to_five_stars(data.stars)  # the ridges are set for five stars
        self.mean = self.ratings.mean()
        # Training sees the rated items alone. Any other is read when it is first asked about.
        self.has_factors = data.item_counts > 0
        self.rated = np.flatnonzero(self.has_factors)
        self.vocabulary = vocabulary(data.items.iloc[self.rated])
        users, priors, self.net = self.until_no_better(self._epochs(held, rng))
        by_item = self._matrix(np.ones_like(held)).T.tocsr()
        self.item_factors = np.zeros((len(data.items), FACTORS), "f4")
        self.item_factors[self.rated] = ridge_rows(by_item, users, priors, self.item_ridge)

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        check_fitted(self)
        self._read(queries)  # all at once, which is quicker
        return super().rank(queries)

    def score(self, query: Query) -> np.ndarray:
        self._read([query])
        seen = self.item_factors[query.items]
        ratings = self.data.to_five_stars(query.ratings) - self.mean
        (user,) = ridge_fits(seen[None], ratings[None], np.zeros((1, FACTORS)), self.user_ridge)
        return self.data.from_five_stars(self.mean + self.item_factors[query.candidates] @ user)

    def _read(self, queries: Sequence[Query]) -> None:
        """An item without ratings gets the factors that the network reads from its text."""
        is_asked = np.zeros_like(self.has_factors)
        for query in queries:
            is_asked[query.items] = is_asked[query.candidates] = True
        new = np.flatnonzero(is_asked & ~self.has_factors)
        if len(new):
            texts = tokens(self.data.items.iloc[new], *self.vocabulary)
            self.item_factors[new], self.has_factors[new] = read_all(self.net, texts), True

    def _matrix(self, rows: np.ndarray) -> sparse.csr_array:
        data = self.data
        centred = (self.ratings[rows] - self.mean).astype("f4")
        where = (data.user_codes[rows], self.rated.searchsorted(data.item_codes[rows]))
        return sparse.csr_array((centred, where), (len(data.users), len(self.rated)))

    def _epochs(self, held: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[float, Any]]:
        words = tokens(self.data.items.iloc[self.rated], *self.vocabulary)
        by_user, check = self._matrix(~held), self._matrix(held).tocoo()
        by_item = by_user.T.tocsr()
        rated = np.flatnonzero(np.diff(by_item.indptr))
        net = text_cnn.initial(rng, len(self.vocabulary[0]) + 1, FACTORS)
        squares = {name: np.zeros_like(parameter) for name, parameter in net.items()}
        trial = np.resize(words, (8, words.shape[1])), np.zeros((8, FACTORS), "f4"), 1
        self.compile(lambda: text_cnn.train_step(deepcopy(net), deepcopy(squares), *trial))

        items = priors = read_all(net, words)
        while True:
            users = ridge_rows(
                by_user, items, np.zeros((by_user.shape[0], FACTORS), "f4"), self.user_ridge
            )
            items = ridge_rows(by_item, users, priors, self.item_ridge)
            errors = (users[check.row] * items[check.col]).sum(axis=1) - check.data
            yield np.sqrt(errors @ errors / max(len(errors), 1)), (users, priors, deepcopy(net))
            for rows in batches(rng.permutation(rated), BATCH):
                kept = (rng.random((BATCH, PROJECTION), "f4") > DROPOUT) / np.float32(1 - DROPOUT)
                text_cnn.train_step(net, squares, words[rows], items[rows], kept)
            priors = read_all(net, words)
