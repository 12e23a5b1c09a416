"""Every algorithm by name. A new one is one file and one line here."""

import hashlib
import runpy
import sys
from importlib import import_module
from pathlib import Path

from atrbm.errors import AtrbmError, unknown
from atrbm.model import Model
from atrbm.settings import Settings

MODELS = {
    "Random": "baselines.simple:Random",
    "Popularity": "baselines.simple:Popularity",
    "BPRMF": "baselines.bpr:BPRMF",
    "ConvMF": "baselines.convmf:ConvMF",
    "ATRank": "baselines.atrank:ATRank",
    "RBM": "search.surrogate:RBM",
    "AtRBM": "search.surrogate:AtRBM",
    "IEDA": "search.rivals:IEDA",
    "RBMIGA": "search.rivals:RBMIGA",
    "RBMEDA": "search.rivals:RBMEDA",
    "RBMIEDA": "search.ieda:RBMIEDA",
    "AtRBMIEDA": "search.ieda:AtRBMIEDA",
    "Biases": "baselines.simple:Biases",
    "TagCosine": "baselines.tags:TagCosine",
    "TagRidge": "baselines.tags:TagRidge",
    "EASE": "baselines.ease:EASE",
    "ALS": "baselines.als:ALS",
    "SVD": "baselines.svd:SVD",
    "CollaborativeRBM": "search.collaborative:CollaborativeRanker",
    "hybrid": "search.hybrid:Hybrid",
}


def model_class(name: str) -> type[Model]:
    """The class behind a name in `MODELS`, or behind `FILE.py:Class`."""
    if name in MODELS:
        module, _, attribute = MODELS[name].partition(":")
        return getattr(import_module(f"atrbm.{module}"), attribute)
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
        raise unknown("algorithm", name, [*MODELS, "or FILE.py:Class"])
    if not Path(file).is_file():
        raise AtrbmError(f"model file {file} does not exist")
    if (folder := str(Path(file).resolve().parent)) not in sys.path:
        sys.path.append(folder)  # the file may import its neighbours
    found = runpy.run_path(file).get(attribute)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise AtrbmError(f"{file} defines no subclass of atrbm.Model called {attribute!r}")
    return found


def display_name(name: str) -> str:
    """A row's label. A user's class never passes for one of the package's."""
    label = name.rpartition(":")[2]
    return f"{label} (own)" if label != name and label in MODELS else label


def model_version(name: str) -> str:
    """For a user's model, a digest of the Python files in and directly below its folder."""
    if name in MODELS:
        return ""
    folder = Path(name.rpartition(":")[0]).resolve().parent
    files = sorted([*folder.glob("*.py"), *folder.glob("*/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def make_model(
    name: str, settings: Settings | None = None, seed: int = 0, backend: str = "numpy"
) -> Model:
    """An unfitted model, by any name in the tables."""
    return model_class(name)(settings, seed, backend)
