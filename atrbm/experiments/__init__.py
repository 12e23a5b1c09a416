"""Splits, metrics, statistics and the runner."""

from atrbm import submodules

__getattr__ = submodules(__name__)
