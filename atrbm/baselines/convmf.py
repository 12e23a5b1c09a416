"""ConvMF (Kim et al. 2016): matrix factorisation whose item prior is a text CNN."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from scipy import sparse
from scipy.linalg.lapack import dposv

from atrbm.baselines import neural
from atrbm.baselines.neural import NeuralModel, Parameters, batches, dense
from atrbm.data import Dataset
from atrbm.models.interface import Query
from atrbm.parameters import Positive

FACTORS, EMBEDDING, FILTERS, WINDOWS, PROJECTION = 50, 50, 100, (3, 4, 5), 200
VOCABULARY, MAX_TOKENS, BATCH, DROPOUT = 8000, 32, 128, 0.2
OPTIMISER = optax.rmsprop(1e-3)


def tokens(items: pd.DataFrame) -> np.ndarray:
    """Items × positions: the words of title, tags and description, numbered from 1."""
    text = items.title + " " + items.tags.map(" ".join) + " " + items.description
    words = text.reset_index(drop=True).str.lower().str.findall(r"\w+").explode().dropna()
    known = words.value_counts().sort_index().nlargest(VOCABULARY).index
    words = words[words.isin(known)]
    place = words.groupby(level=0).cumcount().to_numpy()
    typical = np.quantile(np.bincount(words.index, minlength=len(items)), 0.98)
    length = int(np.clip(typical, max(WINDOWS), MAX_TOKENS))
    matrix = np.zeros((len(items), length), "i4")
    fits = place < length
    matrix[words.index[fits], place[fits]] = known.get_indexer(words[fits]) + 1
    return matrix


def cnn(net: Parameters, words: Any, kept: Any = 1.0) -> Any:
    """Embed, convolve, max-pool, and two tanh layers; `kept` is the dropout mask."""
    x, pooled = net["words"][words], []
    for size, layer in zip(WINDOWS, net["filters"], strict=True):
        spans = jnp.concatenate([x[:, k : x.shape[1] - size + 1 + k] for k in range(size)], axis=-1)
        pooled.append(jax.nn.relu(dense(layer, spans).max(axis=1)))
    hidden = jnp.tanh(dense(net["hidden"], jnp.concatenate(pooled, axis=-1)))
    return jnp.tanh(dense(net["out"], hidden * kept))


predict = jax.jit(cnn)


@jax.jit
def train_step(net: Parameters, state: Any, words: Any, targets: Any, kept: Any) -> Any:
    """Move the CNN's output towards the items' factors."""
    gradient = jax.grad(lambda net: ((cnn(net, words, kept) - targets) ** 2).mean())(net)
    updates, state = OPTIMISER.update(gradient, state)
    return optax.apply_updates(net, updates), state


def ridge_row(others: np.ndarray, ratings: np.ndarray, prior: np.ndarray, ridge: float) -> Any:
    """The w that minimises ‖ratings − others w‖² + ridge ‖w − prior‖², by the smaller system."""
    if not len(others):
        return prior
    errors, dual = ratings - others @ prior, len(others) < len(prior)
    gram = others @ others.T if dual else others.T @ others
    gram.flat[:: len(gram) + 1] += ridge
    solution = dposv(gram, errors if dual else errors @ others)[1]
    return prior + (solution @ others if dual else solution)


def ridge_rows(R: sparse.csr_array, others: np.ndarray, priors: np.ndarray, ridge: float) -> Any:
    """One half of an ALS sweep."""
    rows = zip(R.indptr[:-1], R.indptr[1:], priors, strict=True)
    return np.array([ridge_row(others[R.indices[a:b]], R.data[a:b], p, ridge) for a, b, p in rows])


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
        users, priors = self.until_no_better(self._epochs(held, rng))
        everything = self._matrix(np.ones_like(held))
        self.item_factors = ridge_rows(everything.T.tocsr(), users, priors, self.item_ridge)

    def score(self, query: Query) -> np.ndarray:
        seen = self.item_factors[query.items]
        ratings = self.data.to_five_stars(query.ratings) - self.mean
        user = ridge_row(seen, ratings, np.zeros(FACTORS), self.user_ridge)
        return self.data.from_five_stars(self.mean + self.item_factors[query.candidates] @ user)

    def _matrix(self, rows: np.ndarray) -> sparse.csr_array:
        data = self.data
        centred = self.ratings[rows] - self.mean
        where = (data.user_codes[rows], data.item_codes[rows])
        return sparse.csr_array((centred, where), (len(data.users), len(data.items)))

    def _epochs(self, held: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[float, Any]]:
        words = tokens(self.data.items)
        by_user, check = self._matrix(~held), self._matrix(held).tocoo()
        by_item = by_user.T.tocsr()
        rated = np.flatnonzero(np.diff(by_item.indptr))
        net = {
            "words": rng.uniform(-0.05, 0.05, (words.max() + 1, EMBEDDING)).astype("f4"),
            "filters": [neural.dense_layer(rng, size * EMBEDDING, FILTERS) for size in WINDOWS],
            "hidden": neural.dense_layer(rng, len(WINDOWS) * FILTERS, PROJECTION),
            "out": neural.dense_layer(rng, PROJECTION, FACTORS),
        }
        state = OPTIMISER.init(net)

        def read_all() -> np.ndarray:
            parts = [predict(net, words[rows]) for rows in batches(np.arange(len(words)), BATCH)]
            return np.concatenate(parts, dtype=float)[: len(words)]

        items = priors = read_all()
        while True:
            users = ridge_rows(
                by_user, items, np.zeros((by_user.shape[0], FACTORS)), self.user_ridge
            )
            items = ridge_rows(by_item, users, priors, self.item_ridge)
            errors = (users[check.row] * items[check.col]).sum(axis=1) - check.data
            yield np.sqrt(errors @ errors / max(len(errors), 1)), (users, priors)
            for rows in batches(rng.permutation(rated), BATCH):
                kept = (rng.random((BATCH, PROJECTION), "f4") > DROPOUT) / np.float32(1 - DROPOUT)
                net, state = train_step(net, state, words[rows], items[rows].astype("f4"), kept)
            priors = read_all()
