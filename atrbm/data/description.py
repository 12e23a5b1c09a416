"""What a user says about their files: keywords of `load`, or the same keys in a TOML file."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from atrbm.errors import AtrbmError, unknown
from atrbm.parameters import Parametrised, declared

TOML = "dataset.toml"
COLUMNS = ("user", "item", "rating", "time", "title", "tags", "description")


class Description(Parametrised):
    """The keys that `atrbm.load` documents. None leaves a key to be read off the files."""

    ratings: str | None = None
    items: str | None = None
    tags: str | None = None
    encoding: str | None = None
    kind: Literal["stars", "counts", "clicks"] | None = None
    scale: tuple[float, float] | None = None
    liked: float | None = None
    unrated: float | str | tuple[float | str, ...] | None = None
    tag_separator: str | None = None
    columns: Mapping[str, str | int] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a TOML file."""
        try:
            return cls(**tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValueError as error:  # not UTF-8, not TOML, or not our keys
            raise AtrbmError(f"{path}: {error}") from None

    def _set(self, parameters: Mapping[str, Any]) -> None:
        paths = {key: str(value) for key, value in parameters.items() if isinstance(value, Path)}
        super()._set({**parameters, **paths})
        if self.scale is not None:
            if not -np.inf < self.scale[0] < self.scale[1] < np.inf:
                raise AtrbmError(f"scale must be (lowest, highest), not {self.scale!r}")
            self.scale = (float(self.scale[0]), float(self.scale[1]))
        if self.kind in ("counts", "clicks") and (self.scale or self.liked is not None):
            raise AtrbmError(
                f"scale and liked are for stars; with kind {self.kind}, leave them out"
            )
        if not isinstance(self.columns, Mapping):
            raise AtrbmError('columns must be like {user = "Customer"}')
        for name, header in self.columns.items():
            if name not in COLUMNS:
                raise unknown("column", name, COLUMNS)
            if not (isinstance(header, str) or (type(header) is int and header > 0)):
                raise AtrbmError(f"column {name} needs a header, or a position from 1: {header!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise AtrbmError(f'unknown encoding {self.encoding!r}; one is "cp1252"') from None


def toml_lines(keys: Mapping[str, Any]) -> list[str]:
    """The keys as TOML, in the order of `Description`.

    >>> toml_lines({"columns": {"user": "Kunde"}, "scale": (1.0, 10.0), "liked": None})
    ['scale = [1, 10]', 'columns = {user = "Kunde"}']
    """
    said = [key for key in declared(Description) if keys.get(key) not in (None, {})]
    return [f"{key} = {_toml(keys[key])}" for key in said]


def settle(**keys: Any) -> str:
    """The end of a message about something ambiguous: the line that settles it."""
    return f"put {' and '.join(toml_lines(keys))} in {TOML}"


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)
