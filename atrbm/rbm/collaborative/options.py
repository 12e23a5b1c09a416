"""The choices that make one collaborative RBM differ from another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args, get_origin

from atrbm.errors import AtrbmError, unknown

MAY_BE_ZERO = {"rank", "weight_decay", "momentum", "dropout", "averaging", "patience"}
BELOW_ONE = {"momentum", "dropout", "averaging"}


@dataclass(frozen=True)
class Options:
    """The defaults suit small, sparse data. docs/collaborative.md says how they were chosen."""

    # Model
    per: Literal["item", "user"] = "item"  # one RBM for each; the other side is its visible layer
    hidden: int = 64
    hidden_units: Literal["binary", "gaussian"] = "binary"
    conditional: Literal["scaled", "plain", "off"] = "scaled"  # scaled: r has a fixed length
    rank: int = 0  # W = A B of this rank; 0: not factored
    shared_levels: bool = True  # one weight for all rating levels, times the centred rating
    own_biases: bool = True  # each RBM adds biases of its own to the shared visible ones

    # Training
    epochs: int = 40
    batches: int = 8  # minibatches an epoch
    learning_rate: float = 0.03
    momentum: float = 0.9
    weight_decay: float = 4.5  # times √(ratings a case), as the noise in a case's input grows so
    max_gibbs_steps: int = 3  # T runs 1, 3, 5, ... up to this
    rise_every: int = 25  # epochs at each T
    dropout: float = 0.2  # share of the ratings left out of each step
    averaging: float = 0.8  # share of the running mean of the weights that an epoch keeps
    patience: int = 0  # keep the best validation epoch, and stop this many later; 0: keep the last

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if get_origin(field.type) is Literal or field.type is bool:
                choices = get_args(field.type) or (True, False)
                if value not in choices:
                    raise unknown(f"value of {name}", value, choices)
            else:
                _check_number(name, value, whole=field.type is int)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some options changed. A misspelt name is an error."""
        names = [field.name for field in fields(self)]
        for name in changes:
            if name not in names:
                raise unknown("option", name, names)
        return replace(self, **changes)

    def gibbs_steps(self, epoch: int) -> int:
        """The T of CD-T in an epoch, counted from 0."""
        return min(1 + 2 * (epoch // self.rise_every), self.max_gibbs_steps)


def _check_number(name: str, value: Any, whole: bool) -> None:
    top = 1 if name in BELOW_ONE else math.inf
    number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (number and (0 < value < top or (value == 0 and name in MAY_BE_ZERO))):
        kind = "whole number" if whole else "number"
        bounds = ("at least 0" if name in MAY_BE_ZERO else "above 0") + " and below 1" * (top == 1)
        raise AtrbmError(f"{name} must be a {kind} {bounds}, not {value!r}")


# The slides' four models, at the slides' sizes. Only the step sizes and decays are tuned.
_PLAIN = Options(
    per="user",
    hidden=100,
    conditional="off",
    shared_levels=False,
    own_biases=False,
    epochs=20,
    learning_rate=0.015,
    weight_decay=0.5,
    max_gibbs_steps=5,
    rise_every=8,
    dropout=0.0,
    averaging=0.0,
)
_CONDITIONAL = replace(
    _PLAIN, hidden=500, conditional="plain", learning_rate=0.01, weight_decay=1.5
)
VARIANTS = {
    "default": Options(),
    "plain": _PLAIN,
    "gaussian": replace(
        _PLAIN, hidden_units="gaussian", learning_rate=0.004, momentum=0.5, weight_decay=10.0
    ),
    "conditional": _CONDITIONAL,
    "factored": replace(_CONDITIONAL, rank=30, weight_decay=10.0),
}
