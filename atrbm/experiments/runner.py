"""Runs tasks side by side, here or on a Dask cluster, and keeps each result as it arrives."""

import io
import os
import pickle
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from atrbm import provenance
from atrbm.errors import AtrbmError
from atrbm.experiments.progress import announce, progress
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

    @classmethod
    def run_together(cls, tasks: Sequence[Self]) -> list[pd.DataFrame]:
        """The results of `tasks` that are of one company."""
        return [task.run() for task in tasks]

    def company(self) -> Hashable:
        """Equal for tasks that are done sooner together than apart."""
        return id(self)

    def on_gpu(self) -> bool:
        """Whether the task needs the GPU, which one process feeds."""
        return False

    def seconds(self) -> float:
        """An estimate of the task's time on one core; 0 if there is none."""
        return 0.0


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
        cores = min(self._processes(), len(waiting))
        if self.scheduler or any(task.on_gpu() for task in waiting.values()):
            cores = 1  # there is no estimate for those, so say what a CPU would need
        announce(label, sum(task.seconds() for task in waiting.values()), cores)
        for number, result, files in self._run(waiting, names, label):
            results[number] = result
            if store and (name := names[number]) and files is not None:
                store.write(name, result, files)
        return [results[number] for number in range(len(tasks))]

    def _run(
        self, tasks: Mapping[int, Task], names: Sequence[Name | None], label: str
    ) -> Iterator[tuple]:
        here: list[dict[int, Task]] = []
        travelling: list[dict[int, Task]] = []
        for company in self._companies(tasks, names):
            first, task = next(iter(company.items()))
            has_workers = self._processes() > 1 and not task.on_gpu()
            travels = names[first] and (self.scheduler or has_workers)
            (travelling if travels else here).append(company)

        with progress(label, len(tasks)) as advance:
            for company in here:  # first, so that a slip in a cell shows at once
                yield from _run_here(company, names, self._processes())
                advance(len(company))
            # Inside a partial, data travels with its task. Data scattered apart from it would be
            # lost with a worker.
            code = next((name.code for name in names if name), "")
            calls = (partial(_run_sent, _packed(company), code) for company in travelling)
            for outcomes in self._elsewhere(calls) if travelling else ():
                yield from outcomes
                advance(len(outcomes))

    def _companies(
        self, tasks: Mapping[int, Task], names: Sequence[Name | None]
    ) -> list[dict[int, Task]]:
        """The tasks that run together, by their numbers; each alone if a core would be idle."""
        companies: dict[Hashable, dict[int, Task]] = defaultdict(dict)
        for number, task in tasks.items():
            companies[task.company(), task.on_gpu(), bool(names[number])][number] = task
        if len(companies) < self._processes():
            return [{number: task} for number, task in tasks.items()]
        return list(companies.values())

    def _processes(self) -> int:
        if self.jobs:
            return self.jobs
        import joblib

        return min(joblib.cpu_count(), 16)

    def _elsewhere(self, calls: Iterator[partial]) -> Iterator[list[tuple]]:
        import joblib

        with ExitStack() as stack:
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


def _run_here(tasks: Mapping[int, Task], names: Any, threads: int = 1) -> list[tuple]:
    """Each task's number, result, and user's files behind it; None if it must not be stored."""
    first = next(iter(tasks.values()))
    # The process that feeds a GPU has no workers beside it, and scores on every core.
    with ONE_AT_A_TIME, nullcontext() if first.on_gpu() else _one_blas_thread():
        allowance = THREADS.set(1 if first.on_gpu() else threads)
        try:
            results = first.run_together(list(tasks.values()))
        finally:
            THREADS.reset(allowance)
    outcomes, is_unchanged = [], not provenance.changes()
    for number, result in zip(tasks, results, strict=True):
        name = names[number]
        still_true = name and name.is_current() and is_unchanged
        outcomes.append((number, result, name.files_read() if still_true else None))
    return outcomes


def _run_sent(packed: bytes, code: str) -> list[tuple]:
    if code != provenance.code_digest() or provenance.changes():
        raise AtrbmError("a worker has other atrbm code than this process; restart or update it")
    with ONE_AT_A_TIME:
        tasks = pickle.loads(packed)
        return _run_here(tasks, {number: name_of(task, code) for number, task in tasks.items()})


class _TaskPickler(pickle.Pickler):
    """Sends a class from a model file as the file's path, for the worker to load."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type) and (file := file_of(thing)):
            return load_class, (str(file.path), thing.__name__, file.read)
        return NotImplemented


def _packed(tasks: Mapping[int, Task]) -> bytes:
    stream = io.BytesIO()
    _TaskPickler(stream, pickle.HIGHEST_PROTOCOL).dump(tasks)
    return stream.getvalue()


def _start_worker(parent: int, folder: str) -> None:
    """Work in the parent's folder, and end when the parent does, however that comes about."""
    import psutil
    from joblib.externals.loky import process_executor

    # joblib would take the first large task for a leak, and replace the worker with a warning.
    process_executor._MAX_MEMORY_LEAK_SIZE = 2**62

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
