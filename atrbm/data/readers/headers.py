"""Which column of a user's table is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from atrbm.data.description import Description, settle
from atrbm.data.readers.table import RawTable, show
from atrbm.errors import AtrbmError

_USERS = "user customer reviewer member reader client person rater"
_ITEMS = "item movie product book film song track album game article anime artist business recipe"
_COUNTS = (
    "(n|num|numberof|total)?(plays|listens|views|clicks|purchases|visits|streams|scrobbles) "
    "(play|listen|view|click|purchase|visit|stream)?counts? (play|watch)time.* timesplayed "
    "(hours|minutes|seconds)(played|watched|listened)? weight quantity frequency"
)
# Any other id, such as joke_id or placeID, is taken for the item's if nothing else fits.
OTHER_ID = re.compile(r"(?!(?i:rating|review|row|event|order|session)).*([-_ ](?i:id)|[a-z]I[dD])")

# Spellings in lower case, without spaces or punctuation. An earlier group beats a later one.
SPELLINGS = {
    "user": [f"({_USERS})id uid", _USERS, "username visitorid"],
    "item": [f"({_ITEMS})id iid parentasin", "asin isbn sku", _ITEMS],
    "rating": [
        "rating ratings",
        "stars star starrating score overall (book|movie|user|my|your)(rating|score)",
        "liked like label",
        _COUNTS,
    ],
    "time": [
        "timestamp unixreviewtime unixtime",
        "time date datetime ts ratedat ratedon daterated ratingdate reviewdate createdat when",
        "(played|watched|viewed|clicked|listened|purchased|updated)(at|on|date) eventtime",
    ],
    "title": ["title", "name (item|product|movie|book)(name|title)"],
    "tags": ["tags tag", "genres genre categories category keywords labels class"],
    "description": ["description"],
    "year": ["originalpublicationyear", "year releaseyear", "yearpublished publicationyear"],
}


def plain(header: object) -> str:
    """A header without case, punctuation, a unit in brackets or a RecBole type.

    >>> [plain(h) for h in ("User ID", "Rating (1-5)", "item_id:token")]
    ['userid', 'rating', 'itemid']
    """
    text = re.sub(r"(?<=.)[(\[].*|:(token|float)(_seq)?$", "", str(header)[:200].strip().lower())
    return re.sub(r"[\W_]", "", text)


def names_counts(header: str) -> bool:
    """Whether a header says that its column holds counts."""
    return _spells(_COUNTS, plain(header))


def _spells(group: str, header: str) -> bool:
    return bool(re.fullmatch(group.replace(" ", "|"), header))


@dataclass(frozen=True)
class Layout:
    """The columns to look for in one kind of table."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    given: Mapping[str, str] = field(default_factory=dict)  # our name → the user's header
    first: Mapping[str, str] = field(default_factory=dict)  # our name → spellings to try first
    places: Mapping[str, int] = field(default_factory=dict)  # our name → its position, from 1

    def matches(self, name: str, header: Sequence[str]) -> list[int]:
        """The positions of the headers that spell `name` best."""
        cells = [cell.strip().casefold() for cell in header]
        taken = {own.strip().casefold() for ours, own in self.given.items() if ours != name}
        if name in self.given:
            found = [at for at, c in enumerate(cells) if c == self.given[name].strip().casefold()]
            if found or name != "item":  # the files may head the item column differently
                return found
        groups = [*filter(None, [self.first.get(name)]), *SPELLINGS[name]]
        if name == "item" and self.kind == "items":
            groups.append("id")
        free = {at: plain(c) for at, c in enumerate(cells) if c not in taken or name == "title"}
        for group in groups:
            if found := [at for at, cell in free.items() if _spells(group, cell)]:
                return found
        if name == "item" and self.kind == "ratings" and (users := self.matches("user", header)):
            return [at for at in free if at not in users and OTHER_ID.fullmatch(header[at].strip())]
        return []

    def fit(self, header: Sequence[str]) -> tuple[int, int]:
        """How many of the required columns, and of the optional ones, a row names."""
        required = sum(bool(self.matches(name, header)) for name in self.required)
        optional = sum(bool(self.matches(name, header)) for name in self.optional)
        return required, optional

    def positions(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Our name → the position in `header`, for each column that is there."""
        positions = {}
        for name in self.required + self.optional:
            found = self.matches(name, header)
            if len(found) > 1:
                both = " and ".join(show(header[at]) for at in found[:2])
                cure = name_it(name, header[found[0]].strip())
                raise AtrbmError(f"{where}: {both} could both be the {name} column; {cure}")
            if found:
                positions[name] = found[0]
            elif name in self.required or name in self.given:
                wanted = f" {show(self.given[name])}" if name in self.given else ""
                problem = f"no {name} column{wanted} among {listing(header)}"
                raise AtrbmError(f"{where}: {problem}; {name_it(name)}")
        return positions


def name_it(name: str, header: str = "HEADER") -> str:
    """How to say which column is meant."""
    return f"to name it, {settle(columns={name: header})}, or use --columns {name}={header}"


def ratings_layout(said: Description | None = None) -> Layout:
    """Clicks have no rating column, and one that is there is not read."""
    said = said or Description()
    optional = ("time",) if said.kind == "clicks" else ("rating", "time")
    first = {"rating": _COUNTS} if said.kind == "counts" else {}
    places = {name: at for name, at in said.columns.items() if isinstance(at, int)}
    return Layout("ratings", ("user", "item"), optional, _headers(said), first, places)


def items_layout(said: Description, item_header: str = "") -> Layout:
    """Of several id columns, the one that is headed as in the ratings is the item's."""
    given = _headers(said)
    if said.tags:  # the header may be that of the tags file
        given.pop("tags", None)
    first = {"item": plain(item_header)}
    if "tags" in said.columns:
        first["tags"] = plain(said.columns["tags"])
    return Layout("items", ("item",), ("title", "tags", "description"), given, first)


def tags_layout(said: Description, item_header: str = "") -> Layout:
    """One tag a row."""
    return Layout("tags", ("item", "tags"), (), _headers(said), {"item": plain(item_header)})


def _headers(said: Description) -> dict[str, str]:
    return {name: header for name, header in said.columns.items() if isinstance(header, str)}


def listing(names: Sequence[str], most: int = 12) -> str:
    """Some names, in quotes."""
    shown = ", ".join(show(name, 40) for name in names[:most])
    return f"{shown}, …" if len(names) > most else shown or "none"


def label(table: RawTable, header: Sequence[str], positions: Mapping[str, int]) -> RawTable:
    """Record on `table` what was read from where, and what was not read."""
    table.headers = {name: header[at].strip() for name, at in positions.items()}
    table.details.append(", ".join(f"{name} from {show(h)}" for name, h in table.headers.items()))
    others = [cell.strip() for at, cell in enumerate(header) if at not in positions.values()]
    table.unread = list(filter(None, others))
    if table.unread:
        table.details.append(f"columns not read: {listing(table.unread)}")
    return table
