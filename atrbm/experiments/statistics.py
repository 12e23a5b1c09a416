"""Paired comparisons, with the user as the unit."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
ENOUGH_FOR_A_BOUND = 30  # users. With fewer, a rare large gain could be missed altogether.
CLAIM_WORDS = {"better": "holds", "worse": "does not hold"}  # the verdicts, said of a claim


class Effect(NamedTuple):
    """A mean difference, its 95% interval, a two-sided p-value and the number of pairs."""

    effect: float
    low: float
    high: float
    p: float
    users: int


def paired(differences: ArrayLike, seed: int = 0) -> Effect:
    """A bootstrap interval and Wilcoxon's signed-rank test, on one difference for each user."""
    d = np.asarray(differences, float).round(12)  # so that equal differences tie exactly
    d = d[~np.isnan(d)]
    if len(d) < 2:
        return Effect(d.mean() if len(d) else np.nan, np.nan, np.nan, 1.0, len(d))
    options = {"n_resamples": 4000, "batch": 500, "method": "percentile", "rng": seed}
    low, high = stats.bootstrap([d], np.mean, **options).confidence_interval
    method = "asymptotic" if np.count_nonzero(d) > 8 else "auto"  # auto enumerates, slowly
    p = stats.wilcoxon(d[d != 0], method=method).pvalue if np.count_nonzero(d) > 1 else 1.0
    return Effect(float(d.mean()), float(low), float(high), float(p), len(d))


def p_below_zero(differences: ArrayLike) -> float:
    """Student's one-sided p-value for a mean below zero.

    A rank test would not do here. Most users' lists do not change at all, so it would find the
    typical gain small even where the mean gain is not. Where gains are rare, Student's test is too
    quick as well, so the largest difference is counted twice.
    """
    d = np.asarray(differences, float)
    d = d[~np.isnan(d)]
    if len(d) < ENOUGH_FOR_A_BOUND:
        return 1.0
    d = np.append(d, d.max())
    standard_error = max(d.std(ddof=1) / math.sqrt(len(d)), 1e-12)
    return float(stats.t.cdf(d.mean() / standard_error, len(d) - 1))


def log_ratio(ratios: ArrayLike) -> Effect:
    """log₁₀ of a ratio of times, one for each run. Too few for a rank test: Student's t."""
    logs = np.log10(np.asarray(ratios, float))
    if len(logs) < 2 or not logs.std() > 0:
        return Effect(logs.mean(), np.nan, np.nan, 1.0, len(logs))
    test = stats.ttest_1samp(logs, 0)
    low, high = test.confidence_interval()
    return Effect(logs.mean(), low, high, test.pvalue, len(logs))


def holm(p: ArrayLike) -> np.ndarray:
    """Holm's adjustment: the chance of any false finding among these tests stays below α.

    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    p = np.asarray(p, float)
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def judged(effects: pd.DataFrame, families: pd.Series | None = None) -> pd.DataFrame:
    """The one rule for verdicts. Adds `p_holm` and `verdict` to rows with an `Effect`'s columns.

    The tests of one family, by default all, are adjusted together. A row is "better" or "worse"
    only when its adjusted test and its interval agree, and otherwise "undecided".
    """
    families = pd.Series(0, effects.index) if families is None else families
    p_holm = effects.p.astype(float).groupby(families).transform(holm)
    significant = p_holm < ALPHA
    verdict = pd.Series("undecided", effects.index)
    verdict[significant & (effects.low > 0)] = "better"
    verdict[significant & (effects.high < 0)] = "worse"
    return effects.assign(p_holm=p_holm, verdict=verdict)


def can_differ(runs: int) -> bool:
    """Whether Mann–Whitney U can reach α with so many runs on each side.

    >>> can_differ(3), can_differ(4)
    (False, True)
    """
    return 2 / math.comb(2 * runs, runs) < ALPHA


def differs(runs: np.ndarray, best: np.ndarray) -> bool:
    """The tables' star: Mann–Whitney U at 0.05, over the runs."""
    if not can_differ(len(runs)):  # with ties, SciPy's approximation would fire all the same
        return False
    return bool(stats.mannwhitneyu(np.round(runs, 12), np.round(best, 12)).pvalue < ALPHA)
