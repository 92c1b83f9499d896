"""The order in which rows are indexed, and how their queries are shared among threads."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from isoforest._native._proximity_cells import Cells
from isoforest._threads import run_chunks

T = TypeVar("T")
Rows = NDArray[np.intp]


def by_likeness(leaves: NDArray[Any], rows: Rows) -> Rows:
    """Return `rows` with those that share leaves side by side. It changes speed, never results."""
    keys = leaves[:, 7::-1].T[:, rows]
    if keys.min(initial=0) >= 0 and float(keys.max(initial=0)) < 2**16:
        keys = keys.astype(np.uint16)  # which NumPy sorts by radix
    return rows[np.lexsort(keys)]


def reference_first(leaves: NDArray[Any], n_reference: int) -> Rows:
    """Return the reference rows and then the new rows, each by likeness."""
    parts = np.split(np.arange(len(leaves)), [n_reference])
    return np.concatenate([by_likeness(leaves, rows) for rows in parts])


def run_queries(
    work: Callable[[Rows], T], queries: Rows, cells: Cells, n_jobs: int | None
) -> list[T]:
    """Call `work` on runs of `queries` that take a fraction of a second, however large a leaf."""
    steps = (cells.n_reference + 2048) * (cells.n_trees + 256)
    chunk = max(2**33 // steps, 1)
    return run_chunks(lambda start, stop: work(queries[start:stop]), len(queries), chunk, n_jobs)
