"""What made a result: versions, settings, seeds, data, models and hardware."""

import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

import atrbm
from atrbm import provenance
from atrbm.data import Dataset
from atrbm.experiments.experiment import Experiment, Rows
from atrbm.experiments.store import versions
from atrbm.models.registry import model_file
from atrbm.rbm import backend as backends
from atrbm.settings import FLOAT32_ABOVE, Settings


def record_of(
    experiments: Sequence[Experiment], rows: Rows, users: str | None, notes: Sequence[str] = ()
) -> dict[str, Any]:
    """The record of these experiments, which differ only in their data."""
    first = experiments[0]
    files = [file for model in rows.values() if (file := model_file(model))]
    libraries = versions(on_gpu=first.backend == "cupy")
    return {
        "date": date.today().isoformat(),
        "versions": {"atrbm": atrbm.__version__, "python": platform.python_version(), **libraries},
        "code_sha256": provenance.code_digest(),
        "code_changes": provenance.changes(),
        "hardware": _hardware(first.backend),
        "backend": first.backend,
        "rbm_dtype": _dtype(first.requested),
        "seed": first.seed,
        "n_runs": first.n_runs,
        "users": users,
        "algorithms": list(rows),
        "model_files": {file.name: file.digests[str(file.path)] for file in files},
        "settings": asdict(first.requested),
        "data": {experiment.source.name: _facts(experiment.source) for experiment in experiments},
        "notes": list(notes),
    }


def _dtype(settings: Settings) -> str:
    if settings.dtype == "by_width":
        return f"float64; float32 above {FLOAT32_ABOVE} tags"
    return settings.dtype


def _hardware(backend: str) -> str:
    from llvmlite.binding import get_host_cpu_name

    machine = f"{platform.system()} {platform.machine()}"
    hardware = f"{machine}, {os.cpu_count()} cores ({get_host_cpu_name()})"
    if backend == "cupy":
        card = backends.get("cupy").cuda.runtime.getDeviceProperties(0)["name"]
        hardware += f", {card.decode()}"
    return hardware


def _facts(data: Dataset) -> dict[str, Any]:
    return {
        "source": data.source,
        "ratings": len(data.ratings),
        "users": len(data.users),
        "items": len(data.items),
        "tags": len(data.tag_names),
        "liked": data.liked,
        "sha256": data.digest,
    }
