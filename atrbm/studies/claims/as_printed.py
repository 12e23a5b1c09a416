"""What the paper gives when it is taken to the letter."""

from typing import Any

import numpy as np
import pandas as pd

from atrbm.experiments.summary import PAPER_METRICS, PRIMARY, merit, printed
from atrbm.method.algorithm import AtRBM
from atrbm.rbm import RBM, fit_many, kernels
from atrbm.rbm.training import Training

# Section III's percentages: table, data set, metric, the rival that the text names, and the figure.
STATED = [
    (2, "kindle", "RMSE", "BPRMF", 43.70),
    (2, "kindle", "HR", "BPRMF", 10.32),
    (2, "kindle", "MAP", "BPRMF", 9.79),
    (3, "cds", "RMSE", "RBMIEDA", 5.52),
    (3, "cds", "HR", "RBMIEDA", 10.15),
    (3, "cds", "MAP", "RBMIEDA", 7.32),
]
PROPOSED = {2: "AtRBM", 3: "AtRBMIEDA"}


def eq13_weights(widths: tuple[int, ...] = (20, 50, 100, 200, 400), seed: int = 0) -> pd.DataFrame:
    """log₁₀ of the largest weight after Table I's training, on 300 random items of three tags."""
    rng, rows = np.random.default_rng(seed), []
    for n in widths:
        X = (rng.random((300, n)) < 3 / n).astype(float)
        (ours,) = fit_many([X], seed=seed, gaussian=True, sample_hidden=False)
        rows.append([np.log10(abs(rbm.weights).max()) for rbm in (_train_as_printed(X, rng), ours)])
    return pd.DataFrame(rows, pd.Index(widths, name="tags"), ["as printed", "our reading"])


def _train_as_printed(X: np.ndarray, rng: np.random.Generator) -> RBM:
    """Visible units drawn from Eq. 13, at a learning rate of 0.1. Stops at weights of 10¹⁰⁰."""
    n = X.shape[1]
    rbm = RBM(rng.normal(0, 0.01, (n, n)), np.zeros(n), np.zeros(n))
    speed = [np.zeros_like(parameter) for parameter in rbm]
    for epoch in range(20):
        for v0 in np.split(rng.permutation(X), range(32, len(X), 32)):
            h0 = kernels.hidden_probabilities(rbm, v0)
            v1 = kernels.visible_means(rbm, h0) + rng.normal(size=v0.shape)
            h1 = kernels.hidden_probabilities(rbm, v1)
            slopes = [v0.T @ h0 - v1.T @ h1, (v0 - v1).sum(axis=0), (h0 - h1).sum(axis=0)]
            momentum = Training().momentum_in(epoch)
            speed = [momentum * s + 0.1 * g / len(v0) for s, g in zip(speed, slopes, strict=True)]
            rbm = RBM(*map(np.add, rbm, speed, strict=True))
            if abs(rbm.weights).max() > 1e100:
                return rbm
    return rbm


def eq14_probabilities(model: AtRBM) -> dict[str, np.ndarray]:
    """P_u of a fitted model under both readings, beside the tag frequencies of its D."""
    chances = {"share of D": model.X.mean(axis=0)}
    for label, reading in (("as printed", "printed"), ("our reading", "scaled")):
        chances[label] = model.updated({"probability": reading}).probabilities()
    return chances


def printed_gain(source: str | None, pair: Any) -> float:
    """By what share the printed HR of a pair's `subject` exceeds its `rival`'s; NaN if none is."""
    dataset = "cds" if source == "cds-20core" else source
    table = printed(2 if pair.subject == PROPOSED[2] else 3)
    hits = table[table.dataset == dataset].set_index("algorithm").HR
    if pair.metric != PRIMARY or pair.subject not in hits or pair.rival not in hits:
        return np.nan
    return hits[pair.subject] / hits[pair.rival] - 1


def disagreements() -> list[str]:
    """Where the paper's text and its own tables differ, computed from the printed numbers."""
    found = []
    tables = {number: printed(number).set_index(["dataset", "algorithm"]) for number in PROPOSED}
    for number, table in tables.items():
        for dataset in table.index.unique("dataset"):
            block, ours = table.loc[dataset], PROPOSED[number]
            for metric in PAPER_METRICS:
                merits = merit(block[metric], metric)
                if len(better := block[metric][merits > merits[ours]]):
                    rivals = ", ".join(f"{name} ({value})" for name, value in better.items())
                    found.append(
                        f"Table {'I' * number}, {dataset}: the starred {metric} of {ours} "
                        f"({block[metric][ours]}) is behind {rivals}."
                    )
            if "seconds" in block and block.seconds[ours] > block.seconds["ATRank"]:
                found.append(
                    f"Table II, {dataset}: {ours} takes longer ({block.seconds[ours]} s) than "
                    f"ATRank ({block.seconds['ATRank']} s)."
                )
    for number, dataset, metric, rival, stated in STATED:
        column = tables[number].loc[dataset][metric]
        new = column[PROPOSED[number]]
        gains = 100 * (column - new).abs() / column
        if abs(gains[rival] - stated) > 0.01:
            fits = [f"the gain over {name}" for name in gains.index[(gains - stated).abs() < 0.01]]
            if abs(100 * abs(new - column[rival]) / new - stated) < 0.01:
                fits.append("the difference divided by the new value")
            found.append(
                f"{dataset}, {metric}: the text gives {stated}% over {rival}, and the table "
                f"{gains[rival]:.2f}%. The text's figure is {' or '.join(fits) or 'unexplained'}."
            )
    return found
