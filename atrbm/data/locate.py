"""A named source's files: found or downloaded, and checked."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from atrbm.data.download import Unavailable, download, switched_on
from atrbm.data.folders import cache_folder, data_folder
from atrbm.data.readers.stream import File
from atrbm.data.sources import SOURCES, Source
from atrbm.errors import AtrbmError, unknown


def fetch(name: str) -> Path:
    """Make sure that a named data set is on disk and sound; return the folder of its ratings."""
    if name == "simulated":
        raise AtrbmError("simulated is generated when it is loaded; there is nothing to fetch")
    if name not in SOURCES:
        raise unknown("data set", name, SOURCES)
    files, _ = locate(name)
    for file in files:
        if file.name.endswith(".gz") and file.name not in SOURCES[name].sha256:
            sum(map(len, file.blocks()))  # reading to the end makes gzip check its own checksum
    return files[0].path.parent


def locate(name: str) -> tuple[list[File], list[str]]:
    """The ratings and the items file, and notes on those with no pin."""
    source = SOURCES[name]
    paths = {
        wanted: next(filter(os.path.isfile, _places(name, wanted, packed)), None)
        for wanted, packed in source.files.items()
    }
    missing = list(dict.fromkeys(source.files[want] for want, path in paths.items() if not path))
    arrived = {
        packed: download(name, source, packed, missing[at + 1 :])
        for at, packed in enumerate(missing)
    }
    checked = [
        _sound(name, wanted, path or arrived[source.files[wanted]])
        for wanted, path in paths.items()
    ]
    files = [
        replace(file, encoding=source.encoding) if source.encoding else file for file, _ in checked
    ]
    return files, [note for _, note in checked if note]


def beside(file: File, name: str) -> File:
    """Another file in a named source's folder or archive; or any file, by its full path."""
    path = file.path.parent / Path(name).expanduser()
    if file.member and not path.is_file():
        return replace(_inside(file.path, name), encoding=file.encoding)
    if not path.is_file():
        raise AtrbmError(f"{file.path.parent} has no {name}")
    return File(path, encoding=file.encoding)


def _sound(name: str, wanted: str, path: Path) -> tuple[File, str | None]:
    """The checked file. A damaged download is replaced, once a good one has arrived."""
    source = SOURCES[name]
    packed = source.files[wanted]
    try:
        file = _inside(path, wanted)
        return file, _check(name, source, wanted, file)
    except AtrbmError as damage:
        root = cache_folder()
        ours = root is not None and root != data_folder() and path == root / name / packed
        if not ours or packed not in source.sha256:
            raise
        try:
            return _inside(download(name, source, packed), wanted), None
        except Unavailable:
            raise damage from None


def _places(name: str, wanted: str, packed: str) -> Iterator[Path]:
    for get in (data_folder, cache_folder):
        if root := get():
            # Unzipping by hand often leaves a folder inside one of the same name.
            for folder in (root / name, root / name / name, root):
                # A bare ratings.csv at the top may be anyone's.
                if folder != root or root.name == name or not packed.endswith(".zip"):
                    yield from (folder / wanted, folder / f"{wanted}.gz")
                yield folder / packed


def _inside(path: Path, wanted: str) -> File:
    if path.suffix != ".zip":
        return File(path)
    with File(path).open() as stream, zipfile.ZipFile(stream) as archive:
        members = [member for member in archive.namelist() if PurePosixPath(member).name == wanted]
    if not members:
        raise AtrbmError(f"{path} holds no {wanted}; delete it and fetch it again")
    return File(path, min(members, key=len))


def _check(name: str, source: Source, wanted: str, file: File) -> str | None:
    """Refuse a file that is not the published one; give a note on one that may not be."""
    pin = source.sha256.get(file.path.name)
    if pin and pin == (File(file.path) if file.member else file).sha256:
        return None
    digest, lines = hashlib.sha256(), 0
    if wanted in source.sha256 or wanted in source.lines:  # it may only be packed differently
        block = b""
        for block in file.blocks():
            digest.update(block)
            lines += block.count(b"\n")
        lines += not block.endswith(b"\n")

    if wanted in source.sha256:
        if digest.hexdigest() == source.sha256[wanted]:
            return None
        fault = "its SHA-256 differs"
    elif wanted in source.lines and lines != source.lines[wanted]:
        fault = f"it has {lines:,} lines, not {source.lines[wanted]:,}"
    elif pin and not file.member:
        fault = "its SHA-256 differs"
    else:
        return f"{file.name} has no published digest to check; its SHA-256 is {file.sha256}."
    if switched_on("ATRBM_TRUST_FILES"):
        return f"{file.name} is NOT the published {name} file ({fault}): SHA-256 {file.sha256}."
    raise AtrbmError(
        f"{file.path} is cut off or is not {name}'s {wanted} ({fault}); delete it and fetch it "
        f"again from {source.url}{source.files[wanted]}, or set ATRBM_TRUST_FILES=1 to use it"
    )
