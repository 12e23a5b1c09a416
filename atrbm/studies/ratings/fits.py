"""The tasks of notebook 08: one model on one random split of the ratings."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from atrbm.collaborative.model import CollaborativeRBM
from atrbm.data import Dataset
from atrbm.errors import Diverged
from atrbm.experiments.metrics import rmse
from atrbm.experiments.runner import Task
from atrbm.keys import derive
from atrbm.models.tuning import trial_table
from atrbm.parameters import given

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.1
EARLY_EPOCHS = 4
EXACT, TOLD, EARLY = ", exact", ", told the test pairs", f", after {EARLY_EPOCHS} epochs"
type Measurement = tuple[str, str, Any]  # a suffix to the row's name, what was measured, its values


@dataclass(frozen=True)
class RBMRow:
    """A collaborative RBM in the table."""

    name: str
    model: CollaborativeRBM
    watched: bool = False  # first fitted without the validation ratings, and scored on them
    extras: tuple[str, ...] = ()  # of EXACT, TOLD and EARLY: more rows from the same settings


@dataclass(frozen=True)
class SurpriseRow:
    """One of Surprise's algorithms in the table, with its own keyword arguments."""

    name: str
    algorithm: str
    candidates: tuple[Mapping[str, Any], ...] = ({},)  # of several, validation chooses one


class Split(NamedTuple):
    """`train` is `inner` and `validation` together."""

    train: pd.DataFrame
    test: pd.DataFrame
    inner: pd.DataFrame
    validation: pd.DataFrame


def split(data: Dataset, seed: int) -> Split:
    """A seeded random split of the ratings."""
    n = len(data.ratings)
    order = np.random.default_rng(derive(seed, "ratings split")).permutation(n)
    cuts = round(TEST_SHARE * n), round((TEST_SHARE + VALIDATION_SHARE) * n)
    test, validation, inner = np.split(order, cuts)
    parts = order[cuts[0] :], test, inner, validation
    return Split(*(data.ratings.iloc[np.sort(rows)] for rows in parts))


@dataclass(frozen=True)
class Fit(Task):
    """One row on one split."""

    data: Dataset
    row: RBMRow | SurpriseRow
    seed: int
    backend: str = "numpy"

    def on_gpu(self) -> bool:
        """Whether the task trains on a GPU."""
        return self.backend == "cupy" and isinstance(self.row, RBMRow)

    def seconds(self) -> float:
        """An estimate of the task's time, from the mean of all rows."""
        return 4e-5 * len(self.data.ratings)

    def run(self) -> pd.DataFrame:
        """Columns model, part and value. A fit that diverged has NaN for its test.

        The parts are "test" and "validation" (predictions), "curve", "epochs", and "fit" and
        "predict" (CPU seconds).
        """
        row, parts = self.row, split(self.data, self.seed)
        if isinstance(row, SurpriseRow):
            found = list(_surprise_records(parts, row, self.seed, self.data))
        else:
            try:
                found = list(_rbm_records(parts, row, self.seed, self.backend))
            except Diverged:
                nothing = np.full(len(parts.test), np.nan)
                found = [(suffix, "test", nothing) for suffix in ("", *row.extras)]
        frames = []
        for suffix, part, value in found:
            values = np.ravel(value).astype(float)
            frames.append(pd.DataFrame({"model": row.name + suffix, "part": part, "value": values}))
        return pd.concat(frames, ignore_index=True)


def _rbm_records(parts: Split, row: RBMRow, seed: int, backend: str) -> Iterator[Measurement]:
    def build(**changes: Any) -> CollaborativeRBM:
        return CollaborativeRBM(seed=seed, backend=backend, **(given(row.model) | changes))

    epochs, pairs = row.model.options.epochs, parts.test[["user_id", "item_id"]]
    if row.watched:
        model = build().fit(parts.inner, parts.validation)
        epochs = model.epoch
        yield "", "curve", model.curve
        yield "", "validation", model.predict(parts.validation)

    for suffix in ("", *row.extras):  # EXACT must come first among the extras: it reuses the fit
        if suffix != EXACT:
            model = build(epochs=EARLY_EPOCHS if suffix == EARLY else epochs, patience=0)
            _, fit = _timed(model.fit, parts.train, None, pairs if suffix == TOLD else None)
        stars, predict = _timed(model.predict, pairs, "exact" if suffix == EXACT else "mean-field")
        found = {"test": stars, "fit": fit, "predict": predict, "epochs": model.epoch}
        yield from ((suffix, part, value) for part, value in found.items())


def _surprise_records(
    parts: Split, row: SurpriseRow, seed: int, data: Dataset
) -> Iterator[Measurement]:
    import surprise

    # Surprise's rates suit five stars, and diverge on 100.
    reader = surprise.Reader(rating_scale=tuple(data.to_five_stars(np.array(data.scale))))

    def fitted(frame: pd.DataFrame, options: Mapping[str, Any]) -> Any:
        frame = frame[["user_id", "item_id"]].assign(rating=data.to_five_stars(frame.rating))
        seeded = {} if row.algorithm == "BaselineOnly" else {"random_state": seed}
        algorithm = getattr(surprise, row.algorithm)(**options, **seeded, verbose=False)
        return algorithm.fit(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())

    def predicted(model: Any, frame: pd.DataFrame) -> np.ndarray:
        pairs = zip(frame.user_id, frame.item_id, strict=True)
        return data.from_five_stars(np.array([model.predict(*pair).est for pair in pairs]))

    best = 0
    if len(row.candidates) > 1:
        tried = [predicted(fitted(parts.inner, c), parts.validation) for c in row.candidates]
        merits = [-rmse(stars, parts.validation.rating.to_numpy()) for stars in tried]
        best = int(trial_table(list(map(str, row.candidates)), merits).chosen.argmax())
        yield "", "validation", tried[best]
    model, fit = _timed(fitted, parts.train, row.candidates[best])
    stars, predict = _timed(predicted, model, parts.test)
    yield from (("", "test", stars), ("", "fit", fit), ("", "predict", predict))


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The result, and this thread's CPU seconds, which other work on the machine barely changes."""
    start = time.thread_time()
    return function(*arguments), time.thread_time() - start
