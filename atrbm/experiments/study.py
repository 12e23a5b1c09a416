"""What a notebook's parameters ask for: the data sets, the output folder and the runner."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import atrbm
from atrbm.data import Dataset, Unavailable, load
from atrbm.errors import AtrbmError
from atrbm.experiments.experiment import Experiment, parse_users
from atrbm.experiments.parameters import check_injected, names, pairs
from atrbm.experiments.runner import Runner, code_digest, versions
from atrbm.files import write_text
from atrbm.rbm import backend as backends
from atrbm.registry import display_name, model_class
from atrbm.settings import Settings

DEFAULT_DATA = ("ml-latest-small", "cds-20core")
Names = str | Sequence[str] | None


class Study:
    """The first cell of every notebook. docs/api.md describes the parameters."""

    def __init__(
        self,
        dataset: Names = None,
        out: str | Path = "results",
        *,
        backend: str = "numpy",
        seed: int = 0,
        n_runs: int = 10,
        users: str | None = None,
        algorithms: Names = None,
        model: Names = None,
        settings: str | Mapping[str, Any] | None = None,
        columns: str | Mapping[str, str] | None = None,
        scheduler: str | None = None,
        jobs: int | None = None,
        fresh: bool = False,
    ):
        for name, value, least in (
            ("seed", seed, 0),
            ("n_runs", n_runs, 1),
            ("jobs", jobs or 1, 1),
        ):
            if type(value) is not int or value < least:
                raise AtrbmError(f"{name} must be a whole number from {least}, not {value!r}")
        backends.get(backend)
        parse_users(users or "all")
        self.backend, self.seed, self.n_runs, self.users = backend, seed, n_runs, users
        self.settings = Settings().updated(pairs(settings))
        self.algorithms, self.models = names(algorithms), names(model)
        for name in self.algorithms + self.models:
            model_class(name)

        self.notes: list[str] = []  # for every table and figure
        self.out = Path(out)
        headers = {ours: str(theirs) for ours, theirs in pairs(columns, typed=False).items()}
        self.datasets = [load(source, columns=headers or None) for source in names(dataset)]
        self.datasets = self.datasets or self._default_data()
        if len({data.name for data in self.datasets}) < len(self.datasets):
            raise AtrbmError("two of the data sets have the same name; rename a folder")

        store = Path(os.environ.get("ATRBM_STORE") or self.out / ".store")
        for piece in store.glob("*.parquet") if fresh else ():
            piece.unlink()
        self.runner = Runner(store, scheduler, jobs)
        self.experiments = [self.experiment(data) for data in self.datasets]

    @classmethod
    def from_notebook(cls, namespace: Mapping[str, Any]) -> "Study":
        """From a notebook's `globals()`. Unlike papermill, it refuses a misspelt parameter."""
        known = ["dataset", "out", *(cls.__init__.__kwdefaults__ or ())]
        check_injected(namespace.get("In", ()), known)
        return cls(**{name: namespace[name] for name in known if name in namespace})

    def experiment(self, data: Dataset) -> Experiment:
        return Experiment(data, self.settings, self.seed, self.n_runs, self.backend, self.runner)

    def record(self, name: str = "record", **more: Any) -> None:
        """Write down what made the results: versions, settings, seeds, data and hardware."""
        from llvmlite.binding import get_host_cpu_name

        hardware = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        hardware += f" ({get_host_cpu_name()})"
        if self.backend == "cupy":
            card = backends.get("cupy").cuda.runtime.getDeviceProperties(0)["name"]
            hardware += f", {card.decode()}"
        record = {
            "date": date.today().isoformat(),
            "versions": {"atrbm": atrbm.__version__, "python": platform.python_version()}
            | versions(),
            "code_sha256": code_digest(),
            "hardware": hardware,
            "backend": self.backend,
            "seed": self.seed,
            "n_runs": self.n_runs,
            "users": self.users,
            "algorithms": [display_name(name) for name in self.algorithms + self.models],
            "settings": asdict(self.settings),
            "data": {data.name: _facts(data) for data in self.datasets},
            "notes": self.notes,
        }
        text = json.dumps(record | more, indent=1, ensure_ascii=False)
        write_text(self.out / f"{name}.json", text + "\n")

    def __repr__(self) -> str:
        data = ", ".join(data.name for data in self.datasets)
        runs = f"{self.n_runs} runs" if self.n_runs > 1 else "one run"
        return "\n".join([f"{data}; {runs} from seed {self.seed}", *self.notes])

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


def _facts(data: Dataset) -> dict[str, Any]:
    sizes = {"ratings": len(data.ratings), "users": len(data.users), "items": len(data.items)}
    return sizes | {"tags": len(data.tag_names), "liked": data.liked, "sha256": data.digest}
