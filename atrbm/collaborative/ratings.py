"""A table of ratings as the sparse cases and units that the kernels work on."""

import warnings
from collections.abc import Iterator
from types import ModuleType

import numpy as np
import pandas as pd
from scipy import sparse

from atrbm.collaborative.biases import BLOCK, fit_biases, level_chances
from atrbm.collaborative.kernels import Batch, Cells, coo, data_biases
from atrbm.collaborative.options import Options
from atrbm.data.ids import as_ids
from atrbm.errors import AtrbmError
from atrbm.rbm import backend as backends
from atrbm.rbm.backend import Array
from atrbm.rbm.kernels import softmax

IDS = ["user_id", "item_id"]
MAX_LEVELS = 20
RATED_LENGTH = 4.0  # of a scaled r
MOST_SHRINKAGE = 9.0  # of a bias, in ratings


class Ratings:
    """The training ratings, coded. The last case and the last unit stand for any unknown id."""

    def __init__(
        self, frame: pd.DataFrame, also_rated: pd.DataFrame | None, options: Options, backend: str
    ):
        self.backend = backend
        self.columns = IDS if options.per == "user" else IDS[::-1]
        stars = checked_stars(frame, "the ratings")
        pairs = frame if also_rated is None else pd.concat([frame[IDS], also_rated[IDS]])
        (case, self.cases), (unit, self.units) = (_factorize(pairs[c]) for c in self.columns)
        self.shape = len(self.cases) + 1, len(self.units) + 1
        self.rated = None
        if options.conditional != "off":
            self.rated = _rated_matrix(case, unit, self.shape, options.conditional == "scaled")

        # From here on the ratings are in order of unit and case, whatever the frame's order.
        rows = np.arange(len(stars), dtype=np.int32)
        order = sparse.csc_array((rows, (case[rows], unit[rows])), shape=self.shape).data
        if len(order) < len(stars):
            raise AtrbmError("a user rated an item twice; keep one rating for each pair")
        self.case, self.unit, stars = case[order], unit[order], stars[order]
        self.level, self.stars = _levels(stars)
        self.values = ((self.stars - stars.mean()) / (stars.std() or 1)).astype(np.float32)
        self._start_biases(options.own_biases)

    @property
    def xp(self) -> ModuleType:
        return backends.get(self.backend)

    def _start_biases(self, own: bool) -> None:
        self.overall = np.log(np.bincount(self.level))[:, None].astype(np.float32)
        sides = slice(0 if own else 1, None)
        owners, sizes = [self.case, self.unit][sides], list(self.shape)[sides]
        # The more ratings there are to a user or item, the more the hidden units can take over.
        density = 2 * len(self.level) / sum(self.shape)
        self.shrinkage = min(3 * density ** (1 / 3), MOST_SHRINKAGE) if own else 3.0
        tables = fit_biases(self.level, self.values, self.overall, owners, sizes, self.shrinkage)
        blocks = level_chances(self.overall, tables, owners)
        self.centre = np.concatenate([self.values @ chances for _, chances in blocks])
        case_bias = tables[0] if own else np.zeros((len(self.values), self.shape[0]), np.float32)
        self.case_bias = self.xp.asarray(case_bias)
        self.unit_bias = self.xp.asarray(self.overall + tables[-1])

    def codes(self, pairs: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The case and the unit of each pair."""
        codes = []
        for known, column in zip((self.cases, self.units), self.columns, strict=True):
            rows, distinct = pd.factorize(pairs[column], use_na_sentinel=False)
            places = known.get_indexer(as_ids(pd.Series(distinct)))
            codes.append(np.where(places < 0, len(known), places)[rows])
        return codes[0], codes[1]

    def check_known(self, pairs: pd.DataFrame, case: np.ndarray, unit: np.ndarray) -> None:
        """Say so if ids are not those of the training ratings: the answers would be constant."""
        strange = []
        for codes, known, column in zip(
            (case, unit), (self.cases, self.units), self.columns, strict=True
        ):
            if len(codes) and (codes == len(known)).all():
                example = f"{pairs[column].iloc[:1].item()!r:.40} is not like {known[0]!r:.40}"
                strange.append((column, f"no {column} is known ({example})"))
        message = (
            " and ".join(text for _, text in strange) + "; use the ids of the training ratings"
        )
        if len(strange) == 2 and len(pairs[IDS].drop_duplicates()) > 1:
            raise AtrbmError(message)
        if len(strange) == 2 or any(pairs[column].nunique() > 1 for column, _ in strange):
            warnings.warn(message, stacklevel=4)

    def cells(self, case: np.ndarray, unit: np.ndarray) -> tuple[Array, Cells]:
        """The distinct cases of any pairs, and the pairs as cells of those cases."""
        put = self.xp.asarray
        cases, row = map(put, np.unique(case, return_inverse=True))
        cells = Cells(row, put(unit), None, self.case_bias.take(cases, axis=1), self.unit_bias)
        return cases, cells._replace(centre=put(self.values) @ softmax(data_biases(cells), axis=0))

    def batches(
        self,
        cases: np.ndarray,
        count: int,
        dropout: float = 0,
        rng: np.random.Generator | None = None,
    ) -> Iterator[Batch]:
        """`cases` cut into `count` batches, less a random share `dropout` of V and of r."""
        put, groups = self.xp.asarray, np.array_split(cases, min(count, len(cases)))
        row = np.zeros(self.shape[0], np.int32)
        group = np.zeros(self.shape[0], np.min_scalar_type(len(groups)))
        for number, members in enumerate(groups, 1):
            row[members], group[members] = np.arange(len(members)), number
        visible_group = _thinned(group[self.case], dropout, rng)
        if (r := self.rated) is not None:
            rated_group = _thinned(group[r.row], dropout, rng)

        for number, members in enumerate(groups, 1):
            rated = None
            if r is not None:
                at = np.flatnonzero(rated_group == number)
                size, shape = put(r.data[at] / (1 - dropout)), (len(members), self.shape[1])
                rated = coo(size, put(row[r.row[at]]), put(r.col[at]), shape)
            at = np.flatnonzero(visible_group == number)
            case, unit, centre = put(row[self.case[at]]), put(self.unit[at]), put(self.centre[at])
            case_bias = self.case_bias.take(put(members), axis=1)
            cells = Cells(case, unit, centre, case_bias, self.unit_bias)
            yield Batch(cells, put(self.level[at]), rated)


def check_pairs(frame: pd.DataFrame, what: str, columns: list[str] = IDS) -> None:
    """Refuse anything but a frame with these columns."""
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
    codes, distinct = pd.factorize(ids, use_na_sentinel=False)
    position, names = pd.factorize(as_ids(pd.Series(distinct)), sort=True)
    if names[0] == "":
        raise AtrbmError(f"a rating has no {ids.name}; drop such rows")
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
) -> sparse.coo_array:
    """r, in order of unit: 1 for each that a case rated, or RATED_LENGTH ÷ √(1 + how many)."""
    rated = sparse.csc_array((np.ones(len(case), bool), (case, unit)), shape=shape).tocoo()
    size = RATED_LENGTH / np.sqrt(np.bincount(rated.row) + 1) if scaled else np.ones(shape[0])
    rated.data = size.astype(np.float32)[rated.row]
    return rated


def _thinned(group: np.ndarray, share: float, rng: np.random.Generator | None) -> np.ndarray:
    """Each entry's batch number, with a random share of them set to 0: in no batch."""
    if share and rng is not None:
        for start in range(0, len(group), BLOCK):
            part = group[start : start + BLOCK]
            part *= rng.random(len(part), np.float32) >= share
    return group
