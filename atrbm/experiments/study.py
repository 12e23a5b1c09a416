"""What a notebook's parameters ask for: the data sets, the output folder and the runner."""

import ast
import inspect
import math
import os
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from atrbm.data import Dataset, Unavailable, load
from atrbm.errors import AtrbmError, unknown
from atrbm.experiments.experiment import Experiment, parse_users
from atrbm.experiments.record import record_of
from atrbm.experiments.runner import Runner
from atrbm.experiments.store import Store
from atrbm.models.registry import labelled
from atrbm.models.text import listed, pairs
from atrbm.parameters import Count, CountOrZero, checked, given
from atrbm.rbm.gpu_checks import check_backend
from atrbm.settings import Settings, as_settings

DEFAULT_DATA = ("ml-latest-small", "cds-20core")
DEFAULT_RUNS = 10


class Study:
    """The first cell of every notebook. Each parameter may also be text, as papermill gives it.

    Parameters:
        dataset: names, folders or `Dataset`s; by default ml-latest-small and cds-20core.
        out: the folder for the results; by default "results".
        backend: "numpy" (the default) or "cupy".
        seed: 0.
        n_runs: by default 10, and five splits in notebook 08.
        users: "all", "heaviest:N" or "random:N"; by default each table's own choice.
        algorithms: the rows, in place of the paper's: anything that `make_model` takes.
        model: rows to add to both tables, in the same forms.
        settings: a `Settings`, or changes such as {"epochs": 5} or "epochs=5".
        columns: the headers of your files, such as {"user": "Customer"}.
        scheduler: the address of a Dask scheduler; by default none.
        jobs: processes; by default one a core.
        fresh: False. True discards the stored results first.
    """

    def __init__(
        self,
        dataset: Any = None,
        out: str | Path = "results",
        *,
        backend: str = "numpy",
        seed: int = 0,
        n_runs: int | None = None,
        users: str | None = None,
        algorithms: Any = None,
        model: Any = None,
        settings: Settings | str | Mapping[str, Any] | None = None,
        columns: str | Mapping[str, str] | None = None,
        scheduler: str | None = None,
        jobs: int | None = None,
        fresh: bool = False,
    ):
        check_backend(backend)
        self.backend, self.users = backend, users
        self.seed = checked("seed", seed, CountOrZero)
        self.runs_asked = checked("n_runs", n_runs, Count | None)
        self.n_runs = self.runs_asked or DEFAULT_RUNS
        if users is not None:
            parse_users(users)
        self.settings = as_settings(settings if isinstance(settings, Settings) else pairs(settings))
        # Kept as they were given, so that a model's file is read anew for each table.
        self.algorithms, self.models = _distinct(algorithms), _distinct(model)
        labelled(self.algorithms + self.models)

        self.notes: list[str] = []  # for every table and figure
        if isinstance(out, int | float):
            raise _read_as_a_number("out", out)
        self.out = Path(out)
        self.columns = {ours: str(theirs) for ours, theirs in pairs(columns, typed=False).items()}
        dataset = _folder_named(dataset) if isinstance(dataset, int | float) else dataset
        is_one_path = isinstance(dataset, str) and dataset and os.path.exists(dataset)
        self.sources = [dataset] if is_one_path else _distinct(dataset)
        self.datasets = [self._load(source) for source in self.sources] or self._default_data()
        if len({data.name for data in self.datasets}) < len(self.datasets):
            raise AtrbmError("two of the data sets have the same name; rename a folder")

        store = Path(os.environ.get("ATRBM_STORE") or self.out / ".store")
        self.runner = Runner(store, scheduler, jobs)
        self.experiments = [self.experiment(data) for data in self.datasets]
        if fresh:
            Store(store).clear()

    @classmethod
    def from_notebook(cls, dataset: Any, **parameters: Any) -> Self:
        """`Study(dataset, **parameters)`, unless papermill was given a misspelt parameter."""
        cells_run = getattr(sys.modules["__main__"], "In", ())
        _check_injected(cells_run, list(inspect.signature(cls).parameters))
        return cls(dataset, **parameters)

    def experiment(self, data: Dataset) -> Experiment:
        """The study's settings, seed and runner, on any `data`."""
        return Experiment(data, self.settings, self.seed, self.n_runs, self.backend, self.runner)

    def affordable(self, kind: str, most: int | None = None) -> str:
        """The users that were asked for; or else the choice that is affordable on every data set.

        Parameters:
            kind: the protocol, "ranking" or "search".
            most: users; by default there is no limit but the time.
        """
        choices = [experiment.affordable(kind, most) for experiment in self.experiments]
        return self.users or min(choices, key=lambda choice: parse_users(choice)[1] or math.inf)

    def save(self, name: str, *things: Any, findings: Sequence[str] = (), **facts: Any) -> None:
        """Write results into the output folder, with the record of what made them.

        Parameters:
            name: the files' name, without an ending; or FOLDER/NAME, one folder further down.
            *things: a frame becomes CSV, a figure PNG and PDF, a table HTML, Markdown and LaTeX.
            findings: sentences for the opening of the report.
            **facts: entries of the record in which this result differs from the study.
        """
        from atrbm.report import folder

        for line in folder.save(self.out, {name: things}, self.record() | facts, findings):
            print(line, file=sys.stderr)

    def record(self) -> dict[str, Any]:
        """What makes this study's results: versions, settings, seeds, data and hardware."""
        rows = labelled(self.algorithms + self.models)
        record = record_of(self.experiments, rows, self.users, self.notes)
        return record | {"command": self._command()}

    def __repr__(self) -> str:
        data = ", ".join(data.name for data in self.datasets)
        return "\n".join([f"{data}; seed {self.seed}", *self.notes])

    def _command(self) -> str | None:
        """The command line for this study; None if part of it exists only in this process."""
        if not all(isinstance(one, str) for one in self.sources + self.algorithms + self.models):
            return None
        changes = given(self.settings) | {"seed": self.seed or None, "n_runs": self.runs_asked}
        options = {
            "--set": [f"{name}={value}" for name, value in changes.items() if value is not None],
            "--users": listed(self.users),
            "--algorithms": self.algorithms,
            "--model": self.models,
            "--columns": [f"{ours}={theirs}" for ours, theirs in self.columns.items()],
            "--backend": [] if self.backend == "numpy" else [self.backend],
        }
        words = ["atrbm", "reproduce", *self.sources]
        for option, values in options.items():
            if values:
                words += [option, ",".join(values)]
        return shlex.join(words)

    def _load(self, source: Any) -> Dataset:
        return source if isinstance(source, Dataset) else load(source, self.columns or None)

    def _default_data(self) -> list[Dataset]:
        found, missing = [], []
        for name in DEFAULT_DATA:
            try:
                found.append(load(name))
            except Unavailable:
                missing.append(name)
        if missing:
            self.notes.append(
                f"{'Not run:' if found else 'SIMULATED DATA in place of'} {' and '.join(missing)}, "
                "neither on disk nor downloadable. 'atrbm fetch NAME' gets a data set, or says "
                "where to put its files."
            )
        if not found:
            self.out /= "simulated"
        return found or [load("simulated")]


def _folder_named(number: float) -> str:
    """The one folder here whose name papermill would turn into this number, as 007 into 7."""
    names = []
    for name in os.listdir():
        with suppress(ValueError):
            if float(name) == number:
                names.append(name)
    if len(names) != 1:
        raise _read_as_a_number("dataset", number)
    return names[0]


def _read_as_a_number(parameter: str, number: float) -> AtrbmError:
    return AtrbmError(
        f"{parameter} came as a number, {number}, so its spelling is lost; give it as text, which "
        f"in papermill is -r {parameter} NAME"
    )


def _distinct(value: Any) -> list:
    """A list in which no text stands twice."""
    found: list = []
    for one in listed(value):
        one = str(one) if isinstance(one, Path | int) else one
        if not (isinstance(one, str) and one in [seen for seen in found if isinstance(seen, str)]):
            found.append(one)
    return found


def _check_injected(cells: Iterable[str], known: Sequence[str]) -> None:
    """Refuse an unknown name in the cell that papermill injects; it would only warn."""
    for cell in cells:
        if cell.startswith("# Parameters\n"):
            for statement in ast.parse(cell).body:
                match statement:
                    case ast.Assign([ast.Name(name)]) if name not in known:
                        raise unknown("parameter", name, known)
