"""Rating prediction on random 80/20 splits: the collaborative RBMs, Surprise and their blend."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import optimize

from atrbm.collaborative.model import CollaborativeRBM
from atrbm.collaborative.options import VARIANTS
from atrbm.data import Dataset
from atrbm.data.dataset import check_dataset
from atrbm.errors import AtrbmError
from atrbm.experiments import statistics
from atrbm.experiments.metrics import rmse
from atrbm.experiments.runner import Runner
from atrbm.experiments.study import Study
from atrbm.keys import derive
from atrbm.models.registry import missing_library
from atrbm.studies.ratings.fits import EARLY, EXACT, TOLD, Fit, RBMRow, SurpriseRow, split

type Lineup = Sequence[RBMRow | SurpriseRow]
BIASES, SVD, TUNED, SVDPP = "Biases", "SVD", "SVD, 40 factors, tuned", "SVD++"
PLAIN, GAUSSIAN = "RBM", "Gaussian RBM"
CONDITIONAL, FACTORED = "Conditional RBM", "Conditional factored RBM"
DEFAULT, BLEND, SLIDES_BLEND = "CollaborativeRBM", "Blend", "Blend of the slides' models"
SPLITS = 5
MIN_RATINGS, MAX_ITEMS = 100, 10_000  # the conditional RBM has 500 weights an item and level

# Three of 104 settings, the best on validation data; each split chooses again among them.
TUNED_SVD = tuple(
    {"n_factors": 40, "n_epochs": epochs, "init_std_dev": spread, "lr_all": 0.007, "reg_all": decay}
    | {"lr_bu": bias_rate, "lr_bi": bias_rate, "reg_bu": 0.02, "reg_bi": 0.02}
    for epochs, spread, decay, bias_rate in (
        (100, 0.005, 0.09, 0.0005),
        (80, 0.01, 0.08, 0.001),
        (80, 0.003, 0.08, 0.002),
    )
)
BASELINES = (
    SurpriseRow(BIASES, "BaselineOnly"),
    SurpriseRow(SVD, "SVD"),
    SurpriseRow(TUNED, "SVD", TUNED_SVD),
    SurpriseRow(SVDPP, "SVDpp", ({"cache_ratings": True},)),  # its faster mode
)
SLIDES = tuple(
    RBMRow(name, CollaborativeRBM(variant, patience=VARIANTS[variant].epochs), True, extras)
    for name, variant, extras in (
        (PLAIN, "plain", (EXACT,)),
        (GAUSSIAN, "gaussian", ()),
        (CONDITIONAL, "conditional", (TOLD, EARLY)),
        (FACTORED, "factored", (EARLY,)),
    )
)
ABLATIONS = (
    RBMRow("with one RBM a user", CollaborativeRBM(per="user")),
    RBMRow("with a weight a level", CollaborativeRBM(shared_levels=False)),
    RBMRow("without its own biases", CollaborativeRBM(own_biases=False)),
    RBMRow("without conditioning", CollaborativeRBM(conditional="off")),
    RBMRow(
        "with a sampled reconstruction", CollaborativeRBM(reconstruction="sampled", rating_decay=0)
    ),
    RBMRow("without a decay for each rating", CollaborativeRBM(rating_decay=0)),
    RBMRow("without averaging", CollaborativeRBM(averaging=0)),
    RBMRow("with early stopping", CollaborativeRBM(patience=5), watched=True),
    RBMRow(
        "with Gaussian hidden units",
        CollaborativeRBM(
            hidden_units="gaussian", learning_rate=0.008, weight_decay=20.0, rating_decay=0.6
        ),
    ),
)
CORE: Lineup = (*BASELINES, RBMRow(DEFAULT, CollaborativeRBM(), watched=True))
EVERYTHING: Lineup = (
    *BASELINES,
    *SLIDES,
    RBMRow(DEFAULT, CollaborativeRBM(), watched=True, extras=(EXACT, TOLD)),
    *ABLATIONS,
)
BLENDS = {
    SLIDES_BLEND: (TUNED, PLAIN, GAUSSIAN, CONDITIONAL, FACTORED),
    BLEND: (TUNED, PLAIN, GAUSSIAN, CONDITIONAL, FACTORED, DEFAULT),
}
# A conclusion, the model that it says is better, and the rival; None: the best part of the blend.
CLAIMS = (
    ("Gaussian hidden units are worse", PLAIN, GAUSSIAN),
    ("Gaussian hidden units are worse", DEFAULT, "with Gaussian hidden units"),
    ("Conditioning helps", CONDITIONAL, PLAIN),
    ("Conditioning helps", CONDITIONAL + TOLD, PLAIN),
    ("Conditioning helps", DEFAULT, "without conditioning"),
    ("Factoring converges sooner", FACTORED + EARLY, CONDITIONAL + EARLY),
    ("Exact prediction is better", PLAIN + EXACT, PLAIN),
    ("Exact prediction is better", DEFAULT + EXACT, DEFAULT),
    ("Exact prediction is slower", PLAIN, PLAIN + EXACT),
    ("Exact prediction is slower", DEFAULT, DEFAULT + EXACT),
    ("The blend beats both parts", SLIDES_BLEND, None),
    ("The blend beats both parts", BLEND, None),
)
# A model, a measure, the rival, and the ratio that the model should stay below.
GOALS = (
    (DEFAULT, "RMSE", SVD, 1.02),
    (DEFAULT, "RMSE", SVDPP, 1.0),
    (BLEND, "RMSE", TUNED, 0.99),
    (DEFAULT, "seconds", SVDPP, 0.1),
)


@dataclass(frozen=True, eq=False)
class Splits:
    """Some rows on `n_runs` splits of one data set. Nothing is fitted until it is asked for."""

    data: Dataset
    rows: Lineup = EVERYTHING
    seed: int = 0
    n_runs: int = SPLITS
    backend: str = "numpy"
    runner: Runner = field(default_factory=lambda: Runner(jobs=1))

    def __post_init__(self) -> None:
        check_dataset(self.data)
        if self.data.kind != "stars":
            raise AtrbmError(f"{self.data.name} has {self.data.kind}, and no ratings to predict")
        if len(self.data.ratings) < MIN_RATINGS:
            raise AtrbmError(f"{self.data.name} needs at least {MIN_RATINGS} ratings to be split")

    @classmethod
    def of(cls, study: Study) -> list[Self]:
        """Every row on the study's first data set; on the others, the default RBM and Surprise."""
        shared = study.seed, study.runs_asked or SPLITS, study.backend, study.runner
        limit = study.settings.subset_ratings
        return [
            cls(subset(data, limit, study.seed), CORE if i else EVERYTHING, *shared)
            for i, data in enumerate(study.datasets)
        ]

    @cached_property
    def obstacle(self) -> str | None:
        """Why Surprise's rows, and the blends that hold one, are not run; None if they are."""
        return missing_library(["surprise"])

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of these results must know."""
        if self.obstacle:
            return [
                *self.data.caveats(),
                f"Surprise and the blends: not run, because {self.obstacle}.",
            ]
        return self.data.caveats()

    @cached_property
    def results(self) -> list[dict[tuple[str, str], np.ndarray]]:
        """For each split, the values of each (model, part) that `Fit` names, and the blends."""
        rows = [row for row in self.rows if isinstance(row, RBMRow) or not self.obstacle]
        jobs = [(row, run) for row in rows for run in range(self.n_runs)]
        tasks = [Fit(self.data, row, self.seed + run, self.backend) for row, run in jobs]
        frames = self.runner.map(tasks, f"ratings of {self.data.name}")
        results: list[dict] = [{} for _ in range(self.n_runs)]
        for (_, run), frame in zip(jobs, frames, strict=True):
            for key, values in frame.groupby(["model", "part"], sort=False).value:
                results[run][key] = values.to_numpy()
        for run, found in enumerate([] if self.obstacle else results):
            self._add_blends(found, split(self.data, self.seed + run).validation.rating.to_numpy())
        return results

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Test RMSE, CPU seconds and epochs, for each model and split."""
        rows = []
        for run, found in enumerate(self.results):
            stars = self._tests[run].rating.to_numpy()
            for model in (model for model, part in found if part == "test"):
                row = {"model": model, "run": run, "RMSE": rmse(found[model, "test"], stars)}
                parts = ("fit", "predict", "epochs")
                rows.append(row | {part: found.get((model, part), [np.nan])[0] for part in parts})
        return self._frame(rows).eval("seconds = fit + predict")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Means over the splits. A model that diverged on any has no RMSE."""
        models = self.runs.drop(columns="run").groupby(["dataset", "model"], sort=False)
        scores = models.mean(skipna=False)
        scores.insert(1, "sd", models.RMSE.std(skipna=False))
        return scores.reset_index()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Validation RMSE after each epoch, for the slides' models and the default."""
        return self._frame(
            {"model": model, "run": run, "epoch": epoch, "RMSE": value}
            for run, found in enumerate(self.results)
            for model in BLENDS[BLEND]
            for epoch, value in enumerate(found.get((model, "curve"), ()), 1)
        )

    @cached_property
    def weights(self) -> pd.DataFrame:
        """Each part's weight in each blend, on each split."""
        rows = [
            (self.data.name, blend, model, run, found[model, blend][0])
            for run, found in enumerate(self.results)
            for blend, models in BLENDS.items()
            for model in models
            if (model, blend) in found
        ]
        return pd.DataFrame(rows, columns=["dataset", "blend", "model", "run", "weight"])

    @cached_property
    def goals(self) -> pd.DataFrame:
        """The default RBM and the blend as ratios to Surprise's models."""
        scores = self.scores.set_index("model")
        rows = []
        for model, measure, rival, goal in [] if self.obstacle else GOALS:
            ratio = scores.at[model, measure] / max(scores.at[rival, measure], 1e-9)
            rows.append((self.data.name, model, measure, rival, goal, ratio, ratio < goal))
        columns = ["dataset", "model", "measure", "rival", "goal", "ratio", "met"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The slides' conclusions that these rows can test. A positive effect favours one."""
        scores, rows = self.scores.set_index("model").RMSE, []
        for claim, model, rival in CLAIMS:
            rival = rival or scores.reindex(BLENDS[model]).idxmin()
            if model in scores and rival in scores:
                timed = claim.endswith("slower")
                effect = self.slowdown(model, rival) if timed else self.gain(model, rival)
                names = {"claim": claim, "model": model, "rival": rival}
                rows.append(names | {"measure": "time" if timed else "RMSE"} | effect._asdict())
        frame = statistics.judged(self._frame(rows).rename(columns={"users": "pairs"}))
        return frame.assign(verdict=frame.verdict.replace(statistics.CLAIM_WORDS))

    @cached_property
    def ablations(self) -> pd.DataFrame:
        """How much each single change to the default raises its test RMSE."""
        ablated = [row.name for row in ABLATIONS]
        changes = [row.name for row in self.rows if row.name in ablated] + [DEFAULT + TOLD]
        return self._frame({"change": c} | self.gain(DEFAULT, c)._asdict() for c in changes)

    def gain(self, model: str, rival: str) -> statistics.Effect:
        """The rival's test RMSE less the model's, with the user as the unit of the interval."""
        squares = [
            np.concatenate([(found[name, "test"] - test.rating) ** 2 for found, test in self._runs])
            for name in (model, rival)
        ]
        users = pd.factorize(pd.concat(self._tests).user_id)[0]
        return statistics.paired(rmse_shares(squares[0], squares[1], users), self.seed)

    def slowdown(self, model: str, rival: str) -> statistics.Effect:
        """log10 of the rival's time to predict over the model's, by a t-test over the splits."""
        times = self.runs.pivot(index="run", columns="model", values="predict").clip(1e-4)
        return statistics.log_ratio(times[rival] / times[model])

    @cached_property
    def _tests(self) -> list[pd.DataFrame]:
        return [split(self.data, self.seed + run).test for run in range(self.n_runs)]

    @property
    def _runs(self) -> zip:
        return zip(self.results, self._tests, strict=True)

    def _add_blends(self, found: dict, stars: np.ndarray) -> None:
        names = {row.name for row in self.rows}
        for blend, models in BLENDS.items():
            parts = [model for model in models if (model, "validation") in found]
            if blend == BLEND or names >= set(models):
                validation, test = (
                    np.column_stack([found[model, part] for model in parts])
                    for part in ("validation", "test")
                )
                weights, offset = blend_weights(validation, stars)
                found[blend, "test"] = np.clip(test @ weights + offset, *self.data.scale)
                found |= {(m, blend): [weight] for m, weight in zip(parts, weights, strict=True)}
                for clock in ("fit", "predict"):
                    found[blend, clock] = sum(found[model, clock] for model in parts)

    def _frame(self, rows: Iterable[dict]) -> pd.DataFrame:
        return pd.DataFrame({"dataset": self.data.name} | row for row in rows)


def blend_weights(predictions: np.ndarray, stars: np.ndarray) -> tuple[np.ndarray, float]:
    """Non-negative least-squares weights for ratings × models, and the intercept."""
    means = predictions.mean(axis=0)
    weights = optimize.nnls(predictions - means, stars - stars.mean())[0]
    return weights, float(stars.mean() - means @ weights)


def rmse_shares(squares: np.ndarray, rival_squares: np.ndarray, users: np.ndarray) -> np.ndarray:
    """A number for each user, whose mean is the rival's RMSE less the model's.

    It rests on √b − √a = (b − a) ÷ (√a + √b).

    >>> rmse_shares(np.array([1.0, 1.0]), np.array([1.0, 17.0]), np.array([0, 1])).tolist()
    [0.0, 4.0]
    """
    sums = np.bincount(users, rival_squares - squares)
    both_rmses = np.sqrt(squares.mean()) + np.sqrt(rival_squares.mean())
    ratings_a_user = len(users) / len(sums)
    return sums / ratings_a_user / (both_rmses or 1)


def subset(data: Dataset, limit: int, seed: int) -> Dataset:
    """At most MAX_ITEMS items, the most rated, and of their ratings at most `limit`, taken user by
    user in random order."""
    counts = data.item_counts
    kept = np.isin(data.item_codes, np.argsort(-counts, kind="stable")[:MAX_ITEMS])
    if kept.all() and len(kept) <= limit:
        return data
    turn = np.random.default_rng(derive(seed, "ratings subset")).permutation(len(data.users))
    rows = np.flatnonzero(kept)
    kept[rows[np.argsort(turn[data.user_codes[rows]], kind="stable")[limit:]]] = False
    note = (
        f"A subset of {data.name}: {kept.sum():,} of its {len(kept):,} ratings, by random users, "
        f"of at most the {MAX_ITEMS:,} most rated items."
    )
    items = np.isin(np.arange(len(counts)), data.item_codes[kept])
    return replace(data.select(kept, items), notes=(*data.notes, note))
