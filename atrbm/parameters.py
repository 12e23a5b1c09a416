"""The one way to give anything parameters: an annotated class attribute is a parameter."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from types import UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
)

import numpy as np

from atrbm.errors import AtrbmError, unknown


class Bound(NamedTuple):
    """A condition on a number, and its words."""

    holds: Callable[[float], bool]
    words: str


Count = Annotated[int, Bound(lambda x: x > 0, "above 0")]
CountOrZero = Annotated[int, Bound(lambda x: x >= 0, "of at least 0")]
Positive = Annotated[float, Bound(lambda x: 0 < x < math.inf, "above 0")]
PositiveOrZero = Annotated[float, Bound(lambda x: 0 <= x < math.inf, "of at least 0")]
Share = Annotated[float, Bound(lambda x: 0 <= x < 1, "of at least 0 and below 1")]
WORDS = {int: "a whole number", float: "a number", bool: "True or False", str: "text"}


class Parametrised:
    """Takes its parameters by keyword, checks them against their annotations, and prints them.

    >>> class Blend(Parametrised):
    ...     weight: Share = 0.5
    >>> Blend(weight=0.25)
    Blend(weight=0.25)
    """

    # Some parameters belong to an attribute, as a model's `epochs` belongs to its `settings`.
    _holder: ClassVar[str] = ""
    _held: ClassVar[tuple[str, ...]] = ()
    _named_like_methods: ClassVar[Mapping[str, Any]] = {}
    _passed_on: Mapping[str, Any] = {}

    def __init_subclass__(cls) -> None:
        """Keep values from hiding methods. AtRBM's `energy` is both a method and a setting."""
        fixed, annotations = {}, _own_annotations(cls)  # read now, or %autoreload loses them
        for name, value in list(vars(cls).items()):
            if name.startswith("__") or not inspect.isfunction(getattr(super(cls, cls), name, 0)):
                continue
            is_method = callable(value) or hasattr(value, "__get__")
            if name in cls._held and not is_method:
                fixed[name] = value
                delattr(cls, name)
            elif name in annotations or not is_method:
                raise AtrbmError(
                    f"{cls.__name__}.{name} would hide the method {name}; give the parameter "
                    "another name"
                )
        cls._named_like_methods = fixed

    def __init__(self, **parameters: Any):
        self._set(parameters)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with the parameters in `changes` set. A misspelt name is an error."""
        other = copy(self)
        other._set(changes)
        return other

    def __repr__(self) -> str:
        return call_text(type(self).__name__, given(self))

    def _set(self, parameters: Mapping[str, Any]) -> None:
        annotations, passed_on = declared(type(self)), dict(self._passed_on)
        for name, value in parameters.items():
            if name in self._held:
                passed_on[name] = plain_value(value)
            if name in annotations:
                vars(self)[name] = checked(name, value, annotations[name])
            elif name not in self._held:
                choices = [*annotations, *self._held]
                if not choices:
                    raise AtrbmError(f"{type(self).__name__} has no parameters, so no {name!r}")
                raise unknown("parameter", name, choices)
        if self._held:
            self._passed_on = passed_on
            holder = getattr(self, self._holder)
            setattr(self, self._holder, holder.updated(self._held_by_class() | passed_on))

    @classmethod
    def _held_by_class(cls) -> dict[str, Any]:
        """The holder's parameters that a subclass fixes, by writing `epochs = 5`."""
        values: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            values |= vars(base).get("_named_like_methods", {})
            for name in cls._held:
                if name in vars(base) and not callable(getattr(base, name)):
                    values[name] = getattr(base, name)
        return values


def declared(cls: type) -> dict[str, Any]:
    """The annotation of each parameter: of each public, annotated attribute that has a default."""
    annotations, constants = {}, set()
    for base in reversed(cls.__mro__):
        for name, annotation in _own_annotations(base).items():
            if "ClassVar" in str(annotation):
                constants.add(name)
            elif name in vars(base) and not name.startswith("_"):
                annotations[name] = annotation
    return {name: kind for name, kind in annotations.items() if name not in constants}


