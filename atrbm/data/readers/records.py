"""Files of one record a line: JSON, or the Python literals of Amazon's 2014 metadata.

Nothing is executed. `ast.literal_eval` would be safe too, but it builds a syntax tree for the
hundreds of related products on each line. So one regular expression takes the four fields that
are needed from lines of the usual form, and only other lines go to `ast.literal_eval`.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from atrbm.data.readers.stream import File
from atrbm.data.readers.table import show
from atrbm.errors import AtrbmError


def _series(element: str, opening: str = r"\[", closing: str = r"\]") -> str:
    return rf"{opening}(?:{element}(?:, {element})*)?{closing}"


_STRING = r"""(?:'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")"""
_IDS = r"\[(?:'[^'\\]{10}', )*+'[^'\\]{10}'\]"  # the commonest list, matched sooner
_SIMPLE = rf"(?>{_IDS}|{_STRING}|-?[0-9]+(?:\.[0-9]+)?|{_series(_STRING)})"
_MAPPING = _series(f"{_STRING}: {_SIMPLE}", r"\{", r"\}")
_FIELD = "|".join(
    [
        *(f"'{key}': (?P<{key}>{_STRING})" for key in ("asin", "title", "description")),
        f"'categories': (?P<categories>{_series(_series(_STRING))})",
        rf"'(?!(?:asin|title|description|categories)')\w+': (?:{_SIMPLE}|{_MAPPING})",
    ]
)
USUAL = re.compile(rf"\{{(?:(?:{_FIELD})(?:, |(?=\}})))+\}}\s*")
_STRINGS = re.compile(_STRING)
_USUAL_ESCAPES = re.compile(r"""[^\\]*(?:\\[\\'"nrtxu][^\\]*)*""")


def _unquote(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    if literal.isascii() and _USUAL_ESCAPES.fullmatch(literal):
        return literal[1:-1].encode().decode("unicode_escape")
    return _literal(literal)


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about escapes such as \d
        return ast.literal_eval(text)


def strings_in(text: str) -> list[str]:
    """The values of the quoted Python strings in `text`."""
    if "\\" not in text and '"' not in text:
        return text.split("'")[1::2]
    return [_unquote(literal) for literal in _STRINGS.findall(text)]


def parse(line: str) -> Any:
    """One record. A usual 2014 line gives only asin, title, description and flat categories."""
    if not line.lstrip("{ ").startswith(("'", "u'")):
        return json.loads(line)
    if not (match := USUAL.fullmatch(line)):
        return _literal(line.strip())
    return {
        key: strings_in(text) if key == "categories" else _unquote(text)
        for key, text in match.groupdict().items()
        if text is not None
    }


def read_records(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record, with the number of its line."""
    for number, line in enumerate(file.lines(), 1):
        if line.isspace():
            continue
        try:
            record = parse(line)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            record = None
        if not isinstance(record, dict):
            raise AtrbmError(
                f"{file.name}, line {number}: {show(line.strip())} is not a whole record of "
                "plain values; is the file cut off?"
            )
        yield number, record
