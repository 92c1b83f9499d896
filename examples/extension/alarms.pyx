"""Calls a forest's kernel from another extension, without the GIL."""

from isoforest._matrix cimport Matrix
from isoforest._score cimport Kernel

cdef enum:
    BLOCK = 1024


def first_alarm(forest, X):
    """Return the position and the score of the first outlier in `X`, or None.

    It stops there, and never holds more than a block of scores.
    """
    cdef Kernel kernel = forest.model_.kernel
    cdef Matrix matrix = Matrix(X)
    cdef double threshold = forest.threshold_
    cdef double[BLOCK] scores
    cdef Py_ssize_t row, found = -1, n_rows = matrix.view.n_rows
    if matrix.view.n_columns != forest.n_features_in_:  # the kernel takes this on trust
        raise ValueError(f"X must have {forest.n_features_in_} columns")
    with nogil:
        for row in range(n_rows):
            if row % BLOCK == 0 and kernel.score(
                &matrix.view, row, min(row + BLOCK, n_rows), scores
            ):
                raise MemoryError
            if scores[row % BLOCK] > threshold:
                found = row
                break
    return None if found < 0 else (found, scores[found % BLOCK])
