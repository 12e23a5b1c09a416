"""From whatever names a model to the model and its label. A new one is one line in `MODELS`."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import import_module
from itertools import product
from typing import Any

from atrbm.data import Dataset
from atrbm.errors import AtrbmError, unknown
from atrbm.models.interface import Model, own_settings
from atrbm.models.own_files import ModelFile, file_of
from atrbm.models.text import listed, parse_model
from atrbm.models.tuning import Tuned
from atrbm.parameters import CountOrZero, call_text, checked, given, plain_value
from atrbm.settings import Settings, as_settings

MODELS = {
    "Random": "baselines.simple:Random",
    "Popularity": "baselines.simple:Popularity",
    "BPRMF": "baselines.bpr:BPRMF",
    "ConvMF": "baselines.neural.convmf:ConvMF",
    "ATRank": "baselines.neural.atrank:ATRank",
    "RBM": "method.rows:PlainSurrogate",
    "AtRBM": "method.rows:Surrogate",
    "IEDA": "method.rivals:IEDA",
    "RBMIGA": "method.rivals:RBMIGA",
    "RBMEDA": "method.rivals:RBMEDA",
    "RBMIEDA": "method.rows:RBMIEDA",
    "AtRBMIEDA": "method.rows:AtRBMIEDA",
    "Biases": "baselines.simple:Biases",
    "TagCosine": "baselines.tags:TagCosine",
    "TagRidge": "baselines.tags:TagRidge",
    "EASE": "baselines.ease:EASE",
    "ALS": "baselines.als:ALS",
    "SVD": "baselines.svd:SVD",
    "CollaborativeRBM": "collaborative.ranker:CollaborativeRanker",
    "CrowdRBM": "crowd:CrowdRBM",
    "hybrid": "search.hybrid:Hybrid",
}
# What a baseline is tuned over in each fit, unless it is given a value.
GRIDS: dict[str, dict[str, list]] = {
    "BPRMF": {"regularization": [0.003, 0.01, 0.03]},
    "Biases": {"ridge": [1, 2, 5, 10, 25]},
    "TagRidge": {"ridge": [1, 3, 10, 30, 100]},
    "EASE": {"ridge": [10, 30, 100, 300, 1000]},
}
# Libraries that do not install everywhere. Without one, its rows say that they were not run.
LIBRARIES = {
    "BPRMF": ["implicit"],
    "ALS": ["implicit"],
    "SVD": ["surprise"],
}


class NotInstalled(Model):
    """Stands in for a row whose library is missing."""

    def __init__(self, name: str, parameters: Mapping[str, Any], reason: str):
        super().__init__()
        self._name, self._passed_on, self._reason = name, parameters, reason

    def obstacle(self, data: Dataset) -> str:
        """Which library is missing."""
        return self._reason

    def __repr__(self) -> str:
        return self._name


def missing_library(names: Iterable[str]) -> str | None:
    """The reason for not running, if one of these libraries cannot be imported."""
    for name in names:
        try:
            import_module(name)
        except ImportError:
            if sys.version_info >= (3, 15):
                return f"{name} has no wheel for this Python; Python 3.14 runs it"
            return f"the library {name} is not installed"
    return None


def make_model(
    model: Any, settings: Settings | None = None, seed: int = 0, backend: str = "numpy"
) -> Model:
    """An unfitted model. An instance is copied, and never changed.

    Parameters:
        model: a name in the tables, or `FILE.py:Class`, either with `(name=value, …)`; a subclass
            of `Model` or `AtRBM`; or an instance. In text, a list of values means `tuned`.
        settings: a `Settings`; by default the paper's. The model's own settings go before it.
        seed: for the random numbers of its fit; by default 0.
        backend: "numpy" (the default) or "cupy".
    """
    seed = checked("seed", seed, CountOrZero)
    return as_model(model).for_run(as_settings(settings), seed, backend)


def tuned(model: Any, **grid: Iterable[Any]) -> Tuned:
    """A model that picks its settings on a validation part of its training ratings.

    Parameters:
        model: anything that `make_model` takes, or a list of such things to choose among.
        **grid: for each parameter, the values to try. Every combination is tried.

    After `fit`, its `trials` has each setting's validation precision, and `best` is the winner.
    In a comparison they are in `result.tuning`.
    """
    values = {name: _values(name, each) for name, each in grid.items()}
    models = [as_model(one, values) for one in listed(model)]
    candidates = [one for each in models for one in candidates_of(each)]
    if not candidates or (len(candidates) == 1 and not values):
        raise AtrbmError("tuned needs values to try, as in tuned('AtRBM', epochs=[5, 20])")
    return Tuned(candidates, " or ".join(map(label, models)))


def as_model(model: Any, grid: Mapping[str, list] | None = None) -> Model:
    """The model that `model` stands for, tuned over `grid` if that holds anything."""
    grid = dict(grid or {})
    fixed: dict[str, Any] = {}
    usual: dict[str, list] = {}
    if isinstance(model, str):
        file, name, parameters = parse_model(model)
        lists = {key: value for key, value in parameters.items() if isinstance(value, list)}
        fixed = {key: value for key, value in parameters.items() if key not in lists}
        grid = {key: _values(key, value) for key, value in lists.items()} | grid
        if not file and (reason := missing_library(LIBRARIES.get(name, ()))):
            return NotInstalled(name, parameters, reason)
        usual = {} if file else GRIDS.get(name, {})
        model = ModelFile(file).model_class(name) if file else _registered(name)
    if isinstance(model, Tuned) and grid:
        raise AtrbmError(f"{label(model)} is tuned already; give all values in one call")

    tried = {name: each for name, each in usual.items() if name not in fixed} | grid
    if not tried:
        return _instance(model, fixed)
    combinations = [dict(zip(tried, each, strict=True)) for each in product(*tried.values())]
    candidates = [_instance(model, fixed | combination) for combination in combinations]
    shown = {key: value for key, value in given(candidates[0]).items() if key not in tried} | grid
    title = call_text(_name(candidates[0]), shown)
    return Tuned(candidates, f"tuned {title}" if grid else title)


def label(model: Model) -> str:
    """A model's name with its parameters. A variant that drives Algorithm 1 says so."""
    own = own_settings(model)
    held = model._held if model._holder == "settings" else ()
    shown = {"stars", "baseline_stars", *held} - model._held_by_class().keys()
    parameters = given(model) | {name: value for name, value in own.items() if name in shown}
    text = repr(model) if isinstance(model, Tuned) else call_text(_name(model), parameters)
    drives_a_search = model.searching and not type(_untuned(model)).searching
    return f"{text} + IEDA" if drives_a_search else text


