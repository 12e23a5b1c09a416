"""A user's model file, run apart from every other.

While its code runs, and only then, its folder is on the path, its helpers are the imported
modules, and its patches of the package apply. Each file that it reads is noted with a digest, so
that a stored result is known to be out of date when one of them changes.
"""

import hashlib
import importlib.metadata
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

from atrbm import provenance
from atrbm.errors import AtrbmError
from atrbm.models.interface import Model

MODULE = "atrbm_model_file"  # a file's `__name__`
NOT_OWN = {"site-packages", "dist-packages", "__pycache__"}
SYSTEM = {provenance.PACKAGE, *map(Path, [sysconfig.get_path("stdlib"), "/proc", "/sys", "/dev"])}


class ModelFile:
    """One execution of a file, as it is on disk now."""

    running: ClassVar[list[ModelFile]] = []  # the innermost is last

    def __init__(self, path: str):
        self.name, self.path = path, Path(path).expanduser().resolve()
        if not self.path.is_file():
            raise AtrbmError(f"model file {path} does not exist")
        source = self.path.read_bytes()
        self.read = {str(self.path): hashlib.sha256(source).hexdigest()}  # path → digest
        self.patches: list[provenance.Patch] = []
        self.module = ModuleType(MODULE)
        self.module.__file__ = str(self.path)
        self.modules = {MODULE: self.module}
        self.search_path = [str(self.path.parent), *sys.path]
        _listen()
        try:
            with self.active():
                exec(compile(source, self.path, "exec"), vars(self.module))
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == str(self.path)]
            where = f"{path}, line {lines[-1]}" if lines else path
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise AtrbmError(f"{where} stopped with {cause}") from error

    def model_class(self, name: str) -> type[Model]:
        """The file's class, made to run within `active`."""
        found: Any = vars(self.module).get(name)
        if not (isinstance(found, type) and issubclass(found, Model)):
            raise AtrbmError(f"{self.name} defines no subclass of atrbm.Model called {name!r}")
        methods = {key: self._within(found, key) for key in ("__init__", "updated", "fit", "rank")}
        from_file: Any = type(name, (found,), {"__module__": __name__, "_file": self, **methods})
        self.as_loaded = provenance.Snapshot([from_file, found, *self.modules.values()], MODULE)
        self.patches_as_loaded = list(self.patches)
        return from_file

    def _within(self, kind: type, method: str) -> Callable[..., Any]:
        @wraps(getattr(kind, method))
        def within(*arguments: Any, **options: Any) -> Any:
            with self.active():
                return getattr(kind, method)(*arguments, **options)  # the file may have patched it

        return within

    def is_current(self) -> bool:
        """Whether running the file again would give the code that is loaded."""
        later = [one for one in self.patches if not any(map(one.same_as, self.patches_as_loaded))]
        return unchanged(self.read) and not self.as_loaded.patches() and not later

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this block, the process is as the file left it."""
        if self in self.running:
            yield
            return
        others, search_path = _take_own_modules(), list(sys.path)
        sys.modules.update(self.modules)
        sys.path[:] = self.search_path
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        importlib.invalidate_caches()
        self.running.append(self)
        try:
            with provenance.confined(self.patches):
                yield
        finally:
            self.running.pop()
            sys.meta_path.remove(self)
            self.search_path, sys.path[:] = list(sys.path), search_path
            self.modules = _take_own_modules()
            sys.modules.update(others)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Python's import hook: helpers come from their source, since bytecode can be stale."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader) and _is_own(spec.loader.path):
            spec.loader = _FromSource(name, spec.loader.path)
            return spec
        return None


class _FromSource(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def file_of(model: object) -> ModelFile | None:
    """The file that a model or its class came from."""
    return vars(model if isinstance(model, type) else type(model)).get("_file")


def load_class(path: str, name: str, expected: Mapping[str, str]) -> type[Model]:
    """In a worker: the class, from the very files that the run began with."""
    if not unchanged(expected):
        raise AtrbmError(f"{path} or a file that it reads has changed during the run; run again")
    return ModelFile(path).model_class(name)


def unchanged(read: Mapping[str, str]) -> bool:
    """Whether each of these files still has its digest."""
    return all(_digest(path) == digest for path, digest in read.items())


def _digest(path: str) -> str:
    if not os.path.isfile(path):
        return "missing"
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return "unreadable"


@cache
def _listen() -> None:
    """From now on, note each file that is opened for reading while a model file runs."""

    def notice(event: str, arguments: tuple) -> None:
        if event == "open" and ModelFile.running and not isinstance(arguments[0], int):
            path, read = os.path.abspath(os.fsdecode(arguments[0])), ModelFile.running[-1].read
            writing = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if not writing and path not in read and _is_own(path):
                read[path] = ""  # taking the digest opens the file again
                read[path] = _digest(path)

    sys.addaudithook(notice)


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
