"""ATRank (Zhou et al. 2018): self-attention over a user's history, queried by the candidate.

By default one causal pass over a window predicts every position in it, with elapsed time as an
attention bias. `atrank="original"` gives each prediction a window of its own instead, with the
time until the prediction as an embedding, at many times the cost.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from atrbm.baselines.neural.attention import Network, initial
from atrbm.baselines.neural.training import NeuralModel, Parameters, batches
from atrbm.data import Dataset
from atrbm.keys import lottery
from atrbm.models.interface import Query

WINDOW, MAX_TAGS, CANDIDATES, DAY = 50, 8, 2048, 86_400
type Stream = tuple[np.ndarray, ...]  # the item, day and user of each liked rating, user by user


def last_windows(stream: Stream, ends: np.ndarray, now: np.ndarray) -> Any:
    """For each position in `ends`, the window of the same user's events up to and including it."""
    items, days, users = stream
    rows = ends[:, None] - np.arange(WINDOW)[::-1]
    own = (rows >= 0) & (users[rows.clip(0)] == users[ends, None])
    rows = rows.clip(0)
    return items[rows], (now[:, None] - days[rows]).astype("f4"), np.where(own, 0, -1)


def read(network: Network, window: Any, candidates: np.ndarray) -> np.ndarray:
    """Windows × candidates: the scores after the whole of each window."""
    return network.scores(window, candidates, (window[2] == 0)[:, None])[0]


class ATRank(NeuralModel):
    """Learns the next liked item, until the AUC on each user's last one stalls."""

    _held = ("atrank",)

    def learn(self, data: Dataset) -> None:
        self.causal = self.settings.atrank == "causal"
        matrix = data.tag_matrix.tocoo()
        place = np.arange(matrix.nnz) - data.tag_matrix.indptr[matrix.row]
        tags = np.zeros((len(data.items), place.max(initial=0) + 1), "i4")
        tags[matrix.row, place] = matrix.col + 1
        tags = tags[:, :MAX_TAGS]

        # Training has a row for each rated item, and a last one that stands for all the others.
        rated = np.flatnonzero(data.item_counts)
        self.row_of = np.full(len(data.items), len(rated))
        self.row_of[rated] = np.arange(len(rated))
        self.tags = np.pad(tags[rated], [(0, 1), (0, 0)])
        self.compile(self._trial)
        best = self.until_no_better(self._epochs(np.random.default_rng(self.seed)))
        best |= {name: best[name][self.row_of] for name in ("items", "bias")}
        self.network = Network(best, tags, self.causal)

    def score(self, query: Query) -> np.ndarray:
        liked = self.likes(query.ratings)
        if not liked.any() or not len(query.candidates):
            return self.network.net["bias"][query.candidates, 0]
        items, days = query.items[liked], query.times[liked] / DAY
        window = last_windows((items, days, 0 * items), np.array([len(items) - 1]), days[-1:])
        parts = np.array_split(query.candidates, 1 + len(query.candidates) // CANDIDATES)
        return np.hstack([read(self.network, window, part[None])[0] for part in parts])

    def _trial(self) -> None:
        rng, nothing = np.random.default_rng(0), np.zeros(WINDOW, np.intp)
        network = Network(initial(rng, 1, self.tags.max()), self.tags, self.causal)
        network.add_gradient(*next(causal_batches((nothing, nothing, nothing), rng)))
        network.step()

    def _epochs(self, rng: np.random.Generator) -> Iterator[tuple[float, Parameters]]:
        data, rows = self.data, np.flatnonzero(self.liked_rows())
        items, users = data.item_codes, data.user_codes
        days = data.ratings.timestamp.to_numpy() / DAY
        rows = rows[np.bincount(users[rows])[users[rows]] > 1]  # one event predicts nothing
        tickets = lottery(self.seed, data.item_hashes[items[rows]])
        rows = rows[np.lexsort([tickets, days[rows], users[rows]])]
        lasts = np.flatnonzero(np.diff(users[rows], append=-1))
        held = rng.permutation(lasts[np.diff(lasts, prepend=-1) > 2])[:1024]
        items, count = self.row_of[items], len(self.tags)
        net = initial(rng, count, len(data.tag_names))
        if not len(held):  # nobody has three liked items: there is no sequence to learn from
            yield 0.5, net
            return
        stream: Stream = (items[rows], days[rows], users[rows])
        checks = [
            (
                last_windows(stream, ends - 1, stream[1][ends - 1]),
                np.column_stack([stream[0][ends], rng.integers(count, size=(64, 31))]),
            )
            for ends in batches(held, 64)
        ]
        stream = tuple(np.delete(column, held) for column in stream)
        network = Network(net, self.tags, self.causal)
        epoch = causal_batches if self.causal else own_batches
        while True:
            for window, positives, sees in epoch(stream, rng):
                negatives = rng.integers(count, size=positives.shape)
                candidates = np.hstack([positives, negatives])
                network.add_gradient(window, candidates, np.hstack([sees, sees]))
                network.step()
            scores = np.vstack([read(network, *check) for check in checks])
            copy = {name: value.copy() for name, value in network.net.items()}
            yield (scores[:, 1:] >= scores[:, :1]).mean(), copy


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
