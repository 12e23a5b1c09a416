"""The kernel stands in for the definition of training only while that is unchanged.

Training a tiny RBM both ways would not do. It misses an edit that shows only on large ones, such as
a bound on the gradient's norm.
"""

import inspect
import io
import operator
import tokenize
import zlib
from functools import cache
from typing import Any

from atrbm.rbm import counter, kernels, training
from atrbm.rbm.fast import products

# If you change the definition and the kernel alike, a test gives you the number to put here.
WRITTEN_FOR = 173128475
CONDITIONALS = ("hidden_inputs", "hidden_probabilities", "visible_means", "visible_probabilities")


def is_unchanged() -> bool:
    """Whether the definition was imported as the kernel knows it, and not patched or reloaded."""
    checksum_at_import, before = _as_imported()
    now = _loaded()
    is_same = len(now) == len(before) and all(map(operator.is_, now, before))
    return is_same and checksum_at_import == WRITTEN_FOR


def checksum(*parts: Any) -> int:
    """Of the source of some modules or functions. Comments and docstrings do not count."""
    source = io.StringIO("".join(map(inspect.getsource, parts)))
    code = (tokenize.NAME, tokenize.NUMBER, tokenize.OP, tokenize.INDENT, tokenize.DEDENT)
    words = [one.string for one in tokenize.generate_tokens(source.readline) if one.type in code]
    return zlib.crc32(" ".join(words).encode())


def checksum_of_definition() -> int:
    """The `checksum` of all that the kernel stands in for."""
    return checksum(training, counter, products, *(vars(kernels)[name] for name in CONDITIONALS))


def _loaded() -> list[Any]:
    """The definition's code and constants, as they are in this process now."""
    owners = [training, kernels, counter, products, training.Training, counter.Sampler]
    return [
        getattr(value, "__code__", value)
        for owner in owners
        for name, value in vars(owner).items()
        if name == "__init__" or not name.startswith("__")
    ]


@cache
def _as_imported() -> tuple[int, list[Any]]:
    return checksum_of_definition(), _loaded()


_as_imported()
