"""What a search remembers, and its file format (docs/search.md)."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from types import UnionType
from typing import Any

from atrbm.data.ids import as_id
from atrbm.errors import AtrbmError
from atrbm.search.steering import Steering

FORMAT, VERSION = "atrbm-search", 2


@dataclass(frozen=True)
class Asked:
    """A page: `count` items were asked for, and these were shown, best first."""

    count: int
    scores: dict[str, float]
    model: str
    steering: Steering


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
    shortlist: list[str] | None
    steering: Steering
    history: dict[str, float]
    log: list[Asked | Told]
    titles: dict[str, str]  # of the items above: two data sets may use the same ids

    def to_json(self) -> str:
        fields = {"format": FORMAT, "version": VERSION, **asdict(self)}
        # Pairs, because a JSON object promises no order.
        fields["history"] = list(self.history.items())
        fields["log"] = list(map(_fields, self.log))
        return json.dumps(fields, allow_nan=False) + "\n"


def read(path: str | Path, items: int) -> Saved:
    """The search in a file, among so many `items`. A damaged, foreign or newer file is an error."""
    try:
        fields = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise AtrbmError(f"cannot read {path}: {error.strerror}") from None
    except ValueError, RecursionError:
        raise AtrbmError(f"{path} is damaged or is not a saved search: it is not JSON") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise AtrbmError(f"{path} is not a saved search")
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise AtrbmError(f"{path} has format version {version}, not {VERSION}; upgrade atrbm")
    try:
        return _parse(_from_version_1(fields, items) if version == 1 else fields)
    except KeyError as error:
        raise AtrbmError(f"{path} is damaged: {error} is missing") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise AtrbmError(f"{path} is damaged: {error}") from None


def _fields(event: Asked | Told) -> dict[str, Any]:
    if isinstance(event, Told):
        return {"told": list(event.ratings.items())}
    page = {"asked": event.count, "shown": list(event.scores.items())}
    return page | {"model": event.model, "steering": asdict(event.steering)}


def _from_version_1(fields: dict[str, Any], items: int) -> dict[str, Any]:
    """It had no steering, and a pool of at most half the unrated catalogue was a shortlist."""
    none = {"model": fields["model"], "steering": {"only": [], "without": [], "novelty": 0}}
    log = [none | _typed(event, dict) for event in _typed(fields["log"], list)]
    pool, shortlist = _texts(fields["candidates"]), None
    rated = set(_pairs(fields["history"]))
    if pool is not None and len(set(pool) - rated) <= (items - len(rated)) / 2:
        pool, shortlist = None, pool
    return fields | none | {"version": 2, "candidates": pool, "shortlist": shortlist, "log": log}


def _parse(fields: dict[str, Any]) -> Saved:
    if fields["version"] != VERSION:
        raise ValueError(f"unknown version {fields['version']!r:.40}")
    return Saved(
        dataset=_typed(fields["dataset"], str),
        model=_typed(fields["model"], str),
        seed=_typed(fields["seed"], int),
        user=_typed(fields["user"], str | None),
        candidates=_texts(fields["candidates"]),
        shortlist=_texts(fields["shortlist"]),
        steering=_steering(fields["steering"]),
        history=_pairs(fields["history"]),
        log=[_event(_typed(event, dict)) for event in _typed(fields["log"], list)],
        titles={as_id(item): title for item, title in _typed(fields["titles"], dict).items()},
    )


def _event(fields: dict[str, Any]) -> Asked | Told:
    if "told" in fields:
        return Told(_pairs(fields["told"]))
    if _typed(fields["asked"], int) < 1:
        raise ValueError("a page of no items")
    model, steering = _typed(fields["model"], str), _steering(fields["steering"])
    return Asked(fields["asked"], _pairs(fields["shown"]), model, steering)


def _steering(fields: Any) -> Steering:
    only, without = (tuple(_texts(fields[name]) or ()) for name in ("only", "without"))
    if not 0 <= _typed(fields["novelty"], int | float) <= 1:
        raise ValueError("a novelty outside 0 to 1")
    return Steering(only, without, fields["novelty"])


def _texts(texts: Any) -> list[str] | None:
    return None if texts is None else [_typed(text, str) for text in _typed(texts, list)]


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
