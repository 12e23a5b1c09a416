"""Notebooks 01–04: the user whom they follow, and their pictures."""
