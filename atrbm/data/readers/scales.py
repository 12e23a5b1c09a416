"""The rating scale, and what counts as liked on it."""

import numpy as np

from atrbm.data.readers.table import RawTable

Scale = tuple[float, float]

# The first of these that holds every rating is the scale. Liked is what 4 is of 5.
LIKED: dict[Scale, float] = {
    (0.0, 1.0): 0.8,
    (1.0, 5.0): 4.0,
    (0.5, 5.0): 4.0,
    (0.0, 5.0): 4.0,
    (1.0, 7.0): 6.0,
    (1.0, 10.0): 8.0,
    (0.0, 10.0): 8.0,
    (0.0, 20.0): 16.0,
    (0.0, 100.0): 80.0,
}


def scale_of(ratings: np.ndarray) -> Scale:
    """The usual scale that the ratings lie on, or else their own range."""
    low, high = float(ratings.min()), float(ratings.max())
    own = (low if low < high else min(low, 0.0), high if low < high else max(high, 0.0))
    return next((scale for scale in LIKED if scale[0] <= low and high <= scale[1]), own)


def liked_on(scale: Scale, ratings: np.ndarray) -> float:
    """The least liked rating: the top of a two-valued scale, or its top quarter if unusual."""
    if scale[1] == 1 and np.isin(ratings, scale).all():
        return 1.0
    return LIKED.get(scale, scale[0] + 0.75 * (scale[1] - scale[0]))


def refuse_strays(table: RawTable, ratings: np.ndarray) -> None:
    """One 45 typed for 4.5, or a -1 for "none", must not decide the scale of all the others."""
    count = np.count_nonzero(~np.isnan(ratings))
    few = max(1, count // 100) if count >= 20 else 0
    for top in (1, 5, 10, 100):
        outside = (ratings < 0) | (ratings > top)
        if outside.sum() <= few:
            problem = f"is off the scale of the others, which lie within 0 to {top}"
            table.refuse(outside, "rating", f"{problem}; correct it or empty the cell")
            return
