"""Executes the notebooks apart from earlier results, and publishes their files only on success."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

from atrbm.errors import AtrbmError, unknown
from atrbm.files import shipped


def notebooks(only: Sequence[str] = (), everything: bool = False) -> list[Path]:
    """Notebooks 01–06, all of them, or those with these numbers."""
    found = {path.name[:2]: path for path in sorted(shipped("notebooks").glob("[0-9]*.ipynb"))}
    numbers = [name.partition("_")[0].zfill(2) for name in only]
    for name, number in zip(only, numbers, strict=True):
        if number not in found:
            raise unknown("notebook", name, found)
    return [found[number] for number in numbers or list(found)[: None if everything else 6]]


def reproduce(paths: Sequence[Path], out: Path, parameters: Mapping[str, Any]) -> Path:
    """Run the notebooks with these parameters, and return the folder that holds the results."""
    import pyarrow

    from atrbm.report.page import write_report

    final, store = _checked(paths, out, parameters)
    pyarrow.default_memory_pool().release_unused()  # the kernels need the data's memory

    with _staging(final) as staging, _own_kernel() as kernel:
        # Whatever could be downloaded has been, so the kernels do not try again.
        with patch.dict(os.environ, ATRBM_STORE=str(store), ATRBM_OFFLINE="1"):
            for i, path in enumerate(paths):
                fresh = {"fresh": True} if parameters.get("fresh") and not i else {}
                rest = {name: value for name, value in parameters.items() if name != "fresh"}
                _execute(path, staging, final, rest | fresh | {"out": str(staging)}, kernel)
        new = [path for path in staging.rglob("*") if path.is_file()]
        write_report(staging / "report.html", [*final.glob("*.*"), *new])
        for file in [*new, staging / "report.html"]:
            file.replace(final / file.name)
    return final


def _checked(paths: Sequence[Path], out: Path, parameters: Mapping[str, Any]) -> tuple[Path, Any]:
    """Refuse bad input in one line, before any kernel starts. Returns the folder and its store."""
    from atrbm.experiments.runner import connect
    from atrbm.experiments.study import Study

    study = Study(**{**parameters, "out": out, "fresh": False})
    for experiment in study.experiments if any(path.name < "08" for path in paths) else ():
        experiment.users()
    if study.runner.scheduler:
        connect(study.runner.scheduler).close()
    for copy in (study.out / path.name for path in paths):
        if copy.is_file() and b'"injected-parameters"' not in copy.read_bytes():
            raise AtrbmError(f"{copy} is not from an earlier run; use another --out to keep it")
    print(study, file=sys.stderr)
    return study.out, study.runner.store


def _execute(path: Path, staging: Path, final: Path, parameters: dict, kernel: str) -> None:
    import nbformat
    import papermill
    from nbclient.exceptions import DeadKernelError

    print(f"{path.stem} …", file=sys.stderr, flush=True)
    start, executed = perf_counter(), staging / path.name
    options = {
        "progress_bar": False,
        "request_save_on_cell_execute": False,
        "autosave_cell_every": 0,
    }
    try:
        notebook = papermill.execute_notebook(
            path, executed, parameters, kernel_name=kernel, stderr_file=sys.stderr, **options
        )
    except papermill.PapermillExecutionError as error:
        kept = executed.replace(final / f"failed_{path.name}")
        cause = f"{error.ename}: {error.evalue}".partition("\n")[0]
        raise AtrbmError(f"{path.stem} stopped with {cause} (traceback in {kept})") from error
    except DeadKernelError as error:
        raise AtrbmError(f"{path.stem} was killed; if memory ran out, try --jobs 1") from error
    if any(cell.cell_type == "code" and not cell.execution_count for cell in notebook.cells):
        raise KeyboardInterrupt  # papermill returns quietly from an interrupted cell
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if "outputs" in cell:  # progress bars
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        if "injected-parameters" in cell.metadata.tags:
            cell.source = cell.source.replace(".running", "")
    notebook.metadata.pop("papermill")
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    nbformat.write(notebook, executed)
    (final / f"failed_{path.name}").unlink(missing_ok=True)
    print(f"{path.stem} took {perf_counter() - start:.0f} s", file=sys.stderr)


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """An empty folder inside `out`, which one run holds at a time."""
    from filelock import FileLock, Timeout

    out.mkdir(parents=True, exist_ok=True)
    staging = out / ".running"
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise AtrbmError(f"another run is writing to {out}; wait, or use another --out") from error
    with lock:
        shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _own_kernel() -> Iterator[str]:
    """The name of a Jupyter kernel that is this very Python, whatever else is registered."""
    from ipykernel.kernelspec import write_kernel_spec

    with tempfile.TemporaryDirectory() as folder:
        hush = "import logging; logging.getLogger('asyncio').disabled = True"  # noise at shutdown
        quiet = ["--log-level=CRITICAL", "--HistoryManager.enabled=False", "-c", hush]
        write_kernel_spec(Path(folder, "kernels", "atrbm"), extra_arguments=quiet)
        with patch.dict(os.environ, JUPYTER_PATH=folder):
            yield "atrbm"


def copy_notebooks(folder: Path) -> Iterator[str]:
    """Copy the notebooks out. One that is there already is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks(everything=True):
        if (folder / path.name).exists():
            yield f"kept your {folder / path.name}"
        else:
            yield f"wrote {shutil.copyfile(path, folder / path.name)}"
