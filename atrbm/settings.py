"""Table I, and one reading for each gap in the paper. docs/method.md gives the reasons."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, get_args

from atrbm.errors import AtrbmError, unknown


@dataclass(frozen=True)
class Settings:
    """Every choice that changes a result. The first value of each `Literal` is the default."""

    # Protocol
    liked: Literal["high", "above_middle", "user_mean"] = "high"
    pool: Literal["held_out", "catalogue"] = "held_out"
    ap: Literal["hits", "liked"] = "hits"
    stars: Literal["scaled", "line"] = "scaled"
    baseline_stars: Literal["line", "raw"] = "line"
    min_ratings: int = 50
    top_n: int = 10
    generations: int = 10
    subset_ratings: int = 300_000

    # Training
    epochs: int = 20
    learning_rate: float = 0.1
    batch: Literal["mini", "full"] = "mini"
    batch_size: int = 32
    hidden_ratio: float = 1.0
    hidden_units: Literal["real", "binary"] = "real"

    # Equations and search
    projection: Literal["printed", "tied"] = "printed"
    probability: Literal["scaled", "printed"] = "scaled"
    energy: Literal["joint", "gaussian", "free"] = "joint"
    refit: Literal["managed", "always", "never"] = "managed"
    overlap: float = 0.7
    population: int = 60
    atrank: Literal["causal", "original"] = "causal"

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if choices := get_args(field.type):
                if value not in choices:
                    raise unknown(f"value of {name}", value, choices)
            elif type(value) not in (int, field.type) or not 0 < value < math.inf:
                kind = "whole number" if field.type is int else "number"
                raise AtrbmError(f"{name} must be a positive {kind}, not {value!r}")

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings changed. A misspelt name is an error."""
        names = [field.name for field in fields(self)]
        for name in changes:
            if name not in names:
                raise unknown("setting", name, names)
        return replace(self, **changes)
