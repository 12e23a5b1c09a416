"""Runs tasks side by side, here or on a Dask cluster, and keeps each result as it arrives."""

import io
import os
import pickle
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from atrbm import provenance
from atrbm.errors import AtrbmError
from atrbm.experiments.progress import announce, progress
from atrbm.experiments.store import Name, Store, name_of
from atrbm.models.own_files import file_of, load_class
from atrbm.parameters import Count, checked
from atrbm.rbm.many import THREADS

ONE_AT_A_TIME = threading.RLock()  # a Dask worker with several threads would distort the times
# A task's number, its result, and whether the package is known to be unedited after it.
type Outcome = tuple[int, pd.DataFrame, bool]


class Task:
    """A piece of work. Its attributes hold everything that its result depends on."""

    def run(self) -> pd.DataFrame:
        """Do the work."""
        raise NotImplementedError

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
        would understand. It runs here, with `jobs` threads for its RBMs.
        """
        code = provenance.running_digest()
        names = {n: name for n, task in enumerate(tasks) if code and (name := name_of(task, code))}
        storable = {n for n, name in names.items() if self.store and not name.model_files}
        store, results = Store(Path(self.store or "")), {}
        for number in storable:
            if (stored := store.read(names[number])) is not None:
                results[number] = stored
        waiting = {number: task for number, task in enumerate(tasks) if number not in results}

        cores = min(self._processes(), len(waiting))
        if self.scheduler or any(task.on_gpu() for task in waiting.values()):
            cores = 1  # there is no estimate for those, so say what a CPU would need
        announce(label, sum(task.seconds() for task in waiting.values()), cores)
        with progress(label, len(waiting)) as advance:
            for number, result, is_same_code in self._run(waiting, names, code):
                results[number] = result
                if number in storable and is_same_code:
                    store.write(names[number], result)
                advance(1)
        return [results[number] for number in range(len(tasks))]

    def _run(
        self, tasks: Mapping[int, Task], names: Mapping[int, Name], code: str | None
    ) -> Iterator[Outcome]:
        """Those that must stay here come first, so that a slip in a cell shows at once."""
        files = {file for name in names.values() for file in name.model_files}
        altered = {file for file in files if not file.is_current()}
        travelling = []
        for number, task in tasks.items():
            name = names.get(number)
            is_own = name is None or bool(name.model_files)
            has_workers = self.scheduler or (self._processes() > 1 and not task.on_gpu())
            if has_workers and name and altered.isdisjoint(name.model_files):
                travelling.append((number, task, is_own))
            else:
                result = _result(task, is_own, self._processes())
                yield number, result, bool(self.store) and provenance.running_digest() == code
        # Inside a partial, data travels with its task. Data scattered apart from it would be lost
        # with a worker.
        calls = (partial(_run_sent, n, _packed(task), own, code) for n, task, own in travelling)
        if travelling:
            yield from self._elsewhere(calls, code)

    def _processes(self) -> int:
        if self.jobs:
            return self.jobs
        import joblib

        return min(joblib.cpu_count(), 16)

    def _elsewhere(self, calls: Iterator[partial], code: str | None) -> Iterator[Outcome]:
        import joblib

        with ExitStack() as stack:
            options: dict[str, Any] = {"return_as": "generator_unordered", "batch_size": 1}
            if self.scheduler:
                stack.enter_context(connect(self.scheduler))
                stack.enter_context(joblib.parallel_config("dask"))
                parallel = joblib.Parallel(-1, **options)
            else:
                world = code, dict(os.environ)
                options["initializer"] = _start_worker
                options["initargs"] = os.getpid(), os.getcwd(), world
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


def _result(task: Task, is_own: bool, threads: int = 1) -> pd.DataFrame:
    """Run a task. One that `is_own` holds code of the user's, which must not patch the package."""
    no_patch = provenance.unpatched("a model of yours") if is_own else nullcontext()
    # The process that feeds a GPU has no workers beside it, and scores on every core.
    with ONE_AT_A_TIME, no_patch, nullcontext() if task.on_gpu() else _one_blas_thread():
        allowance = THREADS.set(1 if task.on_gpu() else threads)
        try:
            return task.run()
        finally:
            THREADS.reset(allowance)


def _run_sent(number: int, packed: bytes, is_own: bool, code: str | None) -> Outcome:
    """In a worker. Its files are checked before the task, and the code that it has loaded after."""
    with ONE_AT_A_TIME:
        if code == provenance.code_digest():
            result = _result(pickle.loads(packed), is_own)
            if code == provenance.running_digest():
                return number, result, True
    raise AtrbmError("a worker has other atrbm code than this process; restart or update it")


class _TaskPickler(pickle.Pickler):
    """Sends a class from a model file as the file's path, for the worker to load."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type) and (file := file_of(thing)):
            return load_class, (str(file.path), thing.__name__, file.digests)
        return NotImplemented


def _packed(task: Task) -> bytes:
    stream = io.BytesIO()
    _TaskPickler(stream, pickle.HIGHEST_PROTOCOL).dump(task)
    return stream.getvalue()


def _start_worker(parent: int, folder: str, world: object) -> None:
    """Work in the parent's folder, and end when the parent does, however that comes about.

    joblib keeps its workers until these arguments change. So they are replaced when the `world`
    does: the package's code, or the environment variables.
    """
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
