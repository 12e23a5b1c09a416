"""Refit the weights of hybrid's signals: `python benchmarks/tune_hybrid.py [DATASET ...]`.

Only the tuning users of the closed-loop experiment search, never those who are scored. A
conditional logit then learns which of each round's best candidates they liked.
"""

import sys
from itertools import product

import numpy as np
from scipy import optimize, special

import atrbm
from atrbm.experiments.experiment import Experiment
from atrbm.models.splits import Cuts, Protocol
from atrbm.search.hybrid import CHOSEN, FITTED, Hybrid
from atrbm.studies.closed_loop.experiment import ClosedLoop
from atrbm.studies.closed_loop.people import ROUNDS, Person, famous_items

BEST, PAGE, RIDGE = 150, 7, 5.0


class LongerHistory(Protocol):
    """The tuning users have fewer ratings than the scored ones, so they also start from 40%."""

    def cuts(self, n: int) -> Cuts:
        return Cuts(n * 40 // 100, [n * 40 // 100], n // 2)


def rounds(loop: ClosedLoop):
    """For each round, the signals of its best candidates, and which of those were liked."""
    data, users = loop.data, loop.groups[1]
    famous = famous_items(data)
    longer = LongerHistory("history", loop.protocol.settings)
    for fold, protocol in product((users[::2], users[1::2]), (loop.protocol, longer)):
        model = Hybrid().fit(protocol.training_data(data, fold))
        searches = [(user, pool, "history") for user in fold for pool in ("catalogue", "long tail")]
        for user, pool, start in searches + [(user, "catalogue", "nothing") for user in fold[::4]]:
            person = Person.of(data, protocol, user, famous)
            search = person.search(model, pool, start, seed=0)
            liked = data.items.index.isin(person.liked)
            for _ in range(ROUNDS):
                query = search.query()
                best = query.candidates[model.rank([query])[0].top(BEST)]
                signals = model.signals(query)
                yield np.stack([signals[name][best] for name in FITTED | CHOSEN], 1), liked[best]
                person.answer(search, PAGE)


def fit(signals: np.ndarray, liked: np.ndarray) -> np.ndarray:
    signals, chosen = np.split(signals, [len(FITTED)], axis=2)
    offsets = chosen @ list(CHOSEN.values())

    def loss(weights):
        logs = special.log_softmax(signals @ weights + offsets, axis=1)
        errors = np.exp(logs) * liked.sum(axis=1, keepdims=True) - liked
        gradient = np.tensordot(errors, signals, 2) + RIDGE * weights
        return RIDGE / 2 * weights @ weights - logs[liked].sum(), gradient

    return optimize.minimize(loss, list(FITTED.values()), jac=True, method="L-BFGS-B").x


if __name__ == "__main__":
    sources = sys.argv[1:] or ["ml-latest-small", "cds-20core"]
    played = [one for name in sources for one in rounds(ClosedLoop(Experiment(atrbm.load(name))))]
    signals, liked = map(np.stack, zip(*played, strict=True))
    print(f"share liked with the present weights: {liked[:, :PAGE].mean():.3f}")
    print(dict(zip(FITTED, fit(signals, liked).round(2).tolist(), strict=True)))
