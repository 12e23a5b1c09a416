"""Scores of one list. `hits` says, from the top down, whether each shown item was liked."""

import numpy as np


def hit_ratio(hits: np.ndarray, liked: int) -> float:
    """The paper's HR: hits ÷ liked held-out items, which is recall. NaN if none is liked.

    >>> hit_ratio(np.array([1, 0, 1]), liked=8)
    0.25
    """
    return float(hits.sum() / liked) if liked else np.nan


def precision(hits: np.ndarray, n: int) -> float:
    """Hits ÷ n, the length that the list should have.

    >>> precision(np.array([1, 0, 1]), n=4)
    0.5
    """
    return float(hits.sum() / n)


def average_precision(hits: np.ndarray, denominator: int | None = None) -> float:
    """Σ precision at each hit ÷ `denominator`, by default the number of hits; 0 with no hit.

    >>> average_precision(np.array([1, 0, 0, 1]))  # (1/1 + 2/4) ÷ 2
    0.75
    """
    ranks = np.flatnonzero(hits) + 1
    total = (np.arange(1, len(ranks) + 1) / ranks).sum()
    return float(total / (denominator or len(ranks))) if len(ranks) else 0.0


def ndcg(hits: np.ndarray, liked: int, n: int) -> float:
    """Σ 1 ÷ log₂(rank + 1) over the hits ÷ the same for the best list. NaN if none is liked.

    >>> ndcg(np.array([0, 0, 1]), liked=1, n=3)  # 1 ÷ log₂ 4
    0.5
    """
    gains = 1 / np.log2(np.arange(2, n + 2))
    return float(gains[: len(hits)] @ hits / gains[:liked].sum()) if liked else np.nan


def auc(scores: np.ndarray, liked: np.ndarray) -> float:
    """Pairs of a liked and another candidate in the right order ÷ all such pairs; ties count ½.

    >>> auc(np.array([3, 2, 2, 1]), np.array([True, True, False, False]))  # 3.5 ÷ 4
    0.875
    """
    good, bad = scores[liked], np.sort(scores[~liked])
    wins = (bad.searchsorted(good, "left") + bad.searchsorted(good, "right")).sum() / 2
    return float(wins / (len(good) * len(bad))) if len(good) and len(bad) else np.nan


def rmse(stars: np.ndarray | None, ratings: np.ndarray) -> float:
    """√ mean (stars − rating)², over the items that have both.

    >>> rmse(np.array([3.0, np.nan, 4.0]), np.array([5.0, 1.0, 2.0]))
    2.0
    """
    errors = np.zeros(0) if stars is None else stars - ratings
    errors = errors[~np.isnan(errors)]
    return float(np.sqrt(errors @ errors / len(errors))) if len(errors) else np.nan
