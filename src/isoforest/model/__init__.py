"""What was fitted, as plain data. Nothing here imports scikit-learn or SciPy."""
