"""ConvMF's network: embed, convolve, max-pool, and two tanh layers, with its gradient by hand.

Automatic differentiation would convolve the padding, and go back through every window. Here each
distinct word meets each filter once, and the gradient goes through a filter's best window alone.
"""

from typing import Any

import numpy as np

from atrbm.baselines.neural.loops import times
from atrbm.baselines.neural.training import Parameters, dense_layer
from atrbm.compiled import compiled

EMBEDDING, FILTERS, WINDOWS, PROJECTION = 50, 100, (3, 4, 5), 200
RATE, DECAY = 1e-3, 0.9  # of RMSprop


def initial(rng: np.random.Generator, words: int, outputs: int) -> Parameters:
    """The parameters before training. `taps` has a block of columns for each place in a window."""
    net = {"words": rng.uniform(-0.05, 0.05, (words, EMBEDDING)).astype("f4")}
    filters = [dense_layer(rng, size * EMBEDDING, FILTERS)[0] for size in WINDOWS]
    net["taps"] = np.hstack(np.split(np.vstack(filters), sum(WINDOWS)))
    net["filter_bias"] = np.zeros(len(WINDOWS) * FILTERS, "f4")
    net["hidden"], net["hidden_bias"] = dense_layer(rng, len(WINDOWS) * FILTERS, PROJECTION)
    net["out"], net["out_bias"] = dense_layer(rng, PROJECTION, outputs)
    return net


class Reading:
    """The network's `output` for some `texts`, as rows of words. `kept` is the dropout mask."""

    def __init__(self, net: Parameters, texts: np.ndarray, kept: Any = 1):
        self.net, self.kept = net, kept
        self.words, texts_anew = np.unique(np.append(0, texts), return_inverse=True)
        self.texts = texts_anew[1:].reshape(texts.shape)  # 0 is still the padding
        self.vectors = net["words"][self.words]
        responses = times(self.vectors, net["taps"])
        best = np.empty((len(texts), len(WINDOWS), FILTERS), "f4")
        self.starts = np.empty(best.shape, "i4")
        _pool(responses.reshape(len(self.words), -1, FILTERS), self.texts, best, self.starts)
        self.pooled = np.maximum(best.reshape(len(texts), -1) + net["filter_bias"], 0)
        self.hidden = np.tanh(times(self.pooled, net["hidden"]) + net["hidden_bias"])
        self.output = np.tanh(times(self.hidden * kept, net["out"]) + net["out_bias"])

    def gradient(self, targets: np.ndarray) -> Parameters:
        """Of the mean squared error. For the embedding, it has the rows in `words` alone."""
        net = self.net
        at_out = 2 * (self.output - targets) / targets.size * (1 - self.output**2)
        at_hidden = times(at_out, net["out"].T) * self.kept * (1 - self.hidden**2)
        at_pooled = times(at_hidden, net["hidden"].T) * (self.pooled > 0)
        by_tap = np.zeros((len(self.words), sum(WINDOWS), FILTERS), "f4")
        _unpool(by_tap, self.texts, at_pooled.reshape(self.starts.shape), self.starts)
        at_responses = by_tap.reshape(len(self.words), -1)
        return {
            "words": times(at_responses, net["taps"].T),
            "taps": times(self.vectors.T, at_responses),
            "filter_bias": at_pooled.sum(axis=0),
            "hidden": times(self.pooled.T, at_hidden),
            "hidden_bias": at_hidden.sum(axis=0),
            "out": times((self.hidden * self.kept).T, at_out),
            "out_bias": at_out.sum(axis=0),
        }


def train_step(
    net: Parameters, squares: Parameters, texts: np.ndarray, targets: np.ndarray, kept: Any
) -> None:
    """One step of RMSprop towards the `targets`. `squares` holds the gradients' mean squares."""
    reading = Reading(net, texts, kept)
    for name, slope in reading.gradient(targets).items():
        if name == "words":
            rows = reading.words
        else:
            rows, slope = np.zeros(1, np.intp), slope.reshape(1, -1)
        squares[name] *= DECAY
        shape = (-1, slope.shape[1])
        _rmsprop(net[name].reshape(shape), squares[name].reshape(shape), rows, slope)


@compiled
def _rmsprop(values: np.ndarray, squares: np.ndarray, rows: np.ndarray, slopes: np.ndarray) -> None:
    share, rate, floor = np.float32(1 - DECAY), np.float32(RATE), np.float32(1e-8)
    for number, row in enumerate(rows):
        value, square, slope = values[row], squares[row], slopes[number]
        for k in range(len(slope)):
            square[k] += share * slope[k] ** 2 + floor**2  # denormal numbers would be slow
            value[k] -= rate * slope[k] / np.sqrt(square[k] + floor)


@compiled
def _pool(responses: np.ndarray, texts: np.ndarray, best: np.ndarray, starts: np.ndarray) -> None:
    """For each text and filter: the `best` window's sum of `responses`, and where it `starts`."""
    sums = np.empty(FILTERS, np.float32)
    for text in range(len(texts)):
        first_tap = 0
        for kind, size in enumerate(WINDOWS):
            for start in range(texts.shape[1] - size + 1):
                for f in range(FILTERS):
                    sums[f] = 0
                for place in range(size):
                    response = responses[texts[text, start + place], first_tap + place]
                    for f in range(FILTERS):
                        sums[f] += response[f]
                highest, where = best[text, kind], starts[text, kind]
                for f in range(FILTERS):
                    is_better = (start == 0) | (sums[f] > highest[f])
                    highest[f] = sums[f] if is_better else highest[f]
                    where[f] = start if is_better else where[f]
                if texts[text, start] == 0:  # all further windows are the same padding
                    break
            first_tap += size


@compiled
def _unpool(to: np.ndarray, texts: np.ndarray, slopes: np.ndarray, starts: np.ndarray) -> None:
    """Add each of the `slopes` `to` the responses that made up its best window."""
    for text in range(len(texts)):
        first_tap = 0
        for kind, size in enumerate(WINDOWS):
            for place in range(size):
                for f in range(FILTERS):
                    word = texts[text, starts[text, kind, f] + place]
                    to[word, first_tap + place, f] += slopes[text, kind, f]
            first_tap += size
