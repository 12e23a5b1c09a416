"""RBMs that were trained a moment ago, for the rows of a table that ask for the very same ones.

RBMIGA and RBMIEDA train the same RBMs, and so does a refit after a rating that was no like.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter

import numpy as np

from atrbm.rbm.kernels import RBM

MOST_BYTES = 2**28


class Recent:
    """The latest fits. `saved` is the time that those which were used again had taken."""

    def __init__(self, clock: Callable[[], float]):
        self.clock = clock
        self.fits: OrderedDict[Hashable, tuple[RBM, float]] = OrderedDict()
        self.size, self.saved = 0, 0.0

    def fit(
        self,
        Xs: Sequence[np.ndarray],
        seeds: np.ndarray,
        how: Hashable,
        train: Callable[[list[np.ndarray], np.ndarray], list[RBM]],
    ) -> list[RBM]:
        """`train(Xs, seeds)`, called for the new ones alone. `how` names all else that matters."""
        keys = [(how, seed, _digest(X)) for X, seed in zip(Xs, seeds.tolist(), strict=True)]
        new = [place for place, key in enumerate(keys) if key not in self.fits]
        self.saved += sum(self.fits[key][1] for key in keys if key in self.fits)
        if new:
            start = self.clock()
            trained = train([Xs[place] for place in new], seeds[new])
            seconds = (self.clock() - start) / sum(len(Xs[place]) + 1 for place in new)
            for place, rbm in zip(new, trained, strict=True):
                self.fits[keys[place]] = rbm, seconds * (len(Xs[place]) + 1)
                self.size += rbm.weights.nbytes

        rbms = []
        for key in keys:
            self.fits.move_to_end(key)
            weights, visible_bias, hidden_bias = self.fits[key][0]
            rbms.append(RBM(weights.copy(), visible_bias.copy(), hidden_bias.copy()))
        while self.fits and self.size > MOST_BYTES:
            _, (oldest, _) = self.fits.popitem(last=False)
            self.size -= oldest.weights.nbytes
        return rbms


RECENT: ContextVar[Recent | None] = ContextVar("recent", default=None)


@contextmanager
def reusing(clock: Callable[[], float] = perf_counter) -> Iterator[None]:
    """In this block, `fit_many` does not train the same RBM twice. `clock` times the fits."""
    before = RECENT.set(Recent(clock))
    try:
        yield
    finally:
        RECENT.reset(before)


def seconds_saved() -> float:
    """What the reused fits of the present block would have taken."""
    recent = RECENT.get()
    return recent.saved if recent else 0.0


def _digest(X: np.ndarray) -> Hashable:
    return X.shape, X.dtype, hashlib.sha256(X.tobytes()).digest()
