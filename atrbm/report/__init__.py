"""Tables, plots and pages. They draw results and compute none."""

from atrbm import submodules

__getattr__ = submodules(__name__)
