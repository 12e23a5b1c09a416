"""Notebooks 01–05: the user whom they follow, and their pictures."""
