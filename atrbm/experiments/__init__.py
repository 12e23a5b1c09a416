"""Splits, metrics, statistics and the runner."""