def labelled(models: Any, searching: bool = False) -> dict[str, Model]:
    """The rows of a table. No two models share a label, so none is ever merged with another.

    `models` is a list, or a dict from labels of the caller's own.
    """
    is_named = isinstance(models, Mapping)
    made = [as_model(one) for one in (models.values() if is_named else listed(models))]
    made = [model.for_search() for model in made] if searching else made
    labels = [str(name) for name in models] if is_named else list(map(label, made))
    counts, rows = Counter(labels), {}
    for text, model in zip(labels, made, strict=True):
        file = model_file(model)
        if counts[text] > 1 and file:
            text = f"{text} in {file.name}"
        unique, number = text, 1
        while unique in rows:
            number += 1
            unique = f"{text} #{number}"
        rows[unique] = model
    return rows


def registered_name(model: Model) -> str | None:
    """The model's name in `MODELS`, if it is one of the package's rows."""
    if isinstance(model, NotInstalled):
        return model._name
    kind = type(_untuned(model))
    home = f"{kind.__module__}:{kind.__name__}"
    return next((name for name, place in MODELS.items() if home == f"atrbm.{place}"), None)


def model_file(model: Model) -> ModelFile | None:
    """The user's file that the model came from, if any."""
    return file_of(_untuned(model))


def candidates_of(model: Model) -> list[Model]:
    """The models that a tuned one chooses among; or the model itself."""
    return model.candidates if isinstance(model, Tuned) else [model]


def _untuned(model: Model) -> Model:
    return candidates_of(model)[0]


def _registered(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("algorithm", name, [*MODELS, "or FILE.py:Class"])
    module, _, attribute = MODELS[name].partition(":")
    return getattr(import_module(f"atrbm.{module}"), attribute)


def _name(model: Model) -> str:
    """A user's class never passes for one of the package's."""
    kind = type(model)
    is_own = file_of(model) or not kind.__module__.startswith("atrbm.")
    if is_own and kind.__name__ in MODELS:
        return f"{kind.__name__} (own)"
    return registered_name(model) or kind.__name__


def _instance(model: Any, parameters: Mapping[str, Any]) -> Model:
    kind = model if isinstance(model, type) else type(model)
    if kind.__module__ == "atrbm.collaborative.model":  # it predicts pairs; its row ranks
        options = {} if model is kind else given(model.options)
        return _registered("CollaborativeRBM")(**options | dict(parameters))
    if not issubclass(kind, Model):
        raise AtrbmError(
            "a model is a name, FILE.py:Class, or a subclass of atrbm.Model or atrbm.AtRBM or an "
            f"instance of one, not {'the class' if model is kind else 'a'} {kind.__name__}"
        )
    if model is not kind:
        return model.updated(parameters) if parameters else model
    try:
        return kind(**parameters)
    except TypeError as error:  # the class has an `__init__` of its own
        raise AtrbmError(f"cannot make {call_text(kind.__name__, parameters)}: {error}") from error


def _values(name: str, values: Any) -> list:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    found = [plain_value(value) for value in values] if is_list else []
    if not found:
        raise AtrbmError(f"{name} needs a list of values to try, not {values!r}")
    return found
