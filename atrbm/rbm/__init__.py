"""Restricted Boltzmann machines, on NumPy and CuPy."""
