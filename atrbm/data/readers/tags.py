"""Tags from raw cells: lists, text that spells a list, or text with a separator."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any

from atrbm.data.description import settle
from atrbm.data.ids import as_text
from atrbm.data.readers.records import strings_in
from atrbm.data.readers.table import RawTable
from atrbm.errors import AtrbmError

NOT_TAGS = {"", "(no genres listed)", "\\N"}  # MovieLens's and IMDb's words for none
# ['a', 'b'], [a, b], {a,b}, ('a', 'b'), c("a", "b"), or RecBole's 'a', 'b'
LIST = re.compile(r"""\[.*\]|\{.*\}|c?\((?:["'].*)?\)|(["']).*["']""", re.DOTALL)
ONE_NAME = re.compile(r".*, [^,]* (?:&|and) [^,]*")  # Health, Mind & Body
ENTITY = re.compile(r"&#?\w+;")


def tag_sets(table: RawTable, separator: str | None) -> list[tuple[str, ...]]:
    """Each row's tags, sorted and distinct. Equal sets share one tuple."""
    cells = table.cells["tags"].tolist()
    texts = {cell.strip() for cell in cells if isinstance(cell, str)} - NOT_TAGS
    split = _splitter(table, texts, separator)
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}

    @cache
    def clean(tag: object) -> str:
        return " ".join(unicodedata.normalize("NFC", table.unescape(as_text(tag))).split())

    def tidy(cell: Any) -> tuple[str, ...]:
        is_list = isinstance(cell, Iterable) and not isinstance(cell, str | bytes)
        names = cell if is_list else split(as_text(cell).strip())
        result = tuple(sorted(set(map(clean, names)) - NOT_TAGS))
        return shared.setdefault(result, result)

    try:
        return [tidy(cell) for cell in cells]
    except TypeError as error:
        raise AtrbmError(f"{table.origin}: tags must be text, or flat lists of text") from error


def _splitter(
    table: RawTable, texts: Collection[str], separator: str | None
) -> Callable[[str], list[str]]:
    if texts and all(map(LIST.fullmatch, texts)):
        return _members
    if separator is None:
        separator = _separator(table, texts)
        if separator != "|":
            table.assumed.append(f"Tags are split at {separator!r}.")
    table.used["tag_separator"] = separator
    return lambda cell: [cell] if cell in NOT_TAGS or not separator else cell.split(separator)


def _members(cell: str) -> list[str]:
    """The tags in text that spells a list.

    >>> _members("[Action, Comedy]"), _members('[{"id": 16, "name": "Drama"}]')
    (['Action', ' Comedy'], ['Drama'])
    """
    if cell in NOT_TAGS:
        return []
    if names := re.findall(r"""["']name["']: *("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""", cell):
        return strings_in(" ".join(names))
    if re.match(r"""(?:\[|c?\()?[\s\[]*["']|\{'""", cell):
        return strings_in(cell)
    return [name.strip('"') for name in cell.removeprefix("c")[1:-1].split(",")]


def _separator(table: RawTable, texts: Collection[str]) -> str:
    """The mark between tags, judged by the distinct cells. With one tag a cell it is "|"."""
    holding = {mark: [t for t in texts if mark in ENTITY.sub("", t)] for mark in "|;,/"}
    for mark in "|;":  # these seldom stand inside a tag, so only a stray one is passed over
        if 20 * len(holding[mark]) > len(holding[","]):
            return mark
    if not all(map(ONE_NAME.fullmatch, holding[","])):
        if _parts_recur(texts, ",") or 2 * len(holding[","]) > len(texts):
            return ","
        has_comma = [isinstance(cell, str) and "," in cell for cell in table.cells["tags"]]
        cures = f'{settle(tag_separator=",")}, or tag_separator = "|" if it is one'
        table.refuse(has_comma, "tags", f"may be one tag or several; if several, {cures}")
    if 2 * len(holding["/"]) > len(texts) and _parts_recur(texts, "/"):
        return "/"
    return " " if table.headers.get("tags", "").endswith(":token_seq") else "|"  # RecBole's type


def _parts_recur(texts: Collection[str], mark: str) -> bool:
    """Whether splitting at the mark gives a tag that two different cells share."""
    counts = Counter(part for text in texts for part in set(map(str.strip, text.split(mark))))
    return any(count > 1 for part, count in counts.items() if part)
