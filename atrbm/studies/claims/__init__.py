"""Notebook 07: which of the paper's claims hold."""
