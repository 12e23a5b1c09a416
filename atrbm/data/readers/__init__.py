"""Files → raw tables → clean columns. Each format has a reader, and `tidy` serves them all."""
