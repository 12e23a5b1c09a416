"""Which column of a user's table is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from atrbm.data.readers.table import RawTable, show
from atrbm.errors import AtrbmError, unknown

_USERS = "user customer reviewer member reader client person rater"
_ITEMS = "item movie product book film song track album game article"

# Spellings in lower case, without spaces or punctuation. An earlier group beats a later one.
SPELLINGS = {
    "user": [_USERS.replace(" ", "id ") + "id uid", _USERS, "username"],
    "item": [_ITEMS.replace(" ", "id ") + "id iid parentasin", "asin isbn sku", _ITEMS],
    "rating": ["rating ratings", "stars star starrating score overall bookrating", "liked like"],
    "time": [
        "timestamp unixreviewtime unixtime",
        "time date datetime ts ratedat ratedon daterated ratingdate reviewdate createdat when",
    ],
    "title": ["title", "name itemname productname movietitle booktitle"],
    "tags": ["tags tag", "genres genre categories category keywords labels"],
    "description": ["description"],
}


def plain(header: object) -> str:
    """A header without case, punctuation, a unit in brackets or a RecBole type.

    >>> [plain(h) for h in ("User ID", "Rating (1-5)", "item_id:token")]
    ['userid', 'rating', 'itemid']
    """
    text = re.sub(r"(?<=.)[(\[].*|:(token|token_seq|float)$", "", str(header)[:200].strip().lower())
    return re.sub(r"[\W_]", "", text)


def check_columns(columns: Mapping[str, str]) -> None:
    for name in columns:
        if name not in SPELLINGS:
            raise unknown("column", name, SPELLINGS)


@dataclass(frozen=True)
class Layout:
    """The columns to look for in one kind of table."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    given: Mapping[str, str] = field(default_factory=dict)  # our name → the user's header

    def matches(self, name: str, header: Sequence[str]) -> list[int]:
        """The positions of the headers that spell `name` best."""
        cells = [cell.strip().casefold() for cell in header]
        taken = {own.strip().casefold() for ours, own in self.given.items() if ours != name}
        if name in self.given:
            found = [at for at, c in enumerate(cells) if c == self.given[name].strip().casefold()]
            if found or name != "item":  # the two files may head the item column differently
                return found
        groups = SPELLINGS[name] + ["id"] * (name == "item" and self.kind == "items")
        free = {at: plain(c) for at, c in enumerate(cells) if c not in taken or name == "title"}
        for group in groups:
            if found := [at for at, cell in free.items() if cell in group.split()]:
                return found
        return []

    def fit(self, header: Sequence[str]) -> tuple[int, int]:
        """How many of the required columns, and of the optional ones, a row names."""
        required, optional = (
            sum(bool(self.matches(name, header)) for name in names)
            for names in (self.required, self.optional)
        )
        return required, optional

    def positions(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Our name → the position in `header`, for each column that is there."""
        positions = {}
        for name in self.required + self.optional:
            found = self.matches(name, header)
            if len(found) > 1:
                both = " and ".join(show(header[at]) for at in found[:2])
                raise AtrbmError(
                    f"{where}: {both} could both be the {name} column; remove one, or choose "
                    f"with --columns {name}=HEADER"
                )
            if found:
                positions[name] = found[0]
            elif name in self.required or name in self.given:
                wanted = f" {show(self.given[name])}" if name in self.given else ""
                raise AtrbmError(
                    f"{where}: no {name} column{wanted} among {listing(header)}; head a column "
                    f"{name!r}, or name it with --columns {name}=HEADER"
                )
        return positions


def ratings_layout(given: Mapping[str, str] | None = None) -> Layout:
    return Layout("ratings", ("user", "item", "rating"), ("time",), given or {})


def items_layout(given: Mapping[str, str] | None = None) -> Layout:
    return Layout("items", ("item",), ("title", "tags", "description"), given or {})


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(show(name, 40) for name in names[:most])
    return shown + ", …" * (len(names) > most) or "none"


def label(table: RawTable, header: Sequence[str], positions: Mapping[str, int]) -> RawTable:
    """Record on `table` what was read from where, and what was not read."""
    table.headers = {name: header[at].strip() for name, at in positions.items()}
    table.details.append(", ".join(f"{name} from {show(h)}" for name, h in table.headers.items()))
    rest = [cell for at, cell in enumerate(header) if at not in positions.values() and cell.strip()]
    if rest:
        table.details.append(f"columns not read: {listing(rest)}")
    return table
