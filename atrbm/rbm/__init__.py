"""Restricted Boltzmann machines, on NumPy and CuPy."""

from atrbm.rbm.kernels import RBM
from atrbm.rbm.many import fit_many
from atrbm.rbm.training import Training, cd_gradient

__all__ = ["RBM", "Training", "cd_gradient", "fit_many"]
