"""Runs tasks side by side, here or on a Dask cluster, and keeps each result as it arrives."""

import io
import os
import pickle
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm import provenance
from atrbm.errors import AtrbmError
from atrbm.experiments.progress import progress
from atrbm.experiments.store import Name, Store, name_of
from atrbm.models.own_files import file_of, load_class
from atrbm.parameters import Count, checked
from atrbm.rbm.many import THREADS

ONE_AT_A_TIME = threading.RLock()  # a Dask worker with several threads would distort the times


class Task:
    """A piece of work. Its attributes hold everything that its result depends on."""

    def run(self) -> pd.DataFrame:
        """Do the work."""
        raise NotImplementedError


@dataclass(frozen=True)
class Runner:
    """Where tasks run, and where their results are kept.

    Parameters:
        store: a folder for finished results; None keeps nothing.
        scheduler: the address of a Dask scheduler; None runs on this machine.
        jobs: processes on this machine; None is one a core, up to 16.
    """

    store: str | Path | None = None
    scheduler: str | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        checked("jobs", self.jobs, Count | None)

    def map(self, tasks: Sequence[Task], label: str = "") -> list[pd.DataFrame]:
        """Each task's result, computed on one thread and at most once.

        A task whose code was defined or patched in this process has no name that another process
        would understand. It runs here, with `jobs` threads for its RBMs, and is never stored.
        """
        code = None if provenance.changes() else provenance.code_digest()
        names = [name_of(task, code) if code else None for task in tasks]
        store = Store(Path(self.store)) if self.store else None
        results = {}
        for number, name in enumerate(names):
            if store and name and (stored := store.read(name)) is not None:
                results[number] = stored
        waiting = {number: task for number, task in enumerate(tasks) if number not in results}
        for number, result, files in self._run(waiting, names, label):
            results[number] = result
            if store and (name := names[number]) and files is not None:
                store.write(name, result, files)
        return [results[number] for number in range(len(tasks))]

    def _run(
        self, tasks: Mapping[int, Task], names: Sequence[Name | None], label: str
    ) -> Iterator[tuple]:
        travelling = {}
        if self.scheduler or self._processes() > 1:
            travelling = {number: name for number in tasks if (name := names[number])}
        with progress(label, len(tasks)) as advance:
            for number, task in tasks.items():  # first, so that a slip in a cell shows at once
                if number not in travelling:
                    yield _run_here(number, task, names[number], self._processes())
                    advance()
            # Inside a partial, data travels with its task. Data scattered apart from it would be
            # lost with a worker.
            calls = (
                partial(_run_sent, number, _packed(tasks[number]), name.code)
                for number, name in travelling.items()
            )
            for outcome in self._elsewhere(calls) if travelling else ():
                yield outcome
                advance()

    def _processes(self) -> int:
        if self.jobs:
            return self.jobs
        import joblib

        return min(joblib.cpu_count(), 16)

    def _elsewhere(self, calls: Iterator[partial]) -> Iterator[tuple]:
        import joblib

        with ExitStack() as stack:
            # joblib takes the memory of importing JAX for a leak, and replaces the worker.
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            options: dict[str, Any] = {"return_as": "generator_unordered", "batch_size": 1}
            if self.scheduler:
                stack.enter_context(connect(self.scheduler))
                stack.enter_context(joblib.parallel_config("dask"))
                parallel = joblib.Parallel(-1, **options)
            else:
                options |= {"initializer": _start_worker, "initargs": (os.getpid(), os.getcwd())}
                parallel = joblib.Parallel(self._processes(), max_nbytes=None, **options)
            yield from parallel(joblib.delayed(call)() for call in calls)


def connect(address: str) -> Any:
    """A client of the Dask scheduler."""
    try:
        from distributed import Client

        return Client(address, timeout=10)
    except ImportError as error:
        raise AtrbmError('a scheduler needs Dask: pip install ".[dask]" in the project') from error
    except (OSError, ValueError) as error:
        raise AtrbmError(f"no Dask scheduler answers at {address}") from error


def _run_here(number: int, task: Task, name: Name | None, threads: int = 1) -> tuple:
    """The number, the result, and the user's files behind it; None if it must not be stored."""
    with ONE_AT_A_TIME, _one_blas_thread():
        allowance = THREADS.set(threads)
        try:
            result = task.run()
        finally:
            THREADS.reset(allowance)
    still_true = name and name.is_current() and not provenance.changes()
    return number, result, name.files_read() if name and still_true else None


def _run_sent(number: int, packed: bytes, code: str) -> tuple:
    if code != provenance.code_digest() or provenance.changes():
        raise AtrbmError("a worker has other atrbm code than this process; restart or update it")
    with ONE_AT_A_TIME:
        task = pickle.loads(packed)
        return _run_here(number, task, name_of(task, code))


class _TaskPickler(pickle.Pickler):
    """Sends a class from a model file as the file's path, for the worker to load."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type) and (file := file_of(thing)):
            return load_class, (str(file.path), thing.__name__, file.read)
        return NotImplemented


def _packed(task: Task) -> bytes:
    stream = io.BytesIO()
    _TaskPickler(stream, pickle.HIGHEST_PROTOCOL).dump(task)
    return stream.getvalue()


def _start_worker(parent: int, folder: str) -> None:
    """Work in the parent's folder, and end when the parent does, however that comes about."""
    import psutil

    def end_with_parent() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    os.chdir(folder)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _one_blas_thread() -> Any:
    """The RBM rows must run where only NumPy, SciPy, pandas and Numba are, as on a GPU cluster."""
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:
        return nullcontext()
    return threadpool_limits(1)
