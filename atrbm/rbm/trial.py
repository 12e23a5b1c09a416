"""The compiled kernel stands in for the definition of training only while the two agree."""

import operator
from functools import cache
from types import CodeType
from typing import Any

import numpy as np

from atrbm.rbm import counter, kernels, training
from atrbm.rbm.fast import products
from atrbm.rbm.fast.launch import train_fused
from atrbm.rbm.training import Step, Training

TAGS, MOST_HIDDEN, MOST_EPOCHS = 7, 6, 100  # of the tiny RBMs


def kernel_computes(step: Step, plan: Training) -> bool:
    """Whether the kernel gives what `training.fit` gives with this `step` and `plan`.

    It does not once any part of the definition has been patched or reloaded. An edit that was on
    disk before the import is found by training a few tiny RBMs both ways.
    """
    now, before = _definition(), _as_imported()
    if len(now) != len(before) or not all(map(operator.is_, now, before)):
        return False
    verdicts = _verdicts(step.__code__)
    if repr(plan) not in verdicts:
        verdicts[repr(plan)] = _agree(step, plan)
    return verdicts[repr(plan)]


@cache
def _verdicts(step: CodeType) -> dict[str, bool]:
    """For each plan that this step was tried with, whether the kernel agreed."""
    return {}


def _agree(step: Step, plan: Training) -> bool:
    tiny = plan.updated(
        {"hidden": min(plan.hidden, MOST_HIDDEN), "epochs": min(plan.epochs, MOST_EPOCHS)}
    )
    rng = np.random.default_rng(0)
    two_batches_and_a_short_one = 2 * min(plan.batch_size, 32) + 3
    Xs = [rng.choice([0, 0, 0.5, 1], (rows, TAGS)) for rows in (1, two_batches_and_a_short_one)]
    seeds = np.arange(len(Xs))
    with np.errstate(all="ignore"):
        expected = training.fit(Xs, seeds, tiny, step)
    found = train_fused(Xs, seeds, tiny, "float64", np, gpu=False)
    return all(
        np.allclose(ours.ravel(), theirs.ravel(), rtol=0, atol=1e-10)
        for ours, theirs in zip(found, expected, strict=True)
    )


def _definition() -> list[Any]:
    """The code and the constants that the kernel stands in for, as they are loaded now."""
    owners = [training, kernels, counter, products, Training, counter.Sampler]
    return [
        getattr(value, "__code__", value)
        for owner in owners
        for name, value in vars(owner).items()
        if name == "__init__" or not name.startswith("__")
    ]


_as_imported = cache(_definition)
_as_imported()
