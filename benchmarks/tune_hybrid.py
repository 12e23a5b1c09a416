"""Refit the weights of hybrid's signals: `python benchmarks/tune_hybrid.py [DATASET ...]`.

Only the tuning users of the closed-loop experiment search, never those who are scored. A
conditional logit then learns which of each round's best candidates they liked.
"""

import sys

import numpy as np
from scipy import optimize, special

import atrbm
from atrbm.experiments.experiment import Experiment
from atrbm.search.hybrid import WEIGHTS, Hybrid
from atrbm.studies.closed_loop.experiment import ClosedLoop
from atrbm.studies.closed_loop.people import ROUNDS, Person

BEST, PAGE, RIDGE = 300, 7, 5.0


def rounds(loop: ClosedLoop):
    """For each round, the signals of its best candidates, and which of those were liked."""
    data, users = loop.data, loop.groups[1]
    for fold in (users[::2], users[1::2]):
        model = Hybrid().fit(loop.protocol.training_data(data, fold))
        starts = [(user, "history") for user in fold] + [(user, "nothing") for user in fold[::4]]
        for user, start in starts:
            person = Person.of(data, loop.protocol, user)
            search = person.search(model, "catalogue", start, seed=0)
            liked = data.items.index.isin(person.liked)
            for _ in range(ROUNDS):
                query = search.query()
                (ranking,) = model.rank([query])
                signals, best = model.signals(query), ranking.top(BEST)
                yield (
                    np.stack([signals[name][best] for name in WEIGHTS], 1),
                    liked[query.candidates[best]],
                )
                person.answer(search, PAGE)


def fit(signals: np.ndarray, liked: np.ndarray) -> np.ndarray:
    def loss(weights):
        logs = special.log_softmax(signals @ weights, axis=1)
        errors = np.exp(logs) * liked.sum(axis=1, keepdims=True) - liked
        gradient = np.tensordot(errors, signals, 2) + RIDGE * weights
        return RIDGE / 2 * weights @ weights - logs[liked].sum(), gradient

    return optimize.minimize(loss, list(WEIGHTS.values()), jac=True, method="L-BFGS-B").x


if __name__ == "__main__":
    sources = sys.argv[1:] or ["ml-latest-small", "cds-20core"]
    played = [one for name in sources for one in rounds(ClosedLoop(Experiment(atrbm.load(name))))]
    signals, liked = map(np.stack, zip(*played, strict=True))
    print(f"share liked with the present weights: {liked[:, :PAGE].mean():.3f}")
    print(dict(zip(WEIGHTS, fit(signals, liked).round(2).tolist(), strict=True)))
