"""Restricted Boltzmann machines for collaborative filtering (Salakhutdinov et al., ICML 2007)."""
