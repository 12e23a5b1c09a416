"""Counts as ratings. How much is a lot differs by user, so a count stands for its rank."""

import numpy as np
import pandas as pd

LIKED = 0.5  # a user's more played half


def shares(counts: np.ndarray, users: np.ndarray | None = None) -> np.ndarray:
    """For each count, the share of the same user's counts below it; equal ones count half.

    >>> shares(np.array([700, 1, 30, 1])).tolist()
    [0.875, 0.25, 0.625, 0.25]
    """
    by_user = pd.Series(counts).groupby(np.zeros(len(counts)) if users is None else users)
    return ((by_user.rank() - 0.5) / by_user.transform("size")).to_numpy()
