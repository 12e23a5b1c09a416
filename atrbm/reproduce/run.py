"""Executes the notebooks apart from earlier results, and publishes their files only on success."""

import hashlib
import inspect
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import pyarrow

from atrbm.errors import AtrbmError
from atrbm.experiments.runner import connect
from atrbm.experiments.store import Store
from atrbm.experiments.study import Study
from atrbm.files import write_text
from atrbm.report import folder, page
from atrbm.report.folder import REPORT, Record, Run
from atrbm.reproduce import notebooks
from atrbm.studies.follow_up import chances
from atrbm.studies.ratings.experiment import Splits


def reproduce(
    paths: Sequence[Path], out: Path, given: Mapping[str, Any], all_that_fit: bool = False
) -> Path:
    """Run the notebooks with the `given` parameters, and return the folder of the results.

    With `all_that_fit`, a notebook that cannot run on the data is left out.
    """
    # Every parameter is passed, so that none is left to what a saved notebook happens to hold.
    defaults = {name: one.default for name, one in inspect.signature(Study).parameters.items()}
    parameters: dict[str, Any] = defaults | dict(given) | {"fresh": False}
    parameters["out"] = out
    study = Study(**parameters)
    if all_that_fit:
        unfit = {"10": chances.obstacle(study)}
        if any(data.kind != "stars" for data in study.datasets):
            unfit["08"] = "counts and clicks have no ratings to predict"
        for number in sorted(filter(unfit.get, unfit)):
            print(f"Notebook {number} is not run: {unfit[number]}.", file=sys.stderr)
        paths = [path for path in paths if not unfit.get(path.name[:2])]
    _check(study, paths)
    print(study, file=sys.stderr)
    final, run, store = study.out, study.record(), Path(study.runner.store or "")
    widths = [len(data.tag_names) for data in study.datasets if data.tag_names]
    del study
    pyarrow.default_memory_pool().release_unused()  # the kernels need the data's memory

    with _staging(final) as staging, notebooks.Kernels(store) as kernels:
        # A study that falls back on simulated data writes one folder further down.
        new = Record(staging / final.relative_to(out))
        if given.get("fresh"):
            Store(store).clear()
        if len(paths) > 1 and parameters["jobs"] != 1:
            kernels.warm_up(widths)
        for path in paths:
            print(f"{path.stem} …", file=sys.stderr, flush=True)
            start, these = perf_counter(), parameters | {"out": str(staging)}
            kernels.execute(path, these, new.folder / path.name, shown_out=out, failures=final)
            new = _with_notebook(new, path, run)
            print(f"{path.stem} took {perf_counter() - start:.0f} s", file=sys.stderr)
        _add_report(new, final, run, out)
        _publish(new, final)
    return final


def _check(study: Study, paths: Sequence[Path]) -> None:
    """Refuse, before any work, whatever one of the notebooks would refuse."""
    numbers = {path.name[:2] for path in paths}
    if "08" in numbers:
        Splits.of(study)
    if "10" in numbers:
        chances.experiments(study)
    if numbers != {"08"}:
        for experiment in study.experiments:
            experiment.users()
    if study.runner.scheduler:
        connect(study.runner.scheduler).close()
    for copy in (study.out / path.name for path in paths):
        if copy.is_file() and b'"injected-parameters"' not in copy.read_bytes():
            raise AtrbmError(f"{copy} is not from an earlier run; use another --out to keep it")


def _with_notebook(before: Record, path: Path, run: Run) -> Record:
    """The staged files now that this notebook has run, if it ran on what the command asked for."""
    now = Record.read(before.folder)
    if now.of_the_study(run) != now.entries:
        raise AtrbmError(
            f"{path.name} ran with other data, seed or settings than the command's; it may set "
            "them only in its parameters cell"
        )
    its_own = [entry.run for file, entry in now.entries.items() if file not in before.entries]
    results = [entry.content for file, entry in now.entries.items() if file not in before.entries]
    made_of = [path.read_text(encoding="utf-8"), run["code_sha256"], *results]
    content = hashlib.sha256("".join(made_of).encode()).hexdigest()
    now.add(path.name, its_own[-1] if its_own else run, content=content)
    now.write()
    return now


def _add_report(new: Record, final: Path, run: Run, out: Path) -> None:
    results = {}
    for file, entry in Record.read(final).of_the_study(run).items():
        if file != REPORT:
            results[file] = page.Result(final / file, entry, is_new=False)
    for file, entry in new.entries.items():
        results[file] = page.Result(new.folder / file, entry, is_new=True)
    write_text(new.folder / REPORT, page.report(results, run, out))
    new.add(REPORT, run)
    new.write()


def _publish(new: Record, final: Path) -> None:
    try:
        said = folder.publish(new, final)
    except AtrbmError as error:
        kept = new.folder.rename(folder.free_name(final / "unpublished"))
        raise AtrbmError(f"{error}; the new results are in {kept}") from error
    for line in said:
        print(line, file=sys.stderr)


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    """An empty folder inside `out`, which one run holds at a time."""
    staging = out / ".running"
    with folder.locked(out):
        shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
        staging.mkdir()
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
