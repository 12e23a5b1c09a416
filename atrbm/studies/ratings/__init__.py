"""Notebook 08: how well the collaborative RBMs predict ratings."""
