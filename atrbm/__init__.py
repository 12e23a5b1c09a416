"""The attention-weighted RBM for personalised search, and the experiments that test it."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

__version__ = "0.2.0"

# Each name is imported on first use, so that `import atrbm` and `atrbm --help` are instant.
_HOMES = {
    "AtRBM": "method.algorithm",
    "AtrbmError": "errors",
    "CollaborativeRBM": "collaborative.model",
    "CrowdRBM": "crowd",
    "Dataset": "data",
    "Diverged": "errors",
    "Model": "models.interface",
    "Query": "models.interface",
    "Ranking": "models.interface",
    "Search": "search.session",
    "Settings": "settings",
    "Study": "experiments.study",
    "compare": "experiments.compare",
    "load": "data",
    "make_model": "models.registry",
    "tuned": "models.registry",
}
__all__ = sorted(_HOMES)


def submodules(package: str) -> Callable[[str], Any]:
    """A `__getattr__` for `package` that imports its modules on first use."""

    def find(name: str) -> Any:
        if not name.isidentifier() or name.startswith("_") or not find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return find


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"atrbm.{_HOMES[name]}"), name)
    return submodules(__name__)(name)


def __dir__() -> list[str]:
    return [*__all__, "data", "experiments", "rbm", "report", "search"]
