"""Ratings and tagged items, from named sources and from users' own files."""

from atrbm.data.dataset import Dataset
from atrbm.data.download import Unavailable
from atrbm.data.loading import load
from atrbm.data.locate import fetch
from atrbm.data.simulated import simulate
from atrbm.data.sources import NAMES

__all__ = ["NAMES", "Dataset", "Unavailable", "fetch", "load", "simulate"]
