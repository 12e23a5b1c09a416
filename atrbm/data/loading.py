"""`load`: from a name or a path to a `Dataset`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from atrbm.data import finding
from atrbm.data.cache import cached
from atrbm.data.dataset import Dataset
from atrbm.data.description import TOML, Description
from atrbm.data.download import Unavailable
from atrbm.data.finding import Files
from atrbm.data.locate import beside, locate
from atrbm.data.readers import amazon
from atrbm.data.readers.formats import ENDINGS, UNREAD, read_table
from atrbm.data.readers.headers import items_layout, listing, ratings_layout, tags_layout
from atrbm.data.readers.table import RawTable
from atrbm.data.readers.workbook import has_sheet
from atrbm.data.simulated import simulate
from atrbm.data.sources import NAMES, SOURCES
from atrbm.errors import AtrbmError
from atrbm.parameters import given


def load(
    source: str | Path,
    columns: Mapping[str, str | int] | None = None,
    *,
    kind: str | None = None,
    scale: tuple[float, float] | None = None,
    liked: float | None = None,
    unrated: Any = None,
    tag_separator: str | None = None,
    encoding: str | None = None,
    ratings: str | Path | None = None,
    items: str | Path | None = None,
    tags: str | Path | None = None,
) -> Dataset:
    """Read a data set. What is not said is read off the files, and asked if it is ambiguous.

    Parameters:
        source: a name such as "ml-latest-small", a folder, a ratings file or a TOML file. A name
            always means the named source: a folder called kindle is "./kindle".
        columns: the headers of user, item, rating, time, title, tags or description in your files;
            for a ratings file with no header, their positions from 1.
        kind: "stars", "counts" or "clicks".
        scale: the lowest and the highest rating. Ratings outside it are left out and counted.
        liked: the least rating that counts as liked.
        unrated: a value that means "not rated", such as 0, or a list of them.
        tag_separator: the mark between an item's tags.
        encoding: of the text files; by default UTF-8.
        ratings, items: the files, relative to the folder. "" says that there is no items file.
        tags: a file of one tag a row, which adds to the items' own tags.

    The same keys may stand in the folder's dataset.toml. A keyword goes before the file's.
    """
    keys = {
        "columns": columns or None,
        "kind": kind,
        "scale": scale,
        "liked": liked,
        "unrated": unrated,
        "tag_separator": tag_separator,
        "encoding": encoding,
        "ratings": ratings,
        "items": items,
        "tags": tags,
    }
    said = Description(**{key: value for key, value in keys.items() if value is not None})
    if not isinstance(source, str | Path):
        found = type(source).__name__
        raise AtrbmError(f"load takes a name or a path, not a {found}; see Dataset.from_frames")
    try:
        if source in NAMES:
            return _load_named(str(source), said)
        return _load_path(_existing(source), said)
    except OSError as error:
        raise AtrbmError(f"cannot read {source}: {error.strerror or error}") from error
    except MemoryError:
        raise AtrbmError(f"{source} does not fit in this machine's memory; take a part") from None


def _existing(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if source != "" and path.exists():
        return path
    if source != "" and Path("..", source).exists():
        cure = f"but there is one a level up: write {Path('..', source).as_posix()!r}"
    else:
        cure = f"choose from {', '.join(NAMES)}, or give the path of a folder"
    place = path.absolute().parent if source else Path.cwd()
    raise AtrbmError(f"unknown data set {str(source)!r}, and nothing so called in {place}; {cure}")


def _load_named(name: str, said: Description) -> Dataset:
    changes = given(said)
    for key in changes:
        if name == "simulated" or key in ("ratings", "items", "columns", "encoding"):
            raise AtrbmError(f"{key} is for your own files; {name} needs none")
    shadowed = []
    if Path(name).is_dir():
        shadowed.append(f"{name} means the built-in data set; for the folder here, write ./{name}.")
    if name == "simulated":
        data = simulate()
        return replace(data, source=name, notes=(*shadowed, *data.notes))
    try:
        (ratings, items), notes = locate(name)
    except Unavailable as error:
        raise Unavailable(". ".join([str(error), *shadowed])) from error
    if Path(name).resolve() in ratings.path.resolve().parents:  # the folder is what was read
        shadowed = []
    tags = beside(ratings, said.tags) if said.tags else None
    data = _read(Files(ratings, items, tags, SOURCES[name].amazon), said)
    # Read in another way, it is no longer the data for which the paper prints figures.
    source = None if changes else name
    return replace(data, name=name, source=source, notes=(*shadowed, *notes, *data.notes))


def _load_path(path: Path, keys: Description) -> Dataset:
    folder = path if path.is_dir() else path.parent
    is_toml = path.is_file() and path.suffix.lower() == ".toml"
    toml = path if is_toml else folder / TOML
    said = Description.read(toml) if toml.is_file() else Description()
    is_one_file = path.is_file() and not is_toml
    if is_one_file:
        is_of_another = said.ratings and (folder / said.ratings).resolve() != path.resolve()
        said = (Description() if is_of_another else said).updated({"ratings": path.name})
    said = said.updated(given(keys) | {"columns": {**said.columns, **keys.columns}})

    data = _read(finding.find(folder, said, only_by_name=is_one_file), said)
    used = [data.described.get(role) for role in finding.NAMES]
    names = [other.name for other in finding.visible(folder) if other.name not in used]
    rest = [name for name in names if name.lower().endswith((*ENDINGS, *UNREAD))]
    passed_over = {"other files": f"not read: {listing(rest)}"} if rest and not is_one_file else {}
    name = path.stem if is_toml and path.name != TOML else folder.resolve().name or data.name
    return replace(data, name=name, read={**data.read, **passed_over})


def _read(files: Files, said: Description) -> Dataset:
    def parse() -> Dataset:
        if files.amazon:
            ratings = amazon.read_ratings(files.ratings)
            items = amazon.read_metadata(files.items) if files.items else None
            known = said if said.scale or said.kind else said.updated({"scale": (1, 5)})
        else:
            ratings, items = _own_tables(files, said)
            known = said
        tags = _tag_table(files, items, ratings, said)
        data = Dataset.from_tables(ratings, items, tags, known)
        paths = {"ratings": files.ratings, "items": files.items, "tags": tags and files.tags}
        names = {role: getattr(said, role) or file.name for role, file in paths.items() if file}
        described = names | {"encoding": files.ratings.encoding} | dict(data.described)
        if files.amazon:  # the release fixes them
            del described["columns"]
        return replace(data, described=described)

    present = [file for file in (files.ratings, files.items, files.tags) if file]
    return cached(present, parse, (files.amazon, files.ratings.encoding, given(said)))


def _own_tables(files: Files, said: Description) -> tuple[RawTable, RawTable | None]:
    ratings, items_file = read_table(files.ratings, ratings_layout(said)), files.items
    if not items_file and said.items is None and has_sheet(files.ratings, "items"):
        items_file = files.ratings
    layout = items_layout(said, ratings.headers.get("item", ""))
    items = read_table(items_file, layout) if items_file else None
    wanted = [name for name in layout.optional if name in said.columns]
    if not items and wanted and not (files.tags and wanted == ["tags"]):
        raise AtrbmError(f"columns names {wanted[0]}, but there is no items.csv to hold it")
    item = said.columns.get("item")
    headers = [table.headers.get("item", "").casefold() for table in (ratings, items) if table]
    if isinstance(item, str) and item.strip().casefold() not in headers:
        raise AtrbmError(f"{ratings.origin}: no item column {item!r}; check the columns")
    return ratings, items


def _tag_table(
    files: Files, items: RawTable | None, ratings: RawTable, said: Description
) -> RawTable | None:
    """A tags file is read if it was named, or if the items have no tags of their own."""
    has_own = items is not None and "tags" in items.cells
    if not files.tags or (has_own and not said.tags):
        return None
    layout = tags_layout(Description() if has_own else said, ratings.headers.get("item", ""))
    try:
        return read_table(files.tags, layout)
    except AtrbmError as error:
        if said.tags:
            raise
        raise AtrbmError(f'{error}; or, to leave that file out, tags = ""') from error
