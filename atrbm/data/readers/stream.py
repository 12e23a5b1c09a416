"""A file on disk, gzipped or inside a zip, as bytes or lines, within the size limits."""

import gzip
import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any

from atrbm.data.description import settle
from atrbm.errors import AtrbmError

MAX_BYTES = 32 * 2**30
MAX_LINE = 8 * 2**20  # characters
MAX_EXPANSION = 200  # real files unpack to between 3 and 20 times their size


@dataclass(frozen=True)
class File:
    """Whatever goes wrong in reading it becomes one line for the user."""

    path: Path
    member: str | None = None  # its name inside `path`, if that is a zip
    encoding: str | None = None  # None: UTF-8

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @cached_property
    def size(self) -> int:
        """Bytes on disk."""
        size = self.path.stat().st_size
        if size > MAX_BYTES:
            raise AtrbmError(
                f"{self.path.name} is past the limit of {MAX_BYTES >> 30} GiB; take a part of it"
            )
        return size

    @cached_property
    def sha256(self) -> str:
        with self.open(gunzip=False) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def check_unpacked(self, size: int) -> None:
        if size > 2 * MAX_LINE + MAX_EXPANSION * self.size:
            raise AtrbmError(
                f"{self.path.name} unpacks past the limit of {MAX_EXPANSION} times its size; "
                "if it is sound, unpack it or save it as CSV"
            )

    @contextmanager
    def open(self, gunzip: bool = True) -> Iterator[Any]:
        """The bytes."""
        try:
            if not self.size:
                raise AtrbmError(f"{self.path.name} is empty")
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.path.open("rb"))
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    self.check_unpacked(archive.getinfo(self.member).file_size)
                    stream = stack.enter_context(archive.open(self.member))
                elif gunzip and self.name.lower().endswith(".gz"):
                    stream = stack.enter_context(gzip.open(stream))
                yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
            problem = f"is cut off or damaged ({error}); copy or download it again"
            raise AtrbmError(f"{self.path.name} {problem}") from error
        except UnicodeError as error:
            raise AtrbmError(f"{self.name} is not {self.encoding} text: {error}") from error
        except OSError as error:
            raise AtrbmError(f"cannot read {self.path.name}: {error.strerror or error}") from error

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes, a piece at a time."""
        with self.open() as stream:
            for block in iter(partial(stream.read, 2**20), b""):
                self.check_unpacked(stream.tell())
                yield block

    def lines(self) -> Iterator[str]:
        """Each line with its line break."""
        with self.open() as stream:
            # surrogateescape carries a bad byte as far as its own line, which can then be named.
            text = io.TextIOWrapper(stream, self.encoding or "utf-8", "surrogateescape", newline="")
            read = checked = 0
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
                read += len(line)
                if read - checked > MAX_LINE:
                    self._check_length(number, line)
                    self.check_unpacked(checked := read)
                if not line.isascii() or "\0" in line:
                    self._check_text(number, line)
                yield line.removeprefix("\ufeff") if number == 1 else line

    def _check_length(self, number: int, line: str) -> None:
        if len(line) > MAX_LINE:
            raise AtrbmError(
                f"{self.name}, line {number}: past the limit of {MAX_LINE:,} characters a line; "
                "the file must have one record on each line"
            )

    def _check_text(self, number: int, line: str) -> None:
        try:
            line.encode()
            at = line.find("\0")
        except UnicodeEncodeError as error:
            at = error.start
        if at >= 0:
            usual = "utf-16" if "\0" in line else "cp1252"
            near = line[max(at - 12, 0) : at + 12].encode(errors="surrogateescape")
            cures = f'save it as "CSV UTF-8", or name its encoding, as in: {settle(encoding=usual)}'
            raise AtrbmError(
                f"{self.name}, line {number}: {repr(near)[1:]} is not "
                f"{self.encoding or 'UTF-8'} text; {cures}"
            )
