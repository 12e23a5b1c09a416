"""Notebook 10: from the paper's model to one that wins, and where its idea pays."""
