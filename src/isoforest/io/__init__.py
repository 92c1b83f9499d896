"""Sources of rows, and the files that results are written to."""
