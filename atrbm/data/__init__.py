"""Ratings and tagged items, from named sources and from users' own files."""

from atrbm.data.dataset import Dataset
from atrbm.data.simulated import simulate
from atrbm.data.sources import Unavailable, load

__all__ = ["Dataset", "Unavailable", "load", "simulate"]
