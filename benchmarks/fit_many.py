"""`fit_many` beside scikit-learn's BernoulliRBM, with a process on each core.

Both train in float32 for 20 epochs, with minibatches of 32 and a learning rate of 0.1.
"""

import os

for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # the peer gets its fastest BLAS kernels
    os.environ.pop(pin, None)

from functools import partial
from itertools import batched

import joblib
import numpy as np
from sklearn.neural_network import BernoulliRBM
from workloads import best_time, generated, narrow, pseudo_likelihood, wide, with_tastes

from atrbm.rbm import RBM, fit_many

CORES = joblib.cpu_count()


def peer(Xs: list[np.ndarray]) -> list[RBM]:
    def fit(part: list[np.ndarray]) -> list[RBM]:
        options = {"batch_size": 32, "n_iter": 20, "random_state": 0}
        models = [BernoulliRBM(X.shape[1], **options).fit(X) for X in part]
        return [RBM(m.components_.T, m.intercept_visible_, m.intercept_hidden_) for m in models]

    if len(Xs) == 1:  # then BLAS may use every core
        return fit(Xs)
    size = -(-len(Xs) // (4 * CORES))
    parts = (joblib.delayed(fit)(part) for part in batched(Xs, size, strict=False))
    return [rbm for part in joblib.Parallel(CORES)(parts) for rbm in part]


def main() -> None:
    ours = partial(fit_many, dtype="float32")
    workloads = {
        "narrow": narrow(),
        "wide": wide(),
        "7 tags": generated(500, 7, (5, 200), 0.3),
        "64 tags": generated(200, 64, (5, 200), 0.06),
        "150 tags": generated(80, 150, (5, 200), 0.03),
        "1,000 tags": generated(4, 1000, (100, 200), 0.005),
        "one model, 20 tags": generated(1, 20, (500, 500), 0.13),
        "one model, 400 tags": generated(1, 400, (500, 500), 0.02),
        "one liked item, 20 tags": generated(1000, 20, (1, 1), 0.13),
        "one liked item, 400 tags": generated(40, 400, (1, 1), 0.02),
    }
    print(f"{CORES} cores\n| workload | scikit-learn, s | fit_many, s | ratio | float64, s |")
    for name, Xs in workloads.items():
        theirs, mine = best_time(partial(peer, Xs), 2), best_time(partial(ours, Xs), 5)
        double = best_time(partial(fit_many, Xs), 2)
        print(f"| {name} | {theirs:.3f} | {mine:.4f} | {theirs / mine:.1f}× | {double:.4f} |")

    print("\n| held-out pseudo-log-likelihood of a row | scikit-learn | fit_many | no momentum |")
    workloads["wide, with tastes"] = with_tastes()
    for name in ("narrow", "wide", "wide, with tastes"):
        Xs = [X for X in workloads[name] if len(X) >= 5]
        train, held_out = [np.delete(X, np.s_[::5], 0) for X in Xs], [X[::5] for X in Xs]
        fits = (peer, ours, partial(ours, momentum=(0, 0)))
        print("|", name, *(f"| {pseudo_likelihood(fit(train), held_out):.2f}" for fit in fits), "|")

    square = np.ones((3000, 3000), "f4")
    peak = len(square) ** 3 / best_time(lambda: square @ square)
    print(f"\nA large float32 matrix product does {peak / 1e9:.0f} billion multiply-adds a second.")
    for name, products in (("narrow", 3), ("wide", 1)):  # the dense products of a step
        Xs = workloads[name]
        work = 20 * products * sum(X.size for X in Xs) * Xs[0].shape[1]
        share = work / peak / best_time(partial(ours, Xs), 5)
        print(f"At that rate, {name}'s dense products would take {share:.0%} of its time.")


if __name__ == "__main__":
    main()
