"""One folder for each later notebook: its experiment, and in `report` its tables and plots."""
