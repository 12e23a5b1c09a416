"""Notebook 09: recorded users search with each model."""
