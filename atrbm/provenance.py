"""Is the package that runs in this process the one on disk? Only then can a digest name it.

The functions and constants that are loaded are compared with those of a fresh copy of each module.
Whatever differs was patched, as by `atrbm.AtRBM.energy = ...`, or edited since its import.
"""

import hashlib
import re
import sys
import zlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import cache, cached_property, lru_cache
from importlib import import_module
from importlib.util import module_from_spec
from pathlib import Path
from types import FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from atrbm.errors import AtrbmError

PACKAGE = Path(__file__).parent
COMPUTE_NOTHING = {"report", "cli", "reproduce", "__main__"}  # no result depends on these
# No copy is made of these, because loading them registers types or notes the state of the others.
KERNEL = {"fused", "fused_cuda", "wide", "lanes_cpu", "lanes_cuda", "guard"}
CONSTANTS = (str, bytes, int, float, range, Path, re.Pattern, NoneType)


class Definition(NamedTuple):
    """One name in a module or in a class."""

    owner: Any
    name: str
    value: Any
    described: Hashable  # equal for values that behave alike


def code_digest() -> str:
    """SHA-256 of the package's files that compute, as they are on disk."""
    digest = hashlib.sha256()
    for name in _files():
        digest.update((name + (PACKAGE / name).read_text(encoding="utf-8")).encode())
    return digest.hexdigest()


def running_digest() -> str | None:
    """`code_digest`, if that is the code that runs."""
    return None if changes() else code_digest()


def changes() -> list[str]:
    """The names in the running package that differ from its files."""
    loaded = definitions(_modules())
    described = frozenset((label, one.described) for label, one in loaded.items())
    return list(_unlike_the_files(described, code_digest()))


@lru_cache(maxsize=4)
def _unlike_the_files(loaded: frozenset[tuple[str, Hashable]], digest: str) -> tuple[str, ...]:
    """The `digest` of the files is only part of the cache's key."""
    fresh = set()
    for module in _modules():
        spec: Any = module.__spec__
        other = module_from_spec(spec)
        try:
            spec.loader.exec_module(other)
        except Exception:  # the file is gone, or half edited
            return (module.__name__.removeprefix("atrbm."),)
        fresh |= {(label, one.described) for label, one in definitions([other]).items()}
    return tuple(sorted({label for label, _ in loaded ^ fresh}))


@contextmanager
def unpatched(who: str) -> Iterator[None]:
    """Undo and refuse whatever this block changes in the package. `who` is blamed."""
    import_everything()
    modules = _modules()
    before = definitions(modules)
    copies = {label: copy(one.value) for label, one in before.items() if type(one.value) is dict}
    try:
        yield
    finally:
        after = definitions(modules)
        patched = differing(before, after)
        for label in patched:
            if label in before:
                owner, name, value, _ = before[label]
                setattr(owner, name, copies.get(label, value))
            else:
                delattr(after[label].owner, after[label].name)
    if patched:
        raise AtrbmError(
            f"{who} changes atrbm itself ({', '.join(patched)}), which would change the other "
            "models too; override a method in your subclass instead, such as cd_gradient"
        )


@cache
def import_everything() -> None:
    """A module must be loaded before a patch, for the patch to be undone."""
    for file in _files():
        parts = file.removesuffix(".py").removesuffix("/__init__").split("/")
        if not (KERNEL | {"studies", "__init__"}).intersection(parts):
            import_module(".".join(["atrbm", *parts]))


def definitions(modules: Iterable[ModuleType]) -> dict[str, Definition]:
    """What these modules and their own classes define now, by dotted name."""
    found = {}
    for module in modules:
        home = module.__name__
        owners: dict[str, Any] = {home: module}
        for name, value in vars(module).items():
            if isinstance(value, type) and value.__module__ == home:
                owners[f"{home}.{name}"] = value
        for prefix, owner in owners.items():
            for name, value in vars(owner).items():
                if not _is_bookkeeping(owner, name, value):
                    label = f"{prefix}.{name}".removeprefix("atrbm.")
                    found[label] = Definition(owner, name, value, _described(value))
    return found


def differing(before: dict[str, Definition], after: dict[str, Definition]) -> list[str]:
    """The names that were added, removed, assigned or changed in place."""
    labels = before.keys() ^ after.keys()
    for label in before.keys() & after.keys():
        old, new = before[label], after[label]
        if old.value is not new.value or old.described != new.described:
            labels.add(label)
    return sorted(labels)


def _is_bookkeeping(owner: Any, name: str, value: Any) -> bool:
    """Python's own notes, a package's submodules, and what a class would inherit anyway."""
    if name.startswith("__"):
        return not isinstance(value, FunctionType) or name.startswith("__annotate")
    if isinstance(owner, type):
        inherited = [vars(base)[name] for base in owner.__mro__[1:] if name in vars(base)]
        return bool(inherited) and inherited[0] is value
    return isinstance(value, ModuleType) and value.__name__ == f"{owner.__name__}.{name}"


def _described(value: Any, depth: int = 5) -> Hashable:
    """A function by its code, a constant by its value, and anything else by its type."""
    if isinstance(value, CONSTANTS):
        return repr(value)
    if isinstance(value, (type, ModuleType)):
        return getattr(value, "__module__", ""), value.__name__
    if type(value) is np.ndarray:
        return value.shape, zlib.crc32(value.tobytes())
    if isinstance(value, FunctionType):
        parts = value.__defaults__, value.__kwdefaults__, vars(value).get("__wrapped__")
        return value.__code__, *(_described(part, depth - 1) for part in parts if part)
    described = [_described(part, depth - 1) for part in _parts(value)] if depth > 0 else []
    is_unordered = isinstance(value, (set, frozenset))
    return type(value).__name__, frozenset(described) if is_unordered else tuple(described)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, (list, tuple, set, frozenset)):
        return value
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if hasattr(value, "__wrapped__"):  # a class method, or a cached or a compiled function
        return [value.__wrapped__]
    if type(value).__module__.startswith("atrbm."):
        return vars(value).items()
    return []


def _modules() -> list[ModuleType]:
    """Those of the package that are loaded, and that compute."""
    return [
        module
        for name, module in list(sys.modules.items())
        if name.startswith("atrbm.")
        and not (COMPUTE_NOTHING | KERNEL).intersection(name.split("."))
    ]


def _files() -> list[str]:
    names = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("[!.#]*.py"))
    return [name for name in names if not COMPUTE_NOTHING.intersection(name[:-3].split("/"))]
