"""What needs a forest's bootstrap samples: their counts, and RF-GAP proximity."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native._proximity_cells import Cells
from isoforest._threads import run_chunks
from isoforest.proximity._inputs import as_floor, as_inbag, join
from isoforest.proximity._memory import require_memory
from isoforest.proximity.forests import innermost


class Unweighted(np.ndarray):
    """Counts of draws that leave out the weights that the trees gave them."""


def inbag_counts(
    forest: Any, n_rows: int, *, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> NDArray[Any]:
    """Return how often each training row was drawn for each tree: R's `inbag`.

    Parameters
    ----------
    forest : fitted forest
        One with `estimators_samples_`, as scikit-learn's random forests have, or a pipeline that
        ends in one.
    n_rows : int
        The number of rows it was fitted on.
    y, sample_weight : arrays of shape (n_rows,), optional
        What it was fitted with. Where its trees weigh the rows that they draw, these multiply the
        counts by the weights, and `gap` refuses counts made without them.

    Returns
    -------
    array of shape (n_rows, n_trees)
        0 where a row is out of bag.
    """
    forest, counts = innermost(forest), draw_counts(forest, n_rows)
    if _trees_saw(forest, counts):
        return counts
    if y is None and sample_weight is None:
        return counts.view(Unweighted)
    for weights in _weightings(forest, counts, y, sample_weight):
        if _trees_saw(forest, weights):  # A drawn row of no weight is still not out of bag.
            return np.maximum(weights, (counts > 0) * np.finfo(np.float64).tiny)
    raise ValueError("the forest was not fitted with this y and sample_weight")


def draw_counts(forest: Any, n_rows: int) -> NDArray[np.int32]:
    """Return how often each training row was drawn for each tree, whatever its weight."""
    forest = innermost(forest)
    samples = getattr(forest, "estimators_samples_", None)
    if samples is None:
        raise ValueError(
            f"this {type(forest).__name__} does not tell which rows each tree drew: out-of-bag "
            "proximity needs a fitted forest with estimators_samples_, such as a random forest"
        )
    fitted_on = getattr(forest, "_n_samples", n_rows)
    if fitted_on != n_rows or max(sample.max(initial=0) for sample in samples) >= n_rows:
        raise ValueError(f"the forest was not fitted on these {n_rows:,} rows")
    return np.array([np.bincount(s, minlength=n_rows).astype(np.int32) for s in samples]).T


def _trees_saw(forest: Any, weights: NDArray[Any]) -> bool:
    """Say whether the weights in the nodes of a forest's trees can be sums of these."""
    if not hasattr(forest, "oob_score"):  # It has no predictions to weigh.
        return True
    for tree, column in zip(forest.estimators_, weights.T, strict=True):
        nodes = tree.tree_.weighted_n_node_samples if hasattr(tree, "tree_") else column.sum()[None]
        if not np.isclose(nodes[0], column.sum(), 1e-9, 0) or (
            (nodes % 1).any() and not (column % 1).any()
        ):
            return False
    return True


def _weightings(
    forest: Any, counts: NDArray[np.int32], y: Any, sample_weight: Any
) -> Iterator[NDArray[np.float64]]:
    """Yield the ways in which the releases of scikit-learn weigh a tree's draws."""
    from sklearn.utils.class_weight import compute_sample_weight

    n, by_class = len(counts), getattr(forest, "class_weight", None)
    if y is None and by_class is not None:
        raise ValueError("the forest has a class_weight, so inbag_counts needs y")
    for name, values in ("y", y), ("sample_weight", sample_weight):
        if values is not None and np.shape(values)[:1] != (n,):
            raise ValueError(f"{name} must have one value for each of {n:,} rows")
    weights = counts.astype(np.float64)
    if by_class == "balanced_subsample":
        for column, rows in zip(weights.T, forest.estimators_samples_, strict=True):
            column *= compute_sample_weight("balanced", y, indices=rows)
        yield weights  # Later releases spend the other weights on choosing the draws.
    elif by_class is not None:
        weights *= compute_sample_weight(by_class, y)[:, None]
    yield weights if sample_weight is None else weights * np.reshape(sample_weight, (n, 1))


