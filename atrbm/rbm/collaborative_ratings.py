"""A table of ratings as the sparse cases and units that the kernels work on."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.errors import AtrbmError
from atrbm.rbm.backend import Array
from atrbm.rbm.collaborative_biases import fit_biases, level_chances
from atrbm.rbm.collaborative_kernels import Batch, Cells, csr
from atrbm.rbm.collaborative_options import Options
from atrbm.rbm.kernels import softmax

IDS = ["user_id", "item_id"]
MAX_LEVELS = 20
RATED_LENGTH = 3.0  # of a scaled r


class Ratings:
    """The training ratings, coded. The last case and the last unit stand for any unknown id."""

    def __init__(
        self, frame: pd.DataFrame, also_rated: pd.DataFrame | None, options: Options, xp: ModuleType
    ):
        self.xp = xp
        self.columns = IDS if options.per == "user" else IDS[::-1]
        stars = checked_stars(frame, "the ratings")
        pairs = frame if also_rated is None else pd.concat([frame[IDS], also_rated[IDS]])
        (case, self.cases), (unit, self.units) = (_factorize(pairs[c]) for c in self.columns)
        self.shape = len(self.cases) + 1, len(self.units) + 1
        self.rated = None
        if options.conditional != "off":
            self.rated = _rated_matrix(case, unit, self.shape, options.conditional == "scaled")

        # From here on the ratings are sorted by case and unit, whatever the frame's order.
        rows = np.arange(len(stars), dtype=np.int32)
        self.matrix = sparse.csr_array((rows, (case[rows], unit[rows])), shape=self.shape)
        if self.matrix.nnz < len(stars):
            raise AtrbmError("a user rated an item twice; keep one rating for each pair")
        stars, self.matrix.data = stars[self.matrix.data], rows
        self.case, self.unit = _row_of_each(self.matrix), self.matrix.indices
        self.level, self.stars = _levels(stars)
        self.spread = float(stars.std())
        self.values = ((self.stars - stars.mean()) / (self.spread or 1)).astype(np.float32)
        self._start_biases(options.own_biases)

    def _start_biases(self, own: bool) -> None:
        self.overall = np.log(np.bincount(self.level))[:, None].astype(np.float32)
        owners, sizes = [self.case, self.unit][not own :], self.shape[not own :]
        tables = fit_biases(self.level, self.values, self.overall, owners, sizes)
        blocks = level_chances(self.overall, tables, owners)
        self.centre = np.concatenate([self.values @ chances for _, chances in blocks])
        case_bias = tables[0] if own else np.zeros((len(self.values), self.shape[0]), np.float32)
        self.case_bias = self.xp.asarray(case_bias)
        self.unit_bias = self.xp.asarray(self.overall + tables[-1])

    def codes(self, pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The case and the unit of each pair."""
        case, unit = (
            known.get_indexer(pairs[column].astype(str)) % (len(known) + 1)
            for known, column in zip((self.cases, self.units), self.columns, strict=True)
        )
        return case, unit

    def cells(self, case: np.ndarray, unit: np.ndarray) -> Cells:
        """Any pairs, for hidden states that have a row for every case."""
        case, unit = self.xp.asarray(case), self.xp.asarray(unit)
        prior = self._prior(case, unit)
        return Cells(case, unit, prior, self.xp.asarray(self.values) @ softmax(prior, axis=0))

    def batches(
        self, groups: list[np.ndarray], dropout: float = 0, rng: np.random.Generator | None = None
    ) -> Iterator[Batch]:
        """A batch for each group of cases, less a random share `dropout` of V and of r."""
        put = self.xp.asarray
        for cases in groups:
            own, rated = _thinned(self.matrix[cases], dropout, rng), None
            if self.rated is not None:
                r = _thinned(self.rated[cases], dropout, rng)
                rated = csr(put(r.data / (1 - dropout)), put(r.indices), put(r.indptr), r.shape[1])
            row, unit = put(_row_of_each(own)), put(own.indices)
            cells = Cells(row, unit, self._prior(put(cases)[row], unit), put(self.centre[own.data]))
            yield Batch(cells, put(self.level[own.data]), put(own.indptr), rated)

    def _prior(self, case: Array, unit: Array) -> Array:
        return self.case_bias.take(case, axis=1) + self.unit_bias.take(unit, axis=1)


def check_pairs(frame: pd.DataFrame, what: str, columns: list[str] = IDS) -> None:
    if not isinstance(frame, pd.DataFrame) or not set(columns) <= set(frame.columns):
        raise AtrbmError(f"{what} must be a DataFrame with the columns {', '.join(columns)}")


def checked_stars(frame: pd.DataFrame, what: str) -> np.ndarray:
    """The ratings of a frame, once it is known to have some and all are numbers."""
    check_pairs(frame, what, [*IDS, "rating"])
    stars = pd.to_numeric(frame.rating, errors="coerce").to_numpy(float, na_value=np.nan)
    if not len(stars) or not np.isfinite(stars).all():
        raise AtrbmError(f"{what} must have at least one row, and a finite number in each rating")
    return stars


def _factorize(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each id's position among the distinct ids, which are sorted as text."""
    codes, found = pd.factorize(ids)
    if codes.min() < 0:
        raise AtrbmError(f"a rating has no {ids.name}; drop such rows")
    position, names = pd.factorize(found.astype(str), sort=True)
    return position.astype(np.int32)[codes], names


def _levels(stars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each rating's level, and the stars of each level. A finer scale is cut into equal steps."""
    steps = stars
    if len(pd.unique(stars)) > MAX_LEVELS:
        steps = np.round((stars - stars.min()) / np.ptp(stars) * (MAX_LEVELS - 1))
    level = pd.factorize(steps, sort=True)[0].astype(np.int32)
    return level, np.bincount(level, stars) / np.bincount(level)


def _rated_matrix(
    case: np.ndarray, unit: np.ndarray, shape: tuple[int, int], scaled: bool
) -> sparse.csr_array:
    """r: 1 for each unit that a case rated, or about RATED_LENGTH ÷ √(their number)."""
    rated = sparse.csr_array((np.ones(len(case), bool), (case, unit)), shape=shape)
    counts = np.diff(rated.indptr)
    size = RATED_LENGTH / np.sqrt(counts + 1) if scaled else np.ones(len(counts))
    rated.data = size.astype(np.float32).repeat(counts)
    return rated


def _row_of_each(matrix: sparse.csr_array) -> np.ndarray:
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def _thinned(
    matrix: sparse.csr_array, share: float, rng: np.random.Generator | None
) -> sparse.csr_array:
    if not share or rng is None:
        return matrix
    kept = np.flatnonzero(rng.random(matrix.nnz, np.float32) >= share)
    starts = kept.searchsorted(matrix.indptr).astype(matrix.indptr.dtype)
    return csr(matrix.data[kept], matrix.indices[kept], starts, matrix.shape[1])
