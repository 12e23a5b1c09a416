"""Parameters as papermill and the command line deliver them: often as text."""

import ast
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from atrbm.errors import AtrbmError, unknown


def names(value: str | Path | Sequence[str] | None) -> list[str]:
    """A list, from a list or from text with commas. An existing path is never split."""
    if isinstance(value, str | Path | int):
        text = str(value)
        value = [text] if text and Path(text).exists() else text.split(",")
    return list(dict.fromkeys(filter(None, (str(name).strip() for name in value or ()))))


def pairs(value: str | Sequence[str] | Mapping[str, Any] | None, typed: bool = True) -> dict:
    """A dict, from a dict, JSON, `a=1,b=x` or a list of `a=1`. Numbers are read if `typed`."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str) and value.startswith("{"):
        return json.loads(value)
    found: dict[str, Any] = {}
    for pair in names(value):
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise AtrbmError(f"expected NAME=VALUE, not {pair!r}")
        found[name] = text
        if typed:
            with suppress(ValueError):
                found[name] = float(text)
                found[name] = int(text)
    return found


def check_injected(cells: Iterable[str], known: Sequence[str]) -> None:
    """Refuse an unknown name in the cell that papermill injects; it would only warn."""
    for cell in cells:
        for statement in ast.parse(cell).body if cell.startswith("# Parameters\n") else ():
            match statement:
                case ast.Assign([ast.Name(name)]) if name not in known:
                    raise unknown("parameter", name, known)
