"""A person's search with any model, and `hybrid`, our own model for it."""

from atrbm import submodules

__getattr__ = submodules(__name__)
