"""Proximities between pairs of rows: the matrix, and each row's nearest neighbours."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest import _proximity
from isoforest._native._proximity_cells import Cells
from isoforest._native._proximity_rows import TILE_ROWS, Tiles
from isoforest.proximity._inputs import as_count, as_floor, as_inbag, join
from isoforest.proximity._memory import require_memory
from isoforest.proximity._schedule import reference_first, run_queries

_WIDE_ENTRIES = 2**31  # from here on, a sparse matrix needs 64-bit indices


def matrix(
    leaves: ArrayLike,
    other: ArrayLike | None = None,
    *,
    sparse: bool = False,
    min_proximity: float = 0.0,
    inbag: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Return the share of trees in which each pair of rows lands in one leaf.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    other : array of shape (n_other, n_trees), optional
        The leaves of the rows to compare with, such as the training rows. By default, `leaves`.
    sparse : bool, default=False
        Return a `scipy.sparse.csr_array`.
    min_proximity : float, default=0.0
        Proximities below this become 0.
    inbag : array, optional
        How often each row of `other`, or else of `leaves`, was drawn for each tree: see
        `inbag_counts`. A pair then counts only the trees in which both rows are out of bag.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    float32 array of shape (n_rows, n_other)

    Raises
    ------
    MemoryError
        If the result would not fit in memory. Nothing of its size has been allocated by then.
    """
    ids, n_reference = join(leaves, other)
    floor = as_floor(min_proximity)
    drawn = None if inbag is None else as_inbag(inbag, (n_reference, ids.shape[1])) != 0
    first_query = n_reference % len(ids)
    if sparse:
        return _sparse_matrix(ids, n_reference, drawn, floor, n_jobs)

    shape = (len(ids) - first_query, n_reference)
    require_memory(
        4 * shape[0] * shape[1],
        f"a {shape[0]:,} x {shape[1]:,} proximity matrix",
        "use sparse=True with a min_proximity, or neighbors(), outlier_scores() or embed(), "
        "which need no matrix",
    )
    cells = Cells(ids, np.arange(len(ids)), n_reference, drawn, n_jobs)
    tiles = Tiles(cells, drawn is not None, whole_rows=True)
    queries = np.arange(shape[0])  # in order, so that a page is written just after it is cleared
    out = np.zeros(shape, np.float32)
    run_queries(lambda part: _proximity.dense(tiles, part, floor, out), queries, cells, n_jobs)
    return out


def _sparse_matrix(
    ids: NDArray[Any],
    n_reference: int,
    drawn: NDArray[np.bool_] | None,
    floor: float,
    n_jobs: int | None,
) -> Any:
    """Count each row's entries, and only then make room for them."""
    from scipy.sparse import csr_array  # slow to import, and needed for this result alone

    rows = reference_first(ids, n_reference)
    left_out = None if drawn is None else drawn[rows[:n_reference]]
    cells = Cells(ids, rows, n_reference, left_out, n_jobs)
    tiles = Tiles(cells, drawn is not None)
    queries = np.arange(tiles.n_queries)
    names = rows[-len(queries) :] - (len(rows) - len(queries))

    def count(some: NDArray[np.intp]) -> NDArray[np.int64]:
        """Return the size of some rows, unless the matrix they stand for would be too large."""
        sizes = np.concatenate(
            run_queries(
                lambda part: _proximity.count_nonzero(tiles, part, floor), some, cells, n_jobs
            )
        )
        total = sizes.mean() * len(queries)
        require_memory(
            total * (8 if total < _WIDE_ENTRIES else 12),
            f"a sparse proximity matrix of about {total:,.0f} entries",
            "raise min_proximity, or use neighbors()",
        )
        return sizes

    if len(queries) > 10_000:
        count(queries[:: len(queries) // 1000].copy())  # so that a refusal comes at once
    sizes = np.zeros(len(queries) + 1, np.int64)
    sizes[names + 1] = count(queries)
    starts: NDArray[Any] = np.cumsum(
        sizes, dtype=np.int32 if sizes.sum() < _WIDE_ENTRIES else np.int64
    )
    columns, values = np.empty(starts[-1], starts.dtype), np.empty(starts[-1], np.float32)
    own = starts[names]
    run_queries(
        lambda part: _proximity.sparse(tiles, part, floor, rows, own, columns, values),
        queries,
        cells,
        n_jobs,
    )
    out = csr_array((values, columns, starts), shape=(len(queries), n_reference))
    out.sort_indices()
    return out


def neighbors(
    leaves: ArrayLike, k: int, other: ArrayLike | None = None, *, n_jobs: int | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Return the `k` rows closest to each row, exactly and without forming the matrix.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    k : int
        How many neighbours to find.
    other : array of shape (n_other, n_trees), optional
        The leaves of the rows to search, such as the training rows. By default the search is among
        `leaves`, and a row is never its own neighbour.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    indices : array of shape (n_rows, k)
        The closest first, and among equals the lowest index. Where fewer than `k` rows share a
        leaf with a row, the rest are the lowest indices of proximity 0.
    proximities : array of shape (n_rows, k)
    """
    ids, n_reference = join(leaves, other)
    k, n_candidates = as_count(k, "k"), n_reference - (other is None)
    if k > n_candidates:
        raise ValueError(f"k is {k}, but a row has only {n_candidates} others to choose from")
    n_queries = len(ids) - n_reference % len(ids)
    require_memory(16 * n_queries * k, f"{k:,} neighbours of {n_queries:,} rows", "lower k")
    rows = reference_first(ids, n_reference)
    cells = Cells(ids, rows, n_reference, n_jobs=n_jobs)
    tiles = Tiles(cells)
    names = np.where(rows < n_reference, rows, rows - n_reference)
    lowest = np.minimum.reduceat(names[:n_reference], np.arange(0, n_reference, TILE_ROWS))
    indices, proximities = np.empty((n_queries, k), np.int64), np.empty((n_queries, k))
    run_queries(
        lambda part: _proximity.nearest(tiles, part, names, lowest, indices, proximities),
        np.arange(n_queries),
        cells,
        n_jobs,
    )
    return indices, proximities
