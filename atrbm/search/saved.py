"""What a search remembers, and its file format (docs/search.md)."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from types import UnionType
from typing import Any

from atrbm.data.ids import as_id
from atrbm.errors import AtrbmError

FORMAT, VERSION = "atrbm-search", 1


@dataclass(frozen=True)
class Asked:
    """A page: `count` items were asked for, and these were shown, best first."""

    count: int
    scores: dict[str, float]


@dataclass(frozen=True)
class Told:
    """An answer."""

    ratings: dict[str, float]


@dataclass(frozen=True)
class Saved:
    """A whole search. It holds no state of the model, which is rebuilt by replaying `log`."""

    dataset: str
    model: str
    seed: int
    user: str | None
    candidates: list[str] | None
    history: dict[str, float]
    log: list[Asked | Told]
    titles: dict[str, str]  # of the items above: two data sets may use the same ids

    def to_json(self) -> str:
        fields = {"format": FORMAT, "version": VERSION, **asdict(self)}
        # Pairs, because a JSON object promises no order.
        fields["history"] = list(self.history.items())
        fields["log"] = [
            {"asked": event.count, "shown": list(event.scores.items())}
            if isinstance(event, Asked)
            else {"told": list(event.ratings.items())}
            for event in self.log
        ]
        return json.dumps(fields, allow_nan=False) + "\n"


def read(path: str | Path) -> Saved:
    """The search in a file; a damaged, foreign or newer file is an error."""
    try:
        fields = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise AtrbmError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise AtrbmError(f"{path} is damaged or is not a saved search: it is not JSON") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise AtrbmError(f"{path} is not a saved search")
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise AtrbmError(f"{path} has format version {version}, not {VERSION}; upgrade atrbm")
    try:
        return _parse(fields)
    except KeyError as error:
        raise AtrbmError(f"{path} is damaged: {error} is missing") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise AtrbmError(f"{path} is damaged: {error}") from None


def _parse(fields: dict[str, Any]) -> Saved:
    if fields["version"] != VERSION:
        raise ValueError(f"unknown version {fields['version']!r:.40}")
    candidates = _typed(fields["candidates"], list | None)
    return Saved(
        dataset=_typed(fields["dataset"], str),
        model=_typed(fields["model"], str),
        seed=_typed(fields["seed"], int),
        user=_typed(fields["user"], str | None),
        candidates=candidates and [_typed(item, str) for item in candidates],
        history=_pairs(fields["history"]),
        log=[_event(_typed(event, dict)) for event in _typed(fields["log"], list)],
        titles={as_id(item): title for item, title in _typed(fields["titles"], dict).items()},
    )


def _event(fields: dict[str, Any]) -> Asked | Told:
    if "told" in fields:
        return Told(_pairs(fields["told"]))
    if _typed(fields["asked"], int) < 1:
        raise ValueError("a page of no items")
    return Asked(fields["asked"], _pairs(fields["shown"]))


def _pairs(pairs: Any) -> dict[str, float]:
    found = {}
    for item, number in _typed(pairs, list):
        found[as_id(_typed(item, str))] = float(_typed(number, int | float))
    if not all(map(math.isfinite, found.values())):
        raise ValueError("a number is not finite")
    return found


def _typed(value: Any, kind: type | UnionType) -> Any:
    if isinstance(value, bool) or not isinstance(value, kind):
        raise TypeError(f"unexpected value {value!r:.40}")
    return value
