"""Is the package that runs in this process the one on disk? Only then can a digest name it.

Each module's source and contents are noted as it is imported. Whatever differs later is a patch,
such as `atrbm.AtRBM.energy = ...` in a notebook.
"""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

PACKAGE = Path(__file__).parent
COMPUTE_NOTHING = {"report", "cli", "reproduce"}  # files and folders that no result depends on
ABSENT = object()


class Patch(NamedTuple):
    """One changed name in a module, a class, a function or a dict."""

    owner: Any
    name: Any
    original: Any  # either may be ABSENT
    value: Any

    def put(self, value: Any) -> None:
        """Give the name this value."""
        if isinstance(self.owner, dict):
            self.owner[self.name] = value
            if value is ABSENT:
                del self.owner[self.name]
        else:
            setattr(self.owner, self.name, value)
            if value is ABSENT:
                delattr(self.owner, self.name)

    def same_as(self, other: "Patch") -> bool:
        """Whether both give the very same object to one name."""
        return self.owner is other.owner and self.name == other.name and self.value is other.value

    def __str__(self) -> str:
        owner = getattr(self.owner, "__name__", "")
        return f"{owner}.{self.name}" if owner else f"[{self.name!r}]"


class Snapshot:
    """The present contents of `things`, and of the classes, functions and dicts inside them."""

    def __init__(self, things: Sequence[Any], home: str):
        self.contents: dict[int, tuple[Any, dict]] = {}
        waiting = list(things)
        while waiting:
            owner = waiting.pop()
            if id(owner) not in self.contents:
                values = _contents(owner)
                self.contents[id(owner)] = (owner, values)
                waiting += [value for value in values.values() if _belongs(value, home)]

    def patches(self) -> list[Patch]:
        """What has changed since."""
        found = []
        for owner, before in self.contents.values():
            now = _contents(owner)
            for name in before.keys() | now.keys():
                original, value = before.get(name, ABSENT), now.get(name, ABSENT)
                if value is not original and not _harmless(owner, name, original, value):
                    found.append(Patch(owner, name, original, value))
        return found


def _belongs(value: Any, home: str) -> bool:
    is_code = isinstance(value, type | FunctionType)
    return type(value) is dict or (is_code and value.__module__ == home)


def _contents(owner: Any) -> dict:
    if isinstance(owner, dict):
        return dict(owner)
    if isinstance(owner, FunctionType):
        return {"__code__": owner.__code__, "__defaults__": owner.__defaults__}
    # Python keeps books of its own under names with two underscores.
    names = vars(owner).items()
    return {name: value for name, value in names if name[:2] != "__" or callable(value)}


def _harmless(owner: Any, name: str, original: Any, value: Any) -> bool:
    """A package gains its submodules, and a class may be given what it inherits anyway."""
    if original is not ABSENT:
        return False
    if isinstance(owner, type):
        return getattr(super(owner, owner), name, ABSENT) is value
    return isinstance(value, ModuleType)


_IMPORTED: dict[Path, tuple[bytes, Snapshot]] = {}


class _NotingLoader(SourceFileLoader):
    """Imports a module of the package as usual, and notes its source and contents."""

    def exec_module(self, module: ModuleType) -> None:
        source = self.get_data(self.path)
        super().exec_module(module)
        snapshot = Snapshot([module], module.__name__)
        names = snapshot.contents[id(module)][1]
        for patch in patches():  # `from x import y` has just copied any patch of y
            if names.get(patch.name) is patch.value:
                names[patch.name] = patch.original
        _IMPORTED[Path(self.path)] = (source, snapshot)


class _NotingFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("atrbm.") or COMPUTE_NOTHING & set(name.split(".")):
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _NotingLoader(name, spec.loader.path)
        return spec


def watch_imports() -> None:
    """Called once, by `import atrbm`."""
    sys.meta_path.insert(0, _NotingFinder())


def patches() -> list[Patch]:
    """Every change to the package since it was imported."""
    return [patch for _, snapshot in list(_IMPORTED.values()) for patch in snapshot.patches()]


def changes() -> list[str]:
    """How the running package differs from its files: names patched, and files edited since."""
    edited = [
        f"{path.name} (edited since it was imported)"
        for path, (source, _) in list(_IMPORTED.items())
        if not path.is_file() or path.read_bytes() != source
    ]
    return sorted({*map(str, patches()), *edited})


@contextmanager
def confined(own: list[Patch]) -> Iterator[None]:
    """Apply the patches in `own` for this block alone. Any that the block makes join them."""
    outside = patches()
    for patch in own:
        patch.put(patch.value)
    try:
        yield
    finally:
        own[:] = [patch for patch in patches() if not any(map(patch.same_as, outside))]
        for patch in own:
            patch.put(patch.original)
        for patch in outside:
            patch.put(patch.value)


def code_digest() -> str:
    """SHA-256 of the package's files that compute, as they are on disk."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("[!.#]*.py")):
        if not COMPUTE_NOTHING & set(name.removesuffix(".py").split("/")):
            digest.update((name + (PACKAGE / name).read_text(encoding="utf-8")).encode())
    return digest.hexdigest()
