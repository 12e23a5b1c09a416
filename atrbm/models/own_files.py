"""A user's model file, run apart from every other.

While its code runs, and only then, its folder is on the path and its helpers are the imported
modules. So two files may each have a `utils.py`, and loading a file again reads its helpers again.
"""

import hashlib
import importlib.metadata
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, wraps
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

from atrbm import provenance
from atrbm.errors import AtrbmError
from atrbm.models.interface import Model

MODULE = "atrbm_model_file"  # a file's `__name__`
NOT_OWN = {"site-packages", "dist-packages"}
SYSTEM = {provenance.PACKAGE, Path(sysconfig.get_path("stdlib"))}


class ModelFile:
    """One execution of a file, as it is on disk now."""

    def __init__(self, path: str):
        self.name, self.path = path, Path(path).expanduser().resolve()
        if not self.path.is_file():
            raise AtrbmError(f"model file {path} does not exist")
        self.module = ModuleType(MODULE)
        self.module.__file__ = str(self.path)
        self.modules = {MODULE: self.module}
        self.search_path = [str(self.path.parent), *sys.path]
        self.is_active = False
        with provenance.unpatched(path), self.active():
            try:
                exec(compile(self.path.read_bytes(), self.path, "exec"), vars(self.module))
            except Exception as error:
                frames = traceback.walk_tb(error.__traceback__)
                lines = [n for frame, n in frames if frame.f_code.co_filename == str(self.path)]
                where = f"{path}, line {lines[-1]}" if lines else path
                cause = f"{type(error).__name__}: {error}".partition("\n")[0]
                raise AtrbmError(f"{where} stopped with {cause}") from error
        self.digests = _digests(vars(one).get("__file__") or "" for one in self.modules.values())
        self.as_loaded = provenance.definitions(self.modules.values())

    def model_class(self, name: str) -> type[Model]:
        """The file's class, made to run within `active`."""
        found: Any = vars(self.module).get(name)
        if not (isinstance(found, type) and issubclass(found, Model)):
            raise AtrbmError(f"{self.name} defines no subclass of atrbm.Model called {name!r}")
        methods = {key: self._within(found, key) for key in ("__init__", "updated", "fit", "rank")}
        return type(name, (found,), {"__module__": __name__, "_file": self, **methods})

    def _within(self, kind: type, method: str) -> Callable[..., Any]:
        @wraps(getattr(kind, method))
        def within(*arguments: Any, **options: Any) -> Any:
            # `rank` is called too often for this check, so the runner checks its whole task.
            no_patch = nullcontext() if method == "rank" else provenance.unpatched(self.name)
            with no_patch, self.active():
                return getattr(kind, method)(*arguments, **options)

        return within

    def is_current(self) -> bool:
        """Whether a worker that runs the file again would get the code and globals that we have."""
        now = provenance.definitions(self.modules.values())
        is_on_disk = _digests(self.digests) == self.digests
        return is_on_disk and not provenance.differing(self.as_loaded, now)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this block, the path and the user's modules are as the file left them."""
        if self.is_active:
            yield
            return
        others, search_path = _take_own_modules(), list(sys.path)
        no_bytecode = sys.dont_write_bytecode
        sys.modules.update(self.modules)
        sys.path[:] = self.search_path
        sys.dont_write_bytecode = True  # bytecode would hide an edit within the same second
        importlib.invalidate_caches()
        self.is_active = True
        try:
            yield
        finally:
            self.is_active, sys.dont_write_bytecode = False, no_bytecode
            self.search_path, sys.path[:] = list(sys.path), search_path
            self.modules = _take_own_modules()
            sys.modules.update(others)


def file_of(model: object) -> ModelFile | None:
    """The file that a model or its class came from."""
    return vars(model if isinstance(model, type) else type(model)).get("_file")


def load_class(path: str, name: str, digests: Mapping[str, str]) -> type[Model]:
    """In a worker: the class, from the very files that the run began with."""
    if _digests(digests) != digests:
        raise AtrbmError(f"{path} or a file that it imports has changed during the run; run again")
    return ModelFile(path).model_class(name)


def _digests(files: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each of these files that exists."""
    found = filter(os.path.isfile, files)
    return {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in found}


@cache
def _is_own(path: str) -> bool:
    """Whether a file is the user's, and not Python's, the system's or an installed library's."""
    parents = Path(path).parents
    if any(folder.name in NOT_OWN or folder in SYSTEM for folder in parents):
        return False
    steps = pairwise([Path(path), *parents])
    return not any(inner.name in _installed_in(folder) for inner, folder in steps)


@cache
def _installed_in(folder: Path) -> set[str]:
    """What pip has put into a folder of any name."""
    libraries = [importlib.metadata.PathDistribution(info) for info in folder.glob("*.dist-info")]
    return {file.parts[0] for library in libraries for file in library.files or ()}


def _take_own_modules() -> dict[str, ModuleType]:
    """Remove the user's modules from `sys.modules`, and return them."""
    taken = {}
    for name, module in list(sys.modules.items()):
        sources = _sources(module)
        if name != "__main__" and sources and all(map(_is_own, sources)):
            taken[name] = module
    for name in taken:
        del sys.modules[name]
    return taken


def _sources(module: ModuleType) -> list[str]:
    """A module's Python file or, for a package without one, where that would be."""
    names = vars(module) if type(module) is ModuleType else {}
    if file := names.get("__file__"):
        return [file] if file.endswith(".py") else []
    return [os.path.join(folder, "__init__.py") for folder in names.get("__path__", ())]
