"""`load`: from a name or a path to the reader of its format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from atrbm.data.cache import cached
from atrbm.data.dataset import Dataset
from atrbm.data.locate import locate
from atrbm.data.readers import amazon, own
from atrbm.data.readers.headers import check_columns, listing
from atrbm.data.readers.stream import File
from atrbm.data.simulated import simulate
from atrbm.data.sources import NAMES, SOURCES
from atrbm.errors import AtrbmError, unknown

Reader = Callable[[Sequence[File]], Dataset]
_DATA_ENDINGS = (*own.READERS, ".json", ".jsonl", ".gz", ".xls", ".ods")


def load(source: str | Path, columns: Mapping[str, str] | None = None) -> Dataset:
    """A data set by name (see `NAMES`), or from a folder or its ratings file.

    `columns` maps user, item, rating, time, title, tags and description to the headers in your
    own files. A name always means the named source: a folder called kindle is "./kindle".
    """
    columns = dict(columns or {})
    check_columns(columns)
    if isinstance(source, str) and source in NAMES:
        if columns:
            raise AtrbmError(f"--columns is for your own files; {source} needs none")
        return _load_named(source)
    path = Path(source).expanduser()
    try:
        if source == "" or not path.exists():
            raise unknown("data set", str(source), [*NAMES, "or give the path of a folder"])
        return _load_path(path, columns)
    except OSError as error:
        raise AtrbmError(f"cannot read {source}: {error.strerror or error}") from error


def _load_named(name: str) -> Dataset:
    if name == "simulated":
        return replace(simulate(), source=name)
    files, notes = locate(name)
    read = SOURCES[name].read
    data = cached(files, lambda: read(files), (read.__name__, {}))
    return replace(data, name=name, source=name, notes=(*notes, *data.notes))


def _load_path(path: Path, columns: Mapping[str, str]) -> Dataset:
    folder = path if path.is_dir() else path.parent
    paths = sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] not in ".~")
    read, used = _recognise(folder, paths, None if path.is_dir() else path)
    if columns and read is not own.read_own:
        raise AtrbmError(f"--columns is for your own files; {used[0].name} needs none")
    files = [File(p) for p in used]
    data = cached(
        files,
        lambda: own.read_own(files, columns) if columns else read(files),
        (read.__name__, dict(sorted(columns.items()))),
    )
    rest = [p.name for p in paths if p not in used and p.name.lower().endswith(_DATA_ENDINGS)]
    passed_over = {"other files": f"not read: {listing(rest)}"} if rest and path.is_dir() else {}
    name = folder.resolve().name or data.name
    return replace(data, name=name, read={**data.read, **passed_over})


def _recognise(folder: Path, paths: list[Path], chosen: Path | None) -> tuple[Reader, list[Path]]:
    """The reader for a folder, or for one `chosen` file in it, and the files that it takes."""
    ratings = None if chosen else own.find(paths, "ratings")
    if ratings is None:
        for source in SOURCES.values():
            used = [folder / name for name in source.files]
            special = source.read not in (own.read_own, amazon.read_amazon)
            if special and chosen in (None, used[0]) and all(p in paths for p in used):
                return source.read, used
        if used := amazon.find(paths, chosen):
            return amazon.read_amazon, used
        ratings = chosen
    if ratings is None:
        raise AtrbmError(
            f"{folder} has no ratings.csv (or .tsv, .parquet, .xlsx) and no Amazon ratings among "
            f"its files: {listing([p.name for p in paths])}; rename the file, or give its path"
        )
    items = own.find(paths, "items") or own.find(paths, "movies")
    return own.read_own, [ratings, items] if items and items != ratings else [ratings]
