"""Tables, plots and pages. They draw results and compute none."""
