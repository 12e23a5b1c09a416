"""Models, lists and settings as the command line and papermill deliver them: as text."""

import ast
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from atrbm.errors import AtrbmError

MODEL = re.compile(r"(?:(?P<file>.+?\.py):)?(?P<name>[^():]+?)\s*(?:\((?P<arguments>.*)\))?")


class ModelText(NamedTuple):
    """The parts of `FILE.py:Class(name=value)`."""

    file: str | None
    name: str
    parameters: dict[str, Any]


def parse_model(text: str) -> ModelText:
    """Nothing is executed: values are literals, and a bare word is text.

    >>> parse_model("mine.py:Sharper(gain=[1, 2], energy=free)")
    ModelText(file='mine.py', name='Sharper', parameters={'gain': [1, 2], 'energy': 'free'})
    """
    match = MODEL.fullmatch(text.strip())
    if not match:
        raise AtrbmError(f"cannot read the model {text!r}; write NAME or FILE.py:Class(name=value)")
    return ModelText(match["file"], match["name"], pairs(match["arguments"]))


def listed(value: Any) -> list:
    """A list, from a list, from one thing, or from text with commas outside brackets.

    >>> listed("RBM, AtRBM(epochs=5, overlap=0.5)")
    ['RBM', 'AtRBM(epochs=5, overlap=0.5)']
    """
    if value is None:
        return []
    if isinstance(value, Path | int):
        return [str(value)]
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    parts, depth, quote = [""], 0, ""
    for letter in value:
        if quote:
            quote = "" if letter == quote else quote
        elif letter in "'\"" and parts[-1].rstrip().endswith(("=", "[", "(", ",")):
            quote = letter
        elif letter in "([{":
            depth += 1
        elif letter in ")]}":
            depth -= 1
        if letter == "," and not depth and not quote:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def pairs(value: Any, typed: bool = True) -> dict[str, Any]:
    """A dict, from a dict, JSON, `a=1,b=x` or a list of such text. Values stay text unless `typed`.

    >>> pairs(["epochs=5,energy=free", "momentum=(0.5, 0.9)"])
    {'epochs': 5, 'energy': 'free', 'momentum': (0.5, 0.9)}
    """
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return json.loads(value)
        except ValueError:
            raise AtrbmError(f"cannot read {value!r}; write NAME=VALUE,… or valid JSON") from None
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    found = {}
    for pair in listed(value):
        name, equals, text = (part.strip() for part in str(pair).partition("="))
        if not (name and equals and text):
            raise AtrbmError(f"expected NAME=VALUE, not {pair!r}")
        found[name] = _value(text) if typed else text
    return found


def _value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_value(part) for part in listed(text[1:-1])]
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        if re.search(r"[][(){}'\"]", text):
            raise AtrbmError(f"cannot read the value {text!r}; write a number or a word") from None
        return {"true": True, "false": False}.get(text, text)
