"""Parsed data sets as Parquet, valid for as long as their files and the readers are unchanged."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pyarrow as pa

from atrbm.data.dataset import Dataset
from atrbm.data.folders import cache_folder
from atrbm.data.readers.stream import File
from atrbm.files import replacing, write_text

MIN_BYTES = 4 * 2**20  # smaller files are parsed in about a second
PARTS = ("ratings.parquet", "items.parquet", "tags.parquet")


def cached(files: Sequence[File], read: Callable[[], Dataset], options: object = None) -> Dataset:
    """`read()`, or what it returned for the same bytes and `options`."""
    if sum(file.size for file in files) < MIN_BYTES or not (root := cache_folder()):
        return read()
    # One folder for each set of paths, so that a changed file replaces its old entry.
    folder = root / "parsed" / _sha256(repr([(f.path.resolve(), f.member) for f in files]))[:16]
    key = _sha256(repr(([(f.name, f.sha256) for f in files], options, _reader_code())))
    try:
        data = _restore(folder, key)
    except OSError, ValueError:
        data = None
    if data is None:
        data = read()
        with suppress(OSError):
            _store(data, folder, key)
    pa.default_memory_pool().release_unused()
    return data


def _sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _reader_code() -> list[str]:
    code = [_sha256(path.read_bytes()) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return [*code, pd.__version__, pa.__version__]


def _store(data: Dataset, folder: Path, key: str) -> None:
    import pyarrow.parquet as pq

    codes, sets = data.tag_sets
    rest = {f.name: getattr(data, f.name) for f in fields(data)}
    del rest["ratings"], rest["items"]
    tables = [
        pa.Table.from_pandas(data.ratings),
        pa.Table.from_pandas(data.items.assign(tags=codes)),
        pa.table(
            {"tags": pa.array(sets, pa.list_(pa.string()))}, metadata={"rest": json.dumps(rest)}
        ),
    ]
    seal = [key]
    for name, table in zip(PARTS, tables, strict=True):
        with replacing(folder / name) as partial:
            pq.write_table(
                table, partial, use_dictionary=["rating", "timestamp", "tags.list.element"]
            )
            seal.append(File(partial).sha256)
    write_text(folder / "seal.txt", "\n".join(seal))


def _restore(folder: Path, key: str) -> Dataset:
    """The seal, written last, vouches for every byte: parts of two writes are never mixed."""
    import pyarrow.parquet as pq

    seal = (folder / "seal.txt").read_text("ascii").split()
    contents = [(folder / name).read_bytes() for name in PARTS] if seal[:1] == [key] else []
    if seal != [key, *map(_sha256, contents)]:
        raise ValueError("the entry is out of date or damaged")
    ratings, items, tags = (pq.ParquetFile(pa.py_buffer(part)).read() for part in contents)

    lists = tags["tags"].combine_chunks()
    coded = lists.values.dictionary_encode()  # one Python string for each name
    names = coded.dictionary.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()].tolist()
    ends = lists.offsets.to_pylist()
    sets = pd.Series([tuple(names[a:b]) for a, b in pairwise(ends)], dtype=object).to_numpy()
    catalogue = items.to_pandas()
    catalogue["tags"] = sets[catalogue.tags]
    rest = json.loads(tags.schema.metadata[b"rest"])
    rest = {
        name: tuple(value) if isinstance(value, list) else value for name, value in rest.items()
    }
    return Dataset(ratings.to_pandas(), catalogue, **rest)
