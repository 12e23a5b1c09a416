"""`atrbm reproduce`: runs the notebooks, and publishes what they make."""
