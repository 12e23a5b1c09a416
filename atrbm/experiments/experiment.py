"""One data set made ready for the protocols: who is evaluated, and how the work is cut up."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from atrbm import provenance
from atrbm.data import Dataset
from atrbm.data.dataset import LIKED_MEANS, MAX_TAGS, check_dataset
from atrbm.data.description import settle
from atrbm.errors import AtrbmError, unknown
from atrbm.experiments import cost, remarks
from atrbm.experiments.evaluation import METRICS, Evaluation
from atrbm.experiments.runner import Runner
from atrbm.keys import derive, lottery
from atrbm.method.rivals import IEDA
from atrbm.models.interface import Model, likes, own_settings
from atrbm.models.registry import candidates_of, labelled, registered_name
from atrbm.models.splits import Protocol, only_rated_items
from atrbm.parameters import Count, CountOrZero, checked
from atrbm.rbm.gpu_checks import check_backend
from atrbm.settings import FLOAT32_ABOVE, PROTOCOL, Settings, as_settings

FEWEST_RATINGS, ENOUGH_USERS = 10, 10
MANY_ITEMS = 30_000
FEWEST_LIKED, MOST_LIKED = 0.03, 0.97  # shares of the ratings; past them no table means anything
AFFORDABLE_SECONDS = 600  # of one core, for one table
TASK_SECONDS, MOST_CASES = 5, 1000
SLOW_ROWS = {  # of the paper, by protocol
    "ranking": ["ATRank", "RBMEDA", "RBM", "AtRBM"],
    "search": ["RBMIGA", "RBMEDA", "RBMIEDA", "AtRBMIEDA"],
    "history": ["AtRBM"],
}
type Rows = Mapping[str, Model]  # a table's labels and models


def parse_users(users: str) -> tuple[str, int | None]:
    """How users are chosen, and how many; None for all."""
    match = re.fullmatch(r"all|(heaviest|random):([1-9]\d*)", str(users))
    if not match:
        raise unknown("choice of users", users, ["all", "heaviest:N", "random:N"])
    return (match[1], int(match[2])) if match[1] else ("heaviest", None)


@dataclass(frozen=True)
class Experiment:
    """`Experiment(data).scores("ranking", ["RBM", "AtRBM"], "all")` needs no notebook.

    Parameters:
        source: a `Dataset`.
        requested: a `Settings`; by default the paper's.
        seed: 0. It decides the order of equal times, the users drawn at random, and every run.
        n_runs: 10.
        backend: "numpy" or "cupy".
        runner: a `Runner`; by default this process alone, with no store.
    """

    source: Dataset
    requested: Settings = field(default_factory=Settings)
    seed: int = 0
    n_runs: int = 10
    backend: str = "numpy"
    runner: Runner = field(default_factory=lambda: Runner(jobs=1))

    def __post_init__(self) -> None:
        check_dataset(self.source)
        check_backend(self.backend)
        vars(self).update(
            requested=as_settings(self.requested),
            seed=checked("seed", self.seed, CountOrZero),
            n_runs=checked("n_runs", self.n_runs, Count),
        )

    @cached_property
    def data(self) -> Dataset:
        """Without the ratings of items that have no tags. All items keep their row numbers."""
        return self._rankable_ratings()

    @cached_property
    def counts(self) -> pd.Series:
        """Ratings by user, most first; equal counts in a seeded shuffle."""
        counts = np.bincount(self.data.user_codes)
        some = np.flatnonzero(counts >= min(FEWEST_RATINGS, self.requested.min_ratings))
        users = self.data.users[some]
        order = np.lexsort([self._tickets(users, "ties"), -counts[some]])
        return pd.Series(counts[some], users).iloc[order]

    @cached_property
    def settings(self) -> Settings:
        """As requested, but with a threshold and lists that fit small data, and clicks' pool."""
        if self.counts.empty:
            which = "ratings of items with tags" if self.data.tag_names else "ratings"
            most = np.bincount(self.data.user_codes).max(initial=0)
            raise AtrbmError(
                f"{self.data.name} is too small to evaluate: each user needs at least "
                f"{FEWEST_RATINGS} {which}, and the most that one has is {most}"
            )
        settings, least = self.requested, int(self.counts.iloc[:ENOUGH_USERS].min())
        if least < settings.min_ratings:
            top_n = min(settings.top_n, least // 5)
            settings = settings.updated({"min_ratings": least, "top_n": top_n})
        if self.data.kind == "clicks":  # every held-out item is liked, so their order says nothing
            return settings.updated({"pool": "catalogue"})
        self._check_likes(settings)
        return settings

    def users(self, choice: str = "all") -> list[str]:
        """The ids of a `choice` of the eligible users: "all", "heaviest:N" or "random:N"."""
        how, n = parse_users(choice)
        eligible = self.counts.index[self.counts >= self.settings.min_ratings]
        if how == "random":
            eligible = eligible[self._tickets(eligible, "sample").argsort()]
        return list(eligible[:n])

    def affordable(self, kind: str, most: int | None = None) -> str:
        """As many users, up to `most`, as ten runs of a `kind` of protocol can do in minutes.

        The choice depends on the data, and not on the machine, the rows or the number of runs.
        """
        users = self.users()
        seconds = 10 * self._seconds(kind, self.data, users).mean()
        count = min(int(AFFORDABLE_SECONDS / seconds), most or len(users))
        if count >= len(users):
            return "all"
        digits = len(str(count)) - 2  # two digits say as much as the estimate knows
        return f"random:{max(ENOUGH_USERS if kind == 'ranking' else 1, round(count, -digits))}"

    def describe(self, choice: str) -> str:
        """A `choice` of users, in words."""
        (how, n), count = parse_users(choice), len(self.users(choice))
        if n is None or count < n:
            return f"all {count} eligible users" if count > 1 else "the one eligible user"
        who = f"{count} users" if count > 1 else "user"
        return f"{who} drawn at random" if how == "random" else f"the {who} with most ratings"

    def scores(self, kind: str, algorithms: Any, *choices: str) -> pd.DataFrame:
        """A row for each algorithm, user, run and generation, with the metrics of that list.

        Parameters:
            kind: the protocol: "ranking" is Table II's, and "search" Table III's.
            algorithms: a list of anything that `make_model` takes, or a dict of them by label.
            *choices: of users: "all", "heaviest:N" or "random:N". Each is a `panel` of the result.
        """
        tasks = self.tasks(kind, algorithms, *choices)
        return gather([scores for _, scores in self.run(tasks, kind)])

    def tasks(
        self, kind: str, algorithms: Any, *choices: str, keep_lists: bool = False
    ) -> list[tuple[str, Evaluation]]:
        """The work behind `scores`, for the same `kind`, `algorithms` and `choices`, by label.

        With `keep_lists`, each row of a result also has its list's `items`.
        """
        protocol = Protocol(kind, self.settings, self.seed)
        if not choices:
            raise AtrbmError('say which users to evaluate: "all", "heaviest:N" or "random:N"')
        panels = {str(choice): self.users(choice) for choice in choices}
        everyone = [user for users in panels.values() for user in users]

        # The visible tags, the catalogue and the subset are chosen from the training rows alone.
        data = self._rankable_ratings()  # anew, with any columns that the user has added since
        theirs, training = self._rows_of(data, everyone), protocol.training_rows(data, everyone)
        data = data.with_tags_of(np.unique(data.item_codes[theirs & training]))
        protocol = protocol.with_catalogue(data, training)

        tasks, shares = [], {}
        for label, model in labelled(algorithms, searching=kind == "search").items():
            self._check_protocol(label, model)
            if model.obstacle(data):
                continue
            backend = self.backend if _trains_rbms(model) else "numpy"
            need = (model.learns_from, model.seeded, bool(registered_name(model)), backend)
            if need not in shares:
                part = data
                if model.learns_from == "subset" and self._is_large:
                    part = data.select(self._neighbourhood(theirs, training))
                shares[need] = list(self._shares(model, protocol, part, panels, backend))
            for part, users, runs in shares[need]:
                task = Evaluation(part, protocol, model, users, runs, backend, keep_lists)
                tasks.append((label, task))
        return tasks

    def run(
        self, tasks: Sequence[tuple[str, Evaluation]], title: str
    ) -> list[tuple[Evaluation, pd.DataFrame]]:
        """Each of the labelled `tasks` with its scores. `title` heads the progress bar."""
        name, by_label = self.data.name, defaultdict(list)
        frames = self.runner.map([task for _, task in tasks], f"{name}, {title}")
        for (label, _), frame in zip(tasks, frames, strict=True):
            frame.insert(0, "algorithm", label)
            frame.insert(0, "dataset", name)
            by_label[label].append(frame)
        for label, own in by_label.items():
            said = [(name, label, remark) for remark in remarks.of_tasks(own)]
            for frame in own:
                frame.attrs["remarks"] = said
        return [(task, frame) for (_, task), frame in zip(tasks, frames, strict=True)]

    def varied(self, n_runs: int | None = None, **changes: Any) -> Self:
        """The same experiment with `changes` to its settings, or with at most `n_runs` runs."""
        runs = min(self.n_runs, n_runs or self.n_runs)
        return replace(self, requested=self.requested.updated(changes), n_runs=runs)

    def notes(self, rows: Rows | None = None, scores: pd.DataFrame | None = None) -> list[str]:
        """What a reader must know of a table with these `rows` (models by label) and `scores`."""
        source, data, settings = self.source, self.data, self.settings
        liked = {
            "high": f"{data.liked:g} or more",
            "above_middle": f"above {data.liked - data.star:g}",
            "user_mean": "the user's mean or more",
        }
        notes = [f"Liked means {liked[settings.liked]}."]
        if data.kind != "stars":
            notes = [f"The data are {data.kind}, so there is no RMSE."]
            notes.append(f"Liked means {LIKED_MEANS[data.kind]}.")
        if settings.pool == "catalogue":
            notes.append("The whole catalogue is ranked, and an unrated item is a miss.")
        if only_rated_items(data, settings):
            notes.append(
                "An item without a training rating is not ranked, and a like of it is a miss."
            )
        notes += data.caveats()
        if items := np.count_nonzero(~data.rankable):
            ratings = len(source.ratings) - len(data.ratings)
            notes.append(f"{items:,} items without tags ({ratings:,} ratings) are left out.")
        if len(data.tag_names) == MAX_TAGS:
            notes.append(f"Visible units: the {MAX_TAGS:,} tags most frequent in training.")
        if settings.dtype_for(len(data.tag_names)) == "float32":
            notes.append(f"RBMs of more than {FLOAT32_ABOVE} tags work in float32.")
        if settings.min_ratings != self.requested.min_ratings:
            notes.append(
                f"Fewer than {ENOUGH_USERS} users have {self.requested.min_ratings} ratings, so "
                f"the threshold is lowered to {settings.min_ratings} ratings, and the lists hold "
                f"{settings.top_n} items."
            )
        if len(self.users()) < ENOUGH_USERS:
            notes.append(
                f"A comparison needs {ENOUGH_USERS} users with {FEWEST_RATINGS} ratings each."
            )
        cut = [label for label, model in (rows or {}).items() if model.learns_from == "subset"]
        if cut and self._is_large:
            notes.append(
                f"{', '.join(cut)}: trained on a subset, the evaluated users and "
                f"{settings.subset_ratings:,} ratings of those who share most items with them."
            )
        if scores is not None:
            notes += remarks.sentences(scores, data.name)
        if changes := provenance.changes():
            notes.append(f"Every row ran on a changed atrbm: {', '.join(changes)}.")
        return notes

    def not_run(self, rows: Rows) -> list[str]:
        """For each reason why some of the `rows`, models by label, cannot run: which, and why."""
        labels = defaultdict(list)
        for label, model in rows.items():
            if reason := model.obstacle(self.data):
                labels[reason].append(label)
        return [f"{', '.join(names)}: not run, because {why}." for why, names in labels.items()]

    def _check_protocol(self, label: str, model: Model) -> None:
        """Refuse a model whose own settings ask for another protocol than the table has."""
        for one in (model, *candidates_of(model)):
            for name, value in own_settings(one).items():
                ours = getattr(self.requested, name), getattr(self.settings, name)
                if name in PROTOCOL and value not in ours:
                    raise AtrbmError(
                        f"{label} has {name}={value!r}, which must be the same for all models; put "
                        "it in the experiment's settings, as in compare(..., settings=...)"
                    )

    def _check_likes(self, settings: Settings) -> None:
        """Refuse data in which the eligible users like almost nothing, or everything."""
        data = self.data
        eligible = self.counts.index[self.counts >= settings.min_ratings]
        ratings = data.stars[self._rows_of(data, eligible)]
        share = likes(ratings, data, settings).mean()
        if share < FEWEST_LIKED or (share > MOST_LIKED and settings.pool == "held_out"):
            cure = f"if each row is a like, {settle(kind='clicks')}"
            if data.kind == "stars" and np.ptp(ratings) > 0:
                values = np.unique(ratings)[1:]
                threshold = values[abs(np.median(ratings) - values).argmin()]
                cure = f'{settle(liked=float(threshold))}, or kind = "counts" or "clicks"'
            raise AtrbmError(
                f"{data.name}: {share:.1%} of the eligible users' ratings count as liked, so no "
                f"table could tell models apart; {cure}"
            )

    def _shares(
        self, model: Model, protocol: Protocol, data: Dataset, panels: dict, backend: str
    ) -> Iterator[tuple[Dataset, dict, list[int]]]:
        """The data, the panels and the runs of each of a model's tasks."""
        runs = list(range(self.n_runs))
        if model.learns_from != "nothing":
            for group in [[run] for run in runs] if model.seeded else [runs]:
                yield data, panels, group
            return
        data = self._only(data, [user for users in panels.values() for user in users], model)
        for panel, users in panels.items():
            if backend == "cupy":  # a GPU is fed all users and runs at once
                yield data, {panel: users}, runs
                continue
            # Users who share nothing are spread over tasks of a few seconds each.
            case = self._seconds(protocol.kind, data, users).mean()
            size = int(np.clip(TASK_SECONDS / case, 1, MOST_CASES))
            count = math.ceil(len(users) / max(1, size // len(runs)))
            for first in range(count):
                group = users[first::count]  # heavy and light users mixed
                part = self._only(data, group, model)
                for start in range(0, len(runs), size):
                    yield part, {panel: group}, runs[start : start + size]

    def _seconds(self, kind: str, data: Dataset, users: Sequence[str]) -> np.ndarray:
        """For each user, an estimate of one run of the slow rows, at Table I's settings."""
        protocol = Protocol(kind, Settings(pool=self.settings.pool))
        rows = labelled(SLOW_ROWS[kind], searching=kind == "search").values()
        return cost.of_cases(rows, protocol, data, self.counts[users].to_numpy())

    def _neighbourhood(self, theirs: np.ndarray, training: np.ndarray) -> np.ndarray:
        """The ratings `theirs`, and more from the users who share most `training` items with them.

        Ratings of those items and of the most rated ones come first. A network's time grows with
        the number of items, and rare ones would teach it little.
        """
        users, items = self.data.user_codes, self.data.item_codes
        on_their_items = np.isin(items, items[theirs & training])
        most_rated = np.argsort(-np.bincount(items[training]), kind="stable")[:MANY_ITEMS]
        is_wanted = on_their_items | np.isin(items, most_rated)
        shared = np.bincount(users, on_their_items)[users]
        order = np.lexsort([-shared, ~is_wanted, theirs])
        rows = theirs.copy()
        rows[order[: self.settings.subset_ratings]] = True
        return rows

    def _only(self, data: Dataset, users: Sequence[str], model: Model) -> Dataset:
        """These users' ratings, for a model that shares nothing between users.

        Such a model of ours looks at no other items and holds no array of them. Leaving those out
        changes none of its lists, and spares each task a large catalogue.
        """
        rows = self._rows_of(data, users)
        if self.settings.pool == "catalogue" or not registered_name(model):
            return data.select(rows)
        return data.select(rows, np.bincount(data.item_codes[rows], minlength=len(data.items)) > 0)

    def _rankable_ratings(self) -> Dataset:
        check_dataset(self.source)
        source = self.source
        if source.rankable.all():
            return source
        return source.select(source.rankable[source.item_codes])

    @property
    def _is_large(self) -> bool:
        ratings, limit = len(self.data.ratings), self.settings.subset_ratings
        return ratings > 4 * limit or (ratings > limit and self.data.rankable.sum() > MANY_ITEMS)

    @staticmethod
    def _rows_of(data: Dataset, users: Sequence[str] | pd.Index) -> np.ndarray:
        return data.users.isin(users)[data.user_codes]

    def _tickets(self, users: pd.Index, purpose: str) -> np.ndarray:
        return lottery(derive(self.seed, purpose), pd.util.hash_array(users.to_numpy(object)))


def _trains_rbms(model: Model) -> bool:
    """Whether the backend may mean anything to the model. To a baseline it does not."""
    return not all(
        isinstance(one, IEDA) or type(one).__module__.startswith("atrbm.baselines.")
        for one in candidates_of(model)
    )


def gather(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Scores as one frame, in an order that does not depend on how the work was cut up."""
    if frames:
        scores = pd.concat(frames, ignore_index=True)
        said = [remark for frame in frames for remark in frame.attrs.get("remarks", ())]
        scores.attrs = {"remarks": list(dict.fromkeys(said))}
        blocks = scores.groupby(["dataset", "algorithm", "panel"], sort=False).ngroup()
        users = pd.factorize(scores.user, sort=True)[0]
        order = np.lexsort([scores.generation, scores.run, users, blocks])
        return scores.iloc[order].reset_index(drop=True)
    numbers = ["run", "generation", *METRICS, "seconds", "fit_seconds", "compile_seconds"]
    columns = dict.fromkeys(["dataset", "algorithm", "panel", "user"], "str")
    columns |= dict.fromkeys(numbers, "float") | {"sampled": "boolean"}
    return pd.DataFrame(columns=list(columns)).astype(columns)
