"""The built-in models' finished results, each under a digest of the code and input that made it.

A user's own model may read anything, so its results are never stored.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from atrbm.data import Dataset
from atrbm.files import replacing
from atrbm.models.own_files import ModelFile, file_of
from atrbm.rbm import backend as backends
from atrbm.rbm.gpu_checks import kernel_works

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "implicit", "scikit-surprise")
PIECE = re.compile(r"atrbm-[0-9a-f]{32}\.parquet")


class Name(NamedTuple):
    """What a task is, to any process."""

    digest: str  # of the code, the libraries' versions and the task
    model_files: list[ModelFile]  # of the user's own models in it


@dataclass(frozen=True)
class Store:
    """A folder of pieces. It may hold other files, which are never touched."""

    folder: Path

    def read(self, name: Name) -> pd.DataFrame | None:
        """A stored result; None if it is missing or damaged."""
        with suppress(OSError, ValueError, KeyError):
            return pd.read_parquet(self._path(name), page_checksum_verification=True)
        return None

    def write(self, name: Name, result: pd.DataFrame) -> None:
        """Keep a result."""
        with replacing(self._path(name)) as partial:
            result.to_parquet(partial, write_page_checksum=True)

    def clear(self) -> None:
        """Delete the pieces."""
        for path in self.folder.glob("*"):
            if PIECE.fullmatch(path.name):
                path.unlink()

    def _path(self, name: Name) -> Path:
        return self.folder / f"atrbm-{name.digest[:32]}.parquet"


class _Unnamed(Exception):
    """Part of a task exists only in this process."""


def name_of(task: Any, code: str) -> Name | None:
    """None if the task holds anything but plain values, data, and classes from files on disk."""
    files: list[ModelFile] = []
    try:
        text = repr((code, versions(task.on_gpu()), _plain(task, files)))
    except _Unnamed, RecursionError:
        return None
    return Name(hashlib.sha256(text.encode()).hexdigest(), files)


@cache
def versions(on_gpu: bool) -> dict[str, str]:
    """Of the installed libraries that results depend on."""
    found = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    if on_gpu:
        found["cupy"] = backends.get("cupy").__version__
        if kernel_works():
            found["numba-cuda-mlir"] = import_module("numba_cuda_mlir").__version__
    return found


def _plain(value: Any, files: list[ModelFile]) -> Any:
    """`value` in a form whose repr is complete, and the same in every process."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple):
        return kind(_plain(part, files) for part in value)
    if kind is dict:
        return {"dict": _plain(list(value.items()), files)}
    if kind is Dataset:
        return value.name, value.digest
    if kind is np.ndarray and value.dtype != object:
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if file := file_of(value):
        if file not in files:
            files.append(file)
        return str(file.path), kind.__name__, _plain(vars(value), files)
    if kind.__module__.startswith("atrbm.") and hasattr(value, "__dict__"):
        return kind.__module__, kind.__name__, _plain(vars(value), files)
    raise _Unnamed
