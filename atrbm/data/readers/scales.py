"""What the numbers of a ratings file mean: their kind, their scale, and what counts as liked."""

import math

import numpy as np

from atrbm.data.description import Description, settle
from atrbm.data.readers.headers import names_counts
from atrbm.data.readers.table import RawTable
from atrbm.errors import AtrbmError

type Scale = tuple[float, float]

# The usual scales, each with its least liked rating. Liked is what 4 is of 5.
USUAL: dict[Scale, float] = {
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
ENOUGH = 20  # ratings, for their spread to say anything


def kind_of(table: RawTable, ratings: np.ndarray, said: Description) -> str:
    """Stars, counts or clicks. `ratings` is NaN where a row has none."""
    if said.kind or said.scale or said.liked is not None:
        return said.kind or "stars"
    known = ratings[~np.isnan(ratings)]
    if len(known) and (known == 1).all():
        return "clicks"
    if names_counts(table.headers.get("rating", "")):
        return "counts"
    values = np.unique(known)
    if len(known) >= ENOUGH and len(values) > 11 and values[0] >= 0:
        middle = np.median(known)
        if values[-2] > 10 and values[-2] - middle > 4 * (middle - values[0]):
            raise AtrbmError(
                f"{table.origin}: half of the ratings are at most {middle:g} and they reach "
                f"{values[-1]:g}, as counts of plays do; if they are counts, "
                f"{settle(kind='counts')}, and otherwise scale = [{values[0]:g}, {values[-1]:g}]"
            )
    return "stars"


def refuse_codes(table: RawTable, ratings: np.ndarray) -> None:
    """A 0 for "not rated", or a 45 typed for 4.5, must not pass for an opinion."""
    values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
    if counts.sum() < ENOUGH or len(values) < 3:
        return
    whole = f"scale = [{values[0]:g}, {values[-1]:g}]"
    suspects = {values[-1]: _odd_at_the_top(values), values[0]: _odd_at_the_bottom(values, counts)}
    for value, oddity in suspects.items():
        if oddity:
            cures = f"{settle(unrated=float(value))}; if it is a rating, {whole}"
            table.refuse(ratings == value, "rating", f"{oddity}; if it means not rated, {cures}")
    for top in (1, 5, 10, 100):
        outside = (ratings < 0) | (ratings > top)
        if outside.sum() <= max(1, int(counts.sum()) // 100):
            cure = f"correct it, or {settle(scale=(values[0], values[-1]))} if it is right"
            table.refuse(outside, "rating", f"is off the others' scale of 0 to {top}; {cure}")
            return


def _odd_at_the_top(values: np.ndarray) -> str | None:
    steps = np.diff(values)
    widest_of_the_rest = steps[:-1].max()
    is_far = steps[-1] >= (3 if len(values) > 4 else 10) * widest_of_the_rest
    is_far &= steps[-1] > (values[-2] - values[0]) / 2
    return f"is far above the others, which end at {values[-2]:g}" if is_far else None


def _odd_at_the_bottom(values: np.ndarray, counts: np.ndarray) -> str | None:
    lowest, rest = values[0], values[1:]
    if lowest > 0:
        return None
    if (lowest < 0 and rest[0] > 0) or rest[0] - lowest > rest[-1] - rest[0]:
        return f"is far below the others, which start at {rest[0]:g}"
    neighbours = counts[1:][rest <= rest[0] + np.ptp(rest) / 4].max()
    is_common = counts[0] > 2 * neighbours + 2 * math.sqrt(counts[0])  # beyond chance
    if lowest in (0, -1) and len(rest) > 2 and is_common:
        return f"is {counts[0] / counts.sum():.0%} of the ratings, far commoner than its neighbours"
    return None


def scale_of(ratings: np.ndarray) -> Scale:
    """The first usual scale that holds the ratings or, if many never reach its top, their range."""
    low, high = float(ratings.min()), float(ratings.max())
    for bottom, top in USUAL:
        if bottom <= low and high <= top:
            reaches_top = high >= top - 0.05 * (top - bottom)
            if reaches_top or len(ratings) < ENOUGH or low == high:
                return bottom, top
            break
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))


def liked_on(scale: Scale, ratings: np.ndarray) -> float:
    """The least liked rating: the usual one, or else the first in the scale's top quarter."""
    if scale[1] == 1 and np.isin(ratings, scale).all():
        return 1.0
    if scale in USUAL:
        return USUAL[scale]
    quarter = scale[0] + 0.75 * (scale[1] - scale[0])
    for step in (1.0, 0.5):
        if not (ratings % step).any():
            return min(math.ceil(quarter / step) * step, scale[1])
    return quarter