def gap(
    leaves: ArrayLike,
    other: ArrayLike | None = None,
    *,
    inbag: ArrayLike,
    sparse: bool = False,
    min_proximity: float = 0.0,
    n_jobs: int | None = None,
) -> Any:
    """Return RF-GAP proximities: the weight of each training row in each row's prediction.

    Entry (i, k) is the mean, over the trees in which i is out of bag, of k's share of the draws in
    i's leaf. It is not symmetric. Each row adds up to 1, or to 0 if it is never out of bag, and
    weighting the labels by it gives the forest's out-of-bag prediction.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        The training rows' leaves, or with `other` those of new rows, which are always out of bag.
    other : array of shape (n_other, n_trees), optional
        The training rows' leaves.
    inbag : array
        How often each training row was drawn for each tree, times any weight: see `inbag_counts`.
    sparse : bool, default=False
        Return a `scipy.sparse.csr_array`.
    min_proximity : float, default=0.0
        Proximities below this become 0.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    float64 array of shape (n_rows, n_other)

    Raises
    ------
    MemoryError
        If the result would not fit in memory.
    """
    from scipy.sparse import vstack  # slow to import, and needed for this result alone

    if isinstance(inbag, Unweighted):
        raise ValueError(
            "the forest weighs its rows, and so does RF-GAP: give inbag_counts the y and "
            "sample_weight that the forest was fitted with"
        )
    ids, n_reference = join(leaves, other)
    floor = as_floor(min_proximity)
    counts = as_inbag(inbag, (n_reference, ids.shape[1]))
    n = len(ids) - n_reference % len(ids)
    if not sparse:
        what = f"a {n:,} x {n_reference:,} RF-GAP matrix"
        require_memory(8 * n * n_reference, what, "use sparse=True with a min_proximity")
    visits, draws = _gap_factors(ids, counts, n_jobs)

    def product(rows: slice) -> Any:
        part = visits[rows] @ draws
        part.data[part.data < floor] = 0
        part.eliminate_zeros()
        return part.copy()  # which frees the room of the zeros

    chunk = max(2**27 // (n_reference * ids.shape[1]), 16)
    if not sparse:
        out = np.zeros((n, n_reference))
        run_chunks(lambda a, b: product(slice(a, b)).toarray(out=out[a:b]), n, chunk, n_jobs)
        return out
    sample = product(slice(None, None, n // 100 + 1))
    total = sample.nnz / sample.shape[0] * n
    what = f"a sparse RF-GAP matrix of about {total:,.0f} entries"
    require_memory(2 * 16 * total, what, "raise min_proximity")  # its parts, and then the whole
    parts = run_chunks(lambda a, b: product(slice(a, b)).sorted_indices(), n, chunk, n_jobs)
    return vstack(parts, format="csr")


def _gap_factors(ids: NDArray[Any], counts: NDArray[Any], n_jobs: int | None) -> tuple[Any, Any]:
    """Return the sparse (rows, cells) and (cells, training rows) whose product is RF-GAP."""
    from scipy.sparse import csr_array

    n_reference, first_query = len(counts), len(counts) % len(ids)
    cells = Cells(ids, np.arange(len(ids)), n_reference, n_jobs=n_jobs)
    cell_of = cells.of_rows()

    def one_hot(rows: slice, weights: NDArray[Any]) -> Any:
        used = weights != 0
        starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
        parts = weights[used].astype(np.float64), cell_of[rows][used], starts
        return csr_array(parts, shape=(len(weights), cells.n_cells))

    out_of_bag = np.ones(ids[first_query:].shape, bool) if first_query else counts == 0
    visits = one_hot(slice(first_query, None), out_of_bag)
    draws = one_hot(slice(n_reference), counts).T.tocsr()
    for factor in visits, draws:
        factor.data /= np.repeat(factor.sum(axis=1), np.diff(factor.indptr))
    return visits, draws
