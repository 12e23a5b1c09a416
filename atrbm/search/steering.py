"""What a person asks of a search besides their ratings: tags to keep or leave out, and novelty."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.parameters import checked


@dataclass(frozen=True)
class Steering:
    """An item needs one of the tags in `only`, if there are any, and none of those in `without`."""

    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    novelty: float = 0.0

    @classmethod
    def of(cls, data: Dataset, only: Iterable[str], without: Iterable[str], novelty: float) -> Self:
        """Checked, and with each tag spelt as `data` has it."""
        if not 0 <= checked("novelty", novelty, float) <= 1:
            raise AtrbmError(f"novelty runs from 0 to 1, not {novelty!r}")
        steering = cls(_spelt(data, only), _spelt(data, without), float(novelty))
        for tag in set(steering.only) & set(steering.without):
            raise AtrbmError(f"{tag!r} is in both only and without")
        return steering

    def allows(self, data: Dataset) -> np.ndarray:
        """Which of `data.items` pass."""
        if not (self.only or self.without):
            return np.ones(len(data.items), bool)
        passes = data.has_any(self.only) if self.only else True
        return passes & ~data.has_any(self.without)


def _spelt(data: Dataset, tags: Iterable[str] | None) -> tuple[str, ...]:
    if not isinstance(tags, Iterable | None):
        raise AtrbmError(f"only and without are lists of tags, not {tags!r}")
    found = []
    for tag in [tags] if isinstance(tags, str) else () if tags is None else tags:
        wanted, known = str(tag).strip().casefold(), data.every_tag
        same = [tag] if tag in known else [name for name in known if name.casefold() == wanted]
        if not same:
            near = difflib.get_close_matches(str(tag).title(), known, 3) or known[:8]
            hint = f"it has {', '.join(map(repr, near))}" if near else "its items have none"
            raise AtrbmError(f"{data.name} has no tag {tag!r:.60}; {hint}")
        found += same
    return tuple(dict.fromkeys(found))
