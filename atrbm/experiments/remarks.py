"""What a table must say about how its models really ran.

A remark is the second half of a sentence that begins with the model's label.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from atrbm.method.algorithm import AtRBM
from atrbm.models.interface import Model

# What a variant may override, and `rank` should then call.
EQUATIONS = (
    "dominant_group", "reconstruction", "project", "attention_weights", "attend", "train",
    "cd_gradient", "probabilities", "offspring", "needs_refit", "energy", "fitness", "fitness_of",
    "score",
)  # fmt: skip


def watch_overrides(model: Model) -> set[str]:
    """The equations that a variant overrides. Each leaves the set when it is next called."""
    kind: Any = type(model)
    homes = {name: getattr(getattr(kind, name, None), "__module__", "") for name in EQUATIONS}
    uncalled = {name for name, home in homes.items() if not home.startswith("atrbm.")}
    if not (isinstance(model, AtRBM) and uncalled):
        return set()

    def noting(name: str) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any, **options: Any) -> Any:
            uncalled.discard(name)
            return getattr(super(watched, self), name)(*arguments, **options)

        return method

    watched: Any = type(kind.__name__, (kind,), {name: noting(name) for name in uncalled})
    model.__class__ = watched
    return uncalled


def of_tasks(frames: Sequence[pd.DataFrame]) -> list[str]:
    """The remarks on one model, from the results of all its tasks."""
    counts = Counter(remark for frame in frames for remark in frame.attrs["remarks"])
    remarks = [
        remark if count == len(frames) else f"in {count} of {len(frames)} fits, {remark}"
        for remark, count in counts.items()
    ]
    if uncalled := set.intersection(*(set(frame.attrs["uncalled"]) for frame in frames)):
        names = " or ".join(sorted(uncalled))
        remarks.append(f"this run never called its {names}, so that override changed nothing")
    return remarks


def by_model(scores: pd.DataFrame, dataset: str) -> dict[str, list[str]]:
    """The remarks on each model in these `scores` of a `dataset`."""
    found = {}
    for label, own in scores[scores.dataset == dataset].groupby("algorithm", sort=False):
        kept = scores.attrs.get("remarks", ())
        found[label] = [remark for *whose, remark in kept if whose == [dataset, label]]
        if own.sampled.notna().any():
            found[label].append(_sampling(own.groupby("user").sampled.any()))
    return found


def sentences(scores: pd.DataFrame, dataset: str) -> list[str]:
    """Each remark once, after the models that it is about."""
    labels = defaultdict(list)
    for label, remarks in by_model(scores, dataset).items():
        for remark in remarks:
            labels[remark].append(label)
    return [f"{', '.join(names)}: {remark}." for remark, names in labels.items()]


def notes(scores: pd.DataFrame) -> list[str]:
    """A paragraph of `sentences` for each data set that has any."""
    said = {name: sentences(scores, name) for name in scores.dataset.unique()}
    return [f"{name}: {' '.join(own)}" for name, own in said.items() if own]


def _sampling(by_user: pd.Series) -> str:
    count, users = by_user.sum(), len(by_user)
    if count == users:
        return "sampled for the one user" if users == 1 else f"sampled for all {users} users"
    if users == 1:
        return "sampled nothing, because the one user's pool is no larger than the population"
    return (
        f"sampled for {count} of the {users} users, and scored the whole pool of those whose pool "
        "is no larger than the population"
    )