def _own_annotations(cls: type) -> dict[str, Any]:
    """Those in the body of `cls`, evaluated. A name that is not defined stays a reference."""
    if sys.version_info < (3, 14):  # a GPU image, where `rbm` runs alone
        return inspect.get_annotations(cls)
    from typing import evaluate_forward_ref

    from annotationlib import Format, ForwardRef, get_annotations

    annotations = get_annotations(cls, format=Format.FORWARDREF)
    for name, annotation in annotations.items():
        if isinstance(annotation, str):  # in quotes, or after `from __future__ import annotations`
            with suppress(SyntaxError):  # then it is a remark, and names no type
                reference = ForwardRef(annotation, is_class=True)
                annotations[name] = evaluate_forward_ref(
                    reference, owner=cls, format=Format.FORWARDREF
                )
    return annotations


def given(thing: Parametrised) -> dict[str, Any]:
    """The parameters that were set on `thing`, those of a subclass's own `__init__` included."""
    # inspect.signature would evaluate the annotations, whose names need not exist.
    code = inspect.unwrap(type(thing).__init__).__code__
    arguments = set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    names = set(declared(type(thing))) | (arguments - {"settings", "seed", "backend"})
    own = {name: plain_value(value) for name, value in vars(thing).items() if name in names}
    return own | dict(thing._passed_on)


def call_text(name: str, parameters: Mapping[str, Any]) -> str:
    """`name(a=1, b='x')`, or the name alone."""
    return f"{name}({arguments_text(parameters)})" if parameters else name


def arguments_text(parameters: Mapping[str, Any]) -> str:
    """`a=1, b='x'`."""
    return ", ".join(f"{name}={_short(value)}" for name, value in parameters.items())


def plain_value(value: Any) -> Any:
    """NumPy scalars as Python's own, so that they print and compare like any other value."""
    if isinstance(value, np.floating):
        return float(str(value))  # the 0.1 that was typed, and not 0.10000000149
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple):
        return type(value)(plain_value(part) for part in value)
    return value


def checked(name: str, value: Any, annotation: Any) -> Any:
    """The plain value, if it fits the annotation."""
    value = plain_value(value)
    if not _fits(value, annotation):
        if get_origin(annotation) is Literal:
            raise unknown(f"value of {name}", value, get_args(annotation))
        raise AtrbmError(f"{name} must be {_words(annotation)}, not {_short(value)}")
    return value


def _fits(value: Any, annotation: Any) -> bool:
    """Numbers, flags, text, choices and tuples of those are checked. Anything else passes."""
    if isinstance(annotation, TypeAliasType):
        return _fits(value, annotation.__value__)
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        bounds = [part for part in parts if isinstance(part, Bound)]
        return _fits(value, parts[0]) and all(bound.holds(value) for bound in bounds)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return any(value == choice for choice in parts if type(choice) is type(value))
    if origin is tuple:
        if not isinstance(value, tuple | list):
            return False
        kinds = [parts[0]] * len(value) if Ellipsis in parts else parts
        return len(value) == len(kinds) and all(map(_fits, value, kinds))
    if annotation is float:
        return type(value) in (int, float)
    if annotation in (int, bool, str, type(None)):
        return type(value) is annotation
    return True


def _words(annotation: Any) -> str:
    if isinstance(annotation, TypeAliasType):
        return _words(annotation.__value__)
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        bounds = [part.words for part in parts if isinstance(part, Bound)]
        return " ".join([_words(parts[0]), *bounds])
    if origin in (Union, UnionType):
        return ", or ".join(map(_words, parts))
    if origin is tuple:
        return "a tuple" if Ellipsis in parts else f"a tuple of {len(parts)}"
    if origin is Literal:
        return f"one of {', '.join(map(repr, parts))}"
    return WORDS.get(annotation, "None")


def _short(value: Any) -> str:
    """A value on one line. A function or an array is named, not spelt out."""
    if hasattr(value, "__name__"):
        return value.__name__
    if hasattr(value, "shape") or type(value).__repr__ is object.__repr__:
        return type(value).__name__
    return " ".join(repr(value).split())
