"""Numbers as tables and sentences give them."""

import math
from collections.abc import Sequence
from typing import Any


def signed(value: float, digits: int) -> str:
    """With its sign, and with more digits if it would otherwise look like zero.

    >>> signed(0.1234, 3), signed(-0.000018, 4), signed(0.0, 3)
    ('+0.123', '−0.00002', '0.000')
    """
    value = round(value, 12)
    if value == 0:
        return f"{0:.{digits}f}"
    while round(value, digits) == 0:
        digits += 1
    return f"{value:+.{digits}f}".replace("-", "−")


def interval(row: Any, digits: int | None = None) -> str:
    """A row's `effect` with its `low` and `high`; by default with four digits if they are close."""
    if math.isnan(row.effect):
        return "–"
    digits = digits or (4 if row.high - row.low < 0.004 else 3)
    if math.isnan(row.low):
        return signed(row.effect, digits)
    effect, low, high = (signed(value, digits) for value in (row.effect, row.low, row.high))
    return f"{effect} [{low}, {high}]"


def percent(share: float) -> str:
    """As in "+4.1%"; a dash for NaN."""
    return "–" if math.isnan(share) else f"{signed(100 * share, 1)}%"


def times(row: Any, more: str, less: str) -> str:
    """A row of log₁₀ ratios, `effect`, `low` and `high`, as "61 times as fast [50, 74]"."""
    logs, word = (row.effect, row.low, row.high), more
    if row.effect < 0:
        logs, word = (-row.effect, -row.high, -row.low), less
    ratio, low, high = (f"{10**log:.0f}" if log >= 1 else f"{10**log:.1f}" for log in logs)
    text = f"{ratio} times as {word}"
    return text if math.isnan(row.low) else f"{text} [{low}, {high}]"


def number(value: float, digits: int) -> str:
    """Rounded; a dash for NaN."""
    return "–" if math.isnan(value) else f"{value:.{digits}f}"


def counted(count: int, noun: str) -> str:
    """As in "1 run" or "2 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def series(names: Sequence[str]) -> str:
    """As in "A, B and C"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def origin(dataset: str) -> str:
    """How figures from this data set are labelled."""
    return "simulated" if dataset.startswith("simulated") else "measured"
