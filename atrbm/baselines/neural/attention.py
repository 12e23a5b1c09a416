"""ATRank's network. Each layer returns its output and a function `back`.

`back` takes the loss's slope at the output, adds to the slopes of the layer's parameters, and
returns the slope at the input. Attention is computed for the pairs that see each other alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from atrbm.baselines.neural import loops
from atrbm.baselines.neural.loops import HEAD, HEADS, times
from atrbm.baselines.neural.training import Parameters, dense_layer

EMBEDDING, BUCKETS = 64, 14
WIDTH = HEADS * HEAD
RATE, DECAY = 3e-3, 0.5  # of AdamW, chosen on validation data; see docs/method.md
type Layer = tuple[np.ndarray, Callable[[np.ndarray], Any]]


class Pairs(NamedTuple):
    """Which row of the queries attends to which row of the keys."""

    query: np.ndarray
    key: np.ndarray


def pairs_in(sees: np.ndarray) -> Pairs:
    """From a mask of windows × queries × keys. Rows are counted through all windows."""
    _, queries, keys = sees.shape
    query, key = np.divmod(np.flatnonzero(sees), keys)
    return Pairs(query, query // queries * keys + key)


def bucket(days: np.ndarray) -> np.ndarray:
    """0 under a day, then 1, 2–3, 4–7 … days."""
    return np.log2(np.maximum(2 * days, 1)).astype(np.intp).clip(0, BUCKETS - 1)


def initial(rng: np.random.Generator, items: int, tags: int) -> Parameters:
    """The parameters before training."""
    tables = {"items": (items, EMBEDDING), "tags": (tags + 1, EMBEDDING), "time": (BUCKETS, WIDTH)}
    net = {name: rng.normal(0, 0.01, size) for name, size in tables.items()}
    net |= {"bias": np.zeros((items, 1)), "time bias": np.zeros((BUCKETS, HEADS))}
    sizes = dict.fromkeys(["query", "key", "value"], (WIDTH, WIDTH))
    sizes |= {"in": (WIDTH, WIDTH // 4), "out": (WIDTH // 4, WIDTH)}
    for block in ("self", "cross"):
        for name, size in sizes.items():
            net[f"{block} {name}"], net[f"{block} {name} bias"] = dense_layer(rng, *size)
        for name in ("first", "second"):
            net[f"{block} {name}"], net[f"{block} {name} bias"] = np.ones(WIDTH), np.zeros(WIDTH)
    return net


class Network:
    """The parameters `net`, their `slopes`, and the layers. `tags` has each item's, 0 for none."""

    def __init__(self, net: Parameters, tags: np.ndarray, causal: bool):
        self.tags, self.causal, self.steps = tags, causal, 0
        self.state = np.zeros((4, sum(value.size for value in net.values())), "f4")
        self.net, self.slopes, start = {}, {}, 0
        for name, value in net.items():
            both = self.state[:2, start : start + value.size]
            self.net[name], self.slopes[name] = (row.reshape(value.shape) for row in both)
            self.net[name][:] = value
            start += value.size

    def scores(self, window: Any, candidates: np.ndarray, sees: np.ndarray) -> Layer:
        """Windows × candidates.

        A window is (items, days before now, user), with the user −1 for padding. `sees` says which
        of its positions each candidate attends to.
        """
        items, age, user = window
        age, visible = age.ravel(), user[:, :, None] == user[:, None, :]
        x, back_items = self.embed(items.ravel())
        if self.causal:
            own = pairs_in(np.tril(visible))
            elapsed = bucket(age[own.key] - age[own.query])
            bias = self.net["time bias"].take(elapsed, axis=0)
        else:
            own, bias = pairs_in(visible), 0
            x += self.net["time"][bucket(age)]
        history, back_self = self.block("self", x, x, own, bias)
        candidate, back_candidates = self.embed(candidates.ravel())
        seen = pairs_in(np.broadcast_to(sees, (*candidates.shape, items.shape[1])))
        taste, back_cross = self.block("cross", candidate, history, seen, 0)
        scores = self.net["bias"][candidates.ravel(), 0] + np.einsum("ij,ij->i", taste, candidate)

        def back(slope: np.ndarray) -> None:
            slope = slope.reshape(-1, 1)
            loops.add_at(self.slopes["bias"], candidates.ravel(), slope)
            at_candidate, at_history, _ = back_cross(slope * candidate)
            back_candidates(at_candidate + slope * taste)
            at_queries, at_keys, at_bias = back_self(at_history)
            at_x = at_queries + at_keys
            back_items(at_x)
            if self.causal:
                loops.add_at(self.slopes["time bias"], elapsed, at_bias)
            else:
                loops.add_at(self.slopes["time"], bucket(age), at_x)

        return scores.reshape(candidates.shape), back

    def add_gradient(self, window: Any, candidates: np.ndarray, sees: np.ndarray) -> None:
        """Of a sigmoid loss. The first half of the candidates are positives, the rest negatives."""
        scores, back = self.scores(window, candidates, sees)
        is_positive = np.arange(scores.shape[1]) < scores.shape[1] // 2
        back((expit(scores) - is_positive) * sees.any(axis=-1) / scores.size)

    def step(self) -> None:
        """Follow the slopes by AdamW, and clear them."""
        self.steps += 1
        loops.adamw(self.state, self.steps, RATE, DECAY)

    def embed(self, items: np.ndarray) -> Layer:
        """The item's embedding beside the mean of its tags'."""
        own = self.tags[items]
        rows, slots = np.nonzero(own)
        tags = own[rows, slots].astype(np.intp)
        shares = 1 / np.bincount(rows)[rows, None].astype("f4").repeat(EMBEDDING // HEAD, axis=1)
        category = np.zeros((len(items), EMBEDDING), "f4")
        loops.add_rows(category, rows, shares, self.net["tags"], tags)

        def back(slope: np.ndarray) -> None:
            loops.add_at(self.slopes["items"], items, slope[:, :EMBEDDING].copy())
            loops.add_rows(self.slopes["tags"], tags, shares, slope[:, EMBEDDING:].copy(), rows)

        return np.hstack([self.net["items"].take(items, axis=0), category]), back

    def block(
        self, name: str, queries: np.ndarray, keys: np.ndarray, pairs: Pairs, bias: Any
    ) -> Layer:
        """Multi-head attention, then a feed-forward layer; each with a residual and a layer norm.

        Its `back` returns the slopes at the queries, the keys and the bias.
        """
        q, back_q = self.dense(f"{name} query", queries)
        k, back_k = self.dense(f"{name} key", keys)
        v, back_v = self.dense(f"{name} value", keys)
        mixed, back_mixed = attention(q, k, v, pairs, bias)
        x, back_first = self.norm(f"{name} first", queries + mixed)
        inner, back_in = self.dense(f"{name} in", x)
        outer, back_out = self.dense(f"{name} out", inner, relu=False)
        y, back_second = self.norm(f"{name} second", x + outer)

        def back(slope: np.ndarray) -> tuple[np.ndarray, ...]:
            slope = back_second(slope)
            slope = back_first(slope + back_in(back_out(slope)))
            at_q, at_k, at_v, at_bias = back_mixed(slope)
            return slope + back_q(at_q), back_k(at_k) + back_v(at_v), at_bias

        return y, back

    def dense(self, name: str, x: np.ndarray, relu: bool = True) -> Layer:
        """max(x W + b, 0), or x W + b."""
        y = times(x, self.net[name])
        y += self.net[f"{name} bias"]
        if relu:
            np.maximum(y, 0, out=y)

        def back(slope: np.ndarray) -> np.ndarray:
            if relu:
                slope = slope * (y > 0)
            self.slopes[name] += times(x.T, slope)
            self.slopes[f"{name} bias"] += np.einsum("ij->j", slope)
            return times(slope, self.net[name].T)

        return y, back

    def norm(self, name: str, x: np.ndarray) -> Layer:
        """Each row standardised, with a learnt gain and bias. It overwrites `x`."""
        scales = np.empty(len(x), "f4")
        loops.standardise(x, scales)

        def back(slope: np.ndarray) -> np.ndarray:
            self.slopes[name] += np.einsum("ij,ij->j", slope, x)
            self.slopes[f"{name} bias"] += np.einsum("ij->j", slope)
            slope = slope * self.net[name]
            loops.through_standardise(slope, x, scales)
            return slope

        y = x * self.net[name]
        y += self.net[f"{name} bias"]
        return y, back


def attention(q: np.ndarray, k: np.ndarray, v: np.ndarray, pairs: Pairs, bias: Any) -> Layer:
    """softmax(q kᵀ ÷ √d + bias) v for each head. `back` gives the slopes at q, k, v and bias."""
    query, key = pairs
    logits = _dots(q, query, k, key) / HEAD**0.5 + bias
    peaks, sums = np.full((len(q), HEADS), -np.inf, "f4"), np.zeros((len(q), HEADS), "f4")
    loops.maximum_at(peaks, query, logits)
    weights = np.exp(np.maximum(logits - peaks.take(query, axis=0), -40))
    loops.add_at(sums, query, weights)
    weights /= sums.take(query, axis=0)
    mixed = _sums(q, query, weights, v, key)

    def back(slope: np.ndarray) -> tuple[np.ndarray, ...]:
        every = np.arange(len(q))
        mean = _dots(slope, every, mixed, every).take(query, axis=0)
        at_logits = weights * (_dots(slope, query, v, key) - mean)
        at_dots = at_logits / HEAD**0.5
        at_q, at_k = _sums(q, query, at_dots, k, key), _sums(k, key, at_dots, q, query)
        return at_q, at_k, _sums(v, key, weights, slope, query), at_logits

    return mixed, back


def _dots(A: np.ndarray, a: np.ndarray, B: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pairs × heads: row a of A times row b of B."""
    out = np.empty((len(a), HEADS), "f4")
    loops.head_dots(out, A, a, B, b)
    return out


def _sums(
    like: np.ndarray, a: np.ndarray, weights: np.ndarray, B: np.ndarray, b: np.ndarray
) -> Any:
    """An array `like` this, in whose row a the rows b of B are summed, with each head's weights."""
    out = loops.aligned(*like.shape)
    out.fill(0)
    loops.add_rows(out, a, weights, B, b)
    return out
