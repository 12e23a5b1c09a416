"""The attention-weighted RBM for personalised search, and the experiments that test it."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import atrbm` and `atrbm --help` are instant.
_HOMES = {
    "AtRBM": "rbm.attention",
    "AtrbmError": "errors",
    "CollaborativeRBM": "rbm.collaborative",
    "Dataset": "data",
    "Model": "model",
    "Query": "model",
    "Ranking": "model",
    "Search": "search.session",
    "Settings": "settings",
    "Study": "experiments.study",
    "load": "data",
    "make_model": "registry",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("data", "rbm"):
        return import_module(f"atrbm.{name}")
    if name in _HOMES:
        return getattr(import_module(f"atrbm.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'atrbm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "data", "rbm"]
