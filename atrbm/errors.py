"""The errors that a user can put right."""

from collections.abc import Iterable


class AtrbmError(ValueError):
    """Bad input or a missing resource. The message is one line that names the cause and cure."""


class Diverged(AtrbmError):
    """Training ran away. The message names a setting to lower."""


class NotFinite(Diverged):
    """NaN or infinity stands where a number is needed, as after an overflow."""


class Occupied(AtrbmError):
    """A file holds something that saving would destroy."""


def unknown(what: str, value: object, choices: Iterable[object]) -> AtrbmError:
    """The error for a name that is not among the choices."""
    return AtrbmError(f"unknown {what} {value!r}; choose from {', '.join(map(str, choices))}")
