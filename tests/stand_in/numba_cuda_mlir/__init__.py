"""Stands in for the GPU kernel's compiler, which has no simulator."""

__version__ = "stand-in compiler"
