"""Compiles the kernels that a run will need, on a core that the first notebooks leave idle.

    python -m atrbm.reproduce.warm_up TAGS...

A newly installed package would otherwise compile each of them in every worker, when it is needed.
"""

import sys

import numpy as np

from atrbm.data import simulate
from atrbm.method.algorithm import AtRBM
from atrbm.models.registry import make_model

if __name__ == "__main__":
    for tags in (1, *map(int, sys.argv[1:])):
        AtRBM().fit(np.zeros((0, tags)))
    for name in ("ConvMF", "ATRank"):
        make_model(name).fit(simulate(users=2, items=40))
