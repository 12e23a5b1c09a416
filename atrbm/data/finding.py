"""Which file of a folder is which."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from atrbm.data.description import Description, settle
from atrbm.data.readers import amazon
from atrbm.data.readers.formats import ENDINGS, TEXT
from atrbm.data.readers.frames import parquet_header
from atrbm.data.readers.headers import Layout, items_layout, listing, ratings_layout
from atrbm.data.readers.lines import find_header
from atrbm.data.readers.stream import File
from atrbm.data.sources import SOURCES
from atrbm.errors import AtrbmError

# For each role, its usual names in groups. An earlier group beats a later one.
NAMES = {
    "ratings": [[f"ratings{end}" for end in ENDINGS], ["u.data", "*.inter"]],
    "items": [[f"{stem}{end}" for end in ENDINGS] for stem in ("items", "movies")] + [["u.item"]],
    "tags": [[f"tags{end}" for end in ENDINGS]],
}


class Files(NamedTuple):
    """The files of one data set."""

    ratings: File
    items: File | None = None
    tags: File | None = None  # one tag a row
    amazon: bool = False  # in the formats of the Amazon reviews


def visible(folder: Path) -> list[Path]:
    """A folder's files, without hidden ones and editors' locks."""
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] not in ".~")


def find(folder: Path, said: Description, only_by_name: bool = False) -> Files:
    """The files that `said` names; else those with the usual names; else those with the headers."""
    paths, chosen = visible(folder), {}
    for role in NAMES:
        if name := getattr(said, role):
            chosen[role] = folder / Path(name).expanduser()
            if not chosen[role].is_file():
                there = listing([path.name for path in paths])
                raise AtrbmError(f"the {role} file {name} is not in {folder}, which has {there}")
    ratings = chosen.get("ratings") or _by_name(paths, "ratings")
    is_usual = ratings and ratings.name.lower() in NAMES["ratings"][0]
    reviews = [] if is_usual or said.columns else amazon.find(paths, ratings)
    if reviews and said.items in (None, *(path.name for path in reviews)):
        tags = File(chosen["tags"]) if "tags" in chosen else None
        return Files(File(reviews[0]), File(reviews[1]) if reviews[1:] else None, tags, amazon=True)

    tables = [path for path in paths if path.name.lower().endswith(ENDINGS)]
    ratings = ratings or _ratings_by_header(folder, tables, said)
    others = [path for path in tables if path != ratings]
    tags_path = chosen.get("tags") or (_by_name(others, "tags") if said.tags is None else None)
    items = chosen.get("items")
    if said.items is None:
        twin = ratings.with_suffix(".item")  # RecBole's
        items = twin if twin in others else _by_name(others, "items")
        if not (items or only_by_name):
            items = _items_by_header([path for path in others if path != tags_path], ratings, said)
    encoding = said.encoding or _published_encoding(items)
    found = [File(path, encoding=encoding) if path else None for path in (items, tags_path)]
    return Files(File(ratings, encoding=encoding), found[0], found[1])


def _by_name(paths: Sequence[Path], role: str) -> Path | None:
    for names in NAMES[role]:
        found = [path for path in paths if any(map(Path(path.name.lower()).match, names))]
        if found:
            return _the_one(found, role)
    return None


def _the_one(found: Sequence[Path], role: str) -> Path:
    if len(found) > 1:
        names, cure = listing([path.name for path in found]), settle(**{role: found[0].name})
        raise AtrbmError(f"{names} could each be the {role} file; to choose, {cure}")
    return found[0]


def _ratings_by_header(folder: Path, tables: Sequence[Path], said: Description) -> Path:
    layout, with_users = ratings_layout(said), {}
    for path in tables:
        header = _header(path, layout, said)
        if layout.fit(header)[0] == len(layout.required) and not layout.matches("tags", header):
            with_users[path] = bool(layout.matches("rating", header))
    rated = [path for path, has_ratings in with_users.items() if has_ratings]
    data = [path for path in tables if not path.name.lower().startswith(("readme", "licen"))]
    if found := rated or list(with_users) or (data if len(data) == 1 else []):
        return _the_one(found, "ratings")
    names = listing([path.name for path in visible(folder)])
    cure = settle(ratings=data[0].name if data else "FILE")
    raise AtrbmError(f"{folder} has no ratings.csv among its files ({names}); to name one, {cure}")


def _items_by_header(tables: Sequence[Path], ratings: Path, said: Description) -> Path | None:
    """The table with the ratings' item column, titles or tags, and no users."""
    of_ratings = ratings_layout(said)
    header = _header(ratings, of_ratings, said)
    item = [header[at] for at in of_ratings.matches("item", header)]
    layout, found = items_layout(said, *item[:1]), []
    for path in tables:
        header = _header(path, layout, said)
        required, optional = layout.fit(header)
        is_bare_id = [header[at].lower() for at in layout.matches("item", header)] == ["id"]
        of_users = layout.matches("user", header) or (is_bare_id and "user" in path.name.lower())
        if required and optional and not of_users:
            found.append(path)
    return _the_one(found, "items") if found else None


def _header(path: Path, layout: Layout, said: Description) -> list[str]:
    """Nothing, if the file has no header that can be read at little cost."""
    name, file = path.name.lower().removesuffix(".gz"), File(path, encoding=said.encoding)
    with suppress(AtrbmError):
        if name.endswith(TEXT):
            header = find_header(file, layout)
            return [] if header.assumed else header.cells
        if name.endswith(".parquet"):
            return parquet_header(file)
    return []


def _published_encoding(items: Path | None) -> str | None:
    """The encoding of a named data set, if this is its items file as published."""
    for source in SOURCES.values():
        if items and source.encoding and items.name in source.lines:
            content = b"".join(File(items).blocks())
            is_converted = content.decode(errors="replace").encode() == content
            if len(content.splitlines()) == source.lines[items.name] and not is_converted:
                return source.encoding
    return None
