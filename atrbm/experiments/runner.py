"""Runs tasks side by side, here or on a Dask cluster, and keeps each result as it arrives."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm.data import Dataset
from atrbm.errors import AtrbmError
from atrbm.files import replacing

Task = Callable[..., pd.DataFrame]
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "jax", "optax", "implicit", "scikit-surprise")


@dataclass(frozen=True)
class Runner:
    store: Path | None = None  # None: keep nothing
    scheduler: str | None = None  # the address of a Dask scheduler
    jobs: int | None = None  # processes on this machine; None: one a core, up to 16

    def map(self, function: Task, tasks: Sequence[tuple], label: str = "") -> list[pd.DataFrame]:
        """`[function(*task) for task in tasks]`, each on one thread and at most once.

        `function` is a module-level function of this package that returns a DataFrame. A result
        is stored under a digest of the package's code and the task, which must hold everything
        that it depends on: data sets, arrays, settings and plain values.
        """
        paths = [self._path(function, task) for task in tasks]
        results = {i: found for i, path in enumerate(paths) if (found := _read(path)) is not None}
        calls = [(i, function, task) for i, task in enumerate(tasks) if i not in results]
        for i, result in self._run(calls, label):
            results[i] = result
            if path := paths[i]:
                with replacing(path) as file:
                    result.to_parquet(file, write_page_checksum=True)
        return [results[i] for i in range(len(tasks))]

    def _run(self, calls: list[tuple], label: str) -> Iterator[tuple[int, pd.DataFrame]]:
        if not calls or (self.jobs == 1 and not self.scheduler and not self.store):
            yield from ((i, function(*task)) for i, function, task in calls)  # needs no library
            return
        import joblib
        from tqdm import tqdm

        with ExitStack() as stack:
            jobs = self.jobs or min(joblib.cpu_count(), 16)
            if self.scheduler:
                stack.enter_context(connect(self.scheduler))
                stack.enter_context(joblib.parallel_config("dask"))
                jobs = -1
            options = {"return_as": "generator_unordered", "batch_size": 1, "max_nbytes": None}
            # Inside a partial, data travels with its task. Data scattered apart from it would be
            # lost with a worker.
            work = (joblib.delayed(partial(_call, code_digest(), *call))() for call in calls)
            finished = joblib.Parallel(jobs, **options)(work)
            yield from tqdm(finished, label, len(calls), file=sys.stderr, delay=1, mininterval=1)

    def _path(self, function: Task, task: tuple) -> Path | None:
        if self.store is None:
            return None
        parts = (code_digest(), versions(), function.__module__, function.__name__, _plain(task))
        return self.store / f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:32]}.parquet"


def connect(address: str) -> Any:
    """A client of the Dask scheduler."""
    try:
        from distributed import Client

        return Client(address, timeout=10)
    except ImportError as error:
        raise AtrbmError('a scheduler needs Dask: pip install ".[dask]" in the project') from error
    except (OSError, ValueError) as error:
        raise AtrbmError(f"no Dask scheduler answers at {address}") from error


@cache
def code_digest() -> str:
    """SHA-256 of the code that computes: all but the command line and what only draws."""
    package = Path(__file__).parents[1]
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py"))
    kept = [name for name in names if not name.startswith(("report/", "cli", "reproduce"))]
    text = "".join(name + (package / name).read_text(encoding="utf-8") for name in kept)
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    """Of the installed libraries that results depend on."""
    found = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def _call(code: str, index: int, function: Task, task: tuple) -> tuple[int, pd.DataFrame]:
    from joblib.externals.loky import process_executor
    from threadpoolctl import threadpool_limits

    # joblib takes 300 MB of growth for a leak and restarts the worker. Importing JAX is more.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2**30
    if code != code_digest():
        raise AtrbmError("a worker has other atrbm code than this process; restart or update it")
    with threadpool_limits(1):
        return index, function(*task)


def _plain(value: Any) -> Any:
    """`value` in a form whose repr is complete, and the same in every process."""
    if isinstance(value, Dataset):
        return value.name, value.digest
    if isinstance(value, dict):
        return _plain(list(value.items()))
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if hasattr(value, "shape"):
        import joblib

        return joblib.hash(value)
    return value


def _read(path: Path | None) -> pd.DataFrame | None:
    """A stored result. One that is missing or damaged is computed again."""
    if path is not None and path.exists():
        with suppress(OSError, ValueError):
            return pd.read_parquet(path, page_checksum_verification=True)
    return None
