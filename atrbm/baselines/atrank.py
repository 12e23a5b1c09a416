"""ATRank (Zhou et al. 2018): self-attention over a user's history, queried by the candidate.

By default one causal pass over a window predicts every position in it, with elapsed time as an
attention bias. `atrank="original"` gives each prediction a window of its own instead, with the
time until the prediction as an embedding, at many times the cost.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

# XLA sums in an order that depends on its thread count, which it reads when JAX first computes.
os.environ.setdefault("PJRT_NPROC", "1")

import jax
import jax.numpy as jnp
import numpy as np
import optax

from atrbm.baselines import neural
from atrbm.baselines.neural import NeuralModel, Parameters, batches
from atrbm.data import Dataset
from atrbm.keys import lottery
from atrbm.models.interface import Query, Ranking

EMBEDDING, WIDTH, HEADS, WINDOW, BUCKETS = 64, 128, 8, 50, 14
MAX_TAGS, FEW_TAGS, CANDIDATES, DAY = 8, 200, 256, 86_400
Stream = tuple[np.ndarray, ...]  # the item, day and user of each liked rating, user by user
OPTIMISER = optax.adamw(3e-3, weight_decay=0.5)  # chosen on validation data; see docs/method.md


def dense(layer: Any, x: Any) -> Any:
    """x W + b."""
    return x @ layer[0] + layer[1]


def bucket(days: Any) -> Any:
    """0 under a day, then 1, 2–3, 4–7 … days: one-hot, along a new first axis."""
    starts = np.array([-np.inf, *2.0 ** np.arange(BUCKETS - 1), np.inf], "f4")
    starts = starts.reshape(-1, *[1] * days.ndim)
    return ((starts[:-1] <= days) & (days < starts[1:])).astype("f4")


def embed(net: Parameters, tags: Any, items: Any) -> Any:
    """The item's embedding beside the mean of its tags'. Tag 0 is padding."""
    own = tags[items]
    shares = (own > 0) / jnp.maximum((own > 0).sum(axis=-1, keepdims=True), 1)
    slots = [(own[..., k], shares[..., k, None]) for k in range(own.shape[-1])]
    if len(net["tags"]) <= FEW_TAGS:  # then one product is quicker than looking each tag up
        every = jnp.arange(len(net["tags"]))
        category = sum((tag[..., None] == every) * share for tag, share in slots) @ net["tags"]
    else:
        category = sum(net["tags"][tag] * share for tag, share in slots)
    return jnp.concatenate([net["items"][items], category], axis=-1)


def block(layers: Parameters, queries: Any, keys: Any, bias: Any) -> Any:
    """Multi-head attention, then a feed-forward layer; each with a residual and a layer norm."""

    def heads(name: str, x: Any) -> Any:
        x = jax.nn.relu(dense(layers[name], x))
        return x.reshape(*x.shape[:2], HEADS, -1).transpose(2, 0, 1, 3)

    def norm(name: str, x: Any) -> Any:
        return jax.nn.standardize(x, epsilon=1e-6) * layers[name][0] + layers[name][1]

    logits = heads("query", queries) / (WIDTH / HEADS) ** 0.5 @ heads("key", keys).swapaxes(2, 3)
    # A softmax that divides after the product, where there are fewer numbers.
    weights = jnp.exp(logits + bias - jax.lax.stop_gradient(logits + bias).max(-1, keepdims=True))
    mixed = weights @ heads("value", keys) / weights.sum(axis=-1, keepdims=True)
    x = norm("first", queries + mixed.transpose(1, 2, 0, 3).reshape(queries.shape))
    return norm("second", x + dense(layers["out"], jax.nn.relu(dense(layers["in"], x))))


@partial(jax.jit, static_argnames="causal")
def logits(
    net: Parameters, tags: Any, window: Any, candidates: Any, sees: Any, causal: bool
) -> Any:
    """Windows × candidates. A window is (items, days before now, user), the user −1 for padding;
    `sees` says which of its positions each candidate attends to."""
    items, age, user = window
    x, visible = embed(net, tags, items), user[:, :, None] == user[:, None, :]
    if causal:
        elapsed = jnp.tensordot(net["time_bias"].T, bucket(age[:, None, :] - age[:, :, None]), 1)
        bias = elapsed + jnp.where(jnp.tril(visible), 0, -1e9)
    else:
        x, bias = x + jnp.tensordot(bucket(age), net["time"], (0, 0)), jnp.where(visible, 0, -1e9)
    history, candidate = block(net["self"], x, x, bias), embed(net, tags, candidates)
    taste = block(net["cross"], candidate, history, jnp.where(sees, 0, -1e9))
    return net["bias"][candidates] + (taste * candidate).sum(axis=-1)


@partial(jax.jit, static_argnames="causal", donate_argnames=("net", "state"))
def train_step(net: Parameters, state: Any, tags: Any, batch: Any, causal: bool) -> Any:
    """A sigmoid loss. The first half of the candidates are positives, the second negatives."""
    window, candidates, sees = batch
    labels = jnp.arange(candidates.shape[1]) < candidates.shape[1] // 2

    def loss(net: Parameters) -> Any:
        scores = logits(net, tags, window, candidates, sees, causal)
        return (optax.sigmoid_binary_cross_entropy(scores, labels) * sees.any(axis=-1)).mean()

    updates, state = OPTIMISER.update(jax.grad(loss)(net), state, net)
    return optax.apply_updates(net, updates), state


def initial(rng: np.random.Generator, items: int, tags: int) -> Parameters:
    """The network's parameters before training."""

    def layers() -> Parameters:
        sizes = dict.fromkeys(["query", "key", "value"], (WIDTH, WIDTH))
        sizes |= {"in": (WIDTH, WIDTH // 4), "out": (WIDTH // 4, WIDTH)}
        norms = dict.fromkeys(["first", "second"], (np.ones(WIDTH, "f4"), np.zeros(WIDTH, "f4")))
        return {name: neural.dense_layer(rng, *size) for name, size in sizes.items()} | norms

    tables = {"items": (items, EMBEDDING), "tags": (tags + 1, EMBEDDING), "time": (BUCKETS, WIDTH)}
    net: Parameters = {
        name: rng.normal(0, 0.01, size).astype("f4") for name, size in tables.items()
    }
    net |= {"bias": np.zeros(items, "f4"), "time_bias": np.zeros((BUCKETS, HEADS), "f4")}
    return net | {"self": layers(), "cross": layers()}


def last_windows(stream: Stream, ends: np.ndarray, now: np.ndarray) -> Any:
    """For each position in `ends`, the window of the same user's events up to and including it."""
    items, days, users = stream
    rows = ends[:, None] - np.arange(WINDOW)[::-1]
    own = (rows >= 0) & (users[rows.clip(0)] == users[ends, None])
    rows = rows.clip(0)
    return items[rows], (now[:, None] - days[rows]).astype("f4"), np.where(own, 0, -1)


class ATRank(NeuralModel):
    """Learns the next liked item, until the AUC on each user's last one stalls."""

    _held = ("atrank",)

    def learn(self, data: Dataset) -> None:
        self.causal = self.settings.atrank == "causal"
        matrix = data.tag_matrix.tocoo()
        place = np.arange(matrix.nnz) - data.tag_matrix.indptr[matrix.row]
        tags = np.zeros((len(data.items), place.max(initial=0) + 1), "i4")
        tags[matrix.row, place] = matrix.col + 1
        self.tags = jnp.asarray(tags[:, :MAX_TAGS])
        with self._counting_compilation():
            self.net = self.until_no_better(self._epochs(np.random.default_rng(self.seed)))

    def rank(self, queries: Sequence[Query]) -> list[Ranking]:
        with self._counting_compilation():
            return super().rank(queries)

    def score(self, query: Query) -> np.ndarray:
        liked = self.likes(query.ratings)
        if not liked.any() or not len(query.candidates):
            return np.asarray(self.net["bias"])[query.candidates]
        items, days = query.items[liked], query.times[liked] / DAY
        window = last_windows((items, days, 0 * items), np.array([len(items) - 1]), days[-1:])
        parts = [
            self._read(self.net, window, c[None]) for c in batches(query.candidates, CANDIDATES)
        ]
        return np.concatenate(parts, axis=None)[: len(query.candidates)]

    @contextmanager
    def _counting_compilation(self) -> Iterator[None]:
        def listen(event: str, duration_secs: float, **_: Any) -> None:
            if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
                self.compile_seconds += duration_secs

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)

    def _read(self, net: Parameters, window: Any, candidates: np.ndarray) -> np.ndarray:
        sees = (window[2] == 0)[:, None]
        return np.asarray(logits(net, self.tags, window, candidates, sees, self.causal))

    def _epochs(self, rng: np.random.Generator) -> Iterator[tuple[float, Any]]:
        data, rows = self.data, np.flatnonzero(self.liked_rows())
        items, users = data.item_codes, data.user_codes
        days = data.ratings.timestamp.to_numpy() / DAY
        rows = rows[np.bincount(users[rows])[users[rows]] > 1]  # one event predicts nothing
        tickets = lottery(self.seed, data.item_hashes[items[rows]])
        rows = rows[np.lexsort([tickets, days[rows], users[rows]])]
        lasts = np.flatnonzero(np.diff(users[rows], append=-1))
        held = rng.permutation(lasts[np.diff(lasts, prepend=-1) > 2])[:1024]
        net = initial(rng, len(data.items), len(data.tag_names))
        if not len(held):  # nobody has three liked items: there is no sequence to learn from
            yield 0.5, net
            return
        stream: Stream = (items[rows], days[rows], users[rows])
        checks = [
            (
                last_windows(stream, ends - 1, stream[1][ends - 1]),
                np.column_stack([stream[0][ends], rng.integers(len(data.items), size=(64, 31))]),
            )
            for ends in batches(held, 64)
        ]
        stream = tuple(np.delete(column, held) for column in stream)
        state = OPTIMISER.init(net)
        epoch = causal_batches if self.causal else own_batches
        while True:
            for window, positives, sees in epoch(stream, rng):
                negatives = rng.integers(len(data.items), size=positives.shape)
                batch = (window, np.hstack([positives, negatives]), np.hstack([sees, sees]))
                net, state = train_step(net, state, self.tags, batch, self.causal)
            scores = np.vstack([self._read(net, *check) for check in checks])
            kept = jax.tree.map(jnp.copy, net)  # the next step overwrites `net`
            yield (scores[:, 1:] >= scores[:, :1]).mean(), kept


def causal_batches(stream: Stream, rng: np.random.Generator) -> Iterator[Any]:
    """Cut all users' events, end to end, into windows; each position predicts the next event."""
    items, days, users = stream
    starts = rng.integers(WINDOW) + np.arange(0, len(items), WINDOW)
    for batch in batches(rng.permutation(starts), 8):
        rows = (batch[:, None] + np.arange(WINDOW)) % len(items)
        following = (rows + 1) % len(items)
        sees = np.tril(users[following][:, :, None] == users[rows][:, None, :])
        age = (days[rows[:, -1:]] - days[rows]).astype("f4")
        yield (items[rows], age, users[rows]), items[following], sees


def own_batches(stream: Stream, rng: np.random.Generator) -> Iterator[Any]:
    """One window for each event that has one before it."""
    items, days, users = stream
    for targets in batches(rng.permutation(np.flatnonzero(np.diff(users) == 0) + 1), 128):
        window = last_windows(stream, targets - 1, days[targets])
        yield window, items[targets, None], (window[2] == 0)[:, None]
