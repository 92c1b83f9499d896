"""A typical row of each class."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest.proximity._inputs import as_count, as_leaves, encode_labels
from isoforest.proximity.outliers import class_members
from isoforest.proximity.pairwise import neighbors

_DEFAULT_K = 5, 100  # the least and the most
_HELD_NEIGHBORS = 100  # at once, for each row of the table


def prototypes(
    X: Any, y: ArrayLike, leaves: ArrayLike, k: int | None = None, *, n_jobs: int | None = None
) -> tuple[NDArray[Any], Any]:
    """Return a typical row of each class: R's `classCenter`.

    A class's centre is the row with the most of that class among the `k` rows closest to it, itself
    included, and of such rows the closest to them. The prototype has their median in each column,
    or their commonest category. Rows of proximity 0 do not count, nor do blanks.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        A frame's columns that are not numbers are categories.
    y : array of shape (n_rows,)
        Labels of any type. Missing labels form one more class.
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    k : int, optional
        By default one less than the smallest class's size, but from 5 to 100.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    classes : array of shape (n_classes,)
        The distinct labels, sorted.
    prototypes : array or data frame of shape (n_classes, n_features)
        Of the type of `X`.
    """
    from isoforest.proximity._table import Table  # Narwhals is needed here alone

    table, ids = Table(X), as_leaves(leaves)
    if (n := len(ids)) != len(table.values):
        raise ValueError(f"X has {len(table.values):,} rows, but leaves has {n:,}")
    classes, codes = encode_labels(y, n)
    if k is None:
        k = min(int(np.clip(np.bincount(codes).min() - 1, *_DEFAULT_K)), n)
    step = max(n * _HELD_NEIGHBORS // as_count(k, "k"), 1)

    def classmates(rows: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return some rows' neighbours, and the leaves shared with each that is of their class."""
        found, shares = neighbors(ids[rows], k, ids, n_jobs=n_jobs)
        shared = np.rint(shares * ids.shape[1]).astype(np.int64)
        return found, shared * (codes[found] == codes[rows, None])

    merit = np.empty(n, np.int64)
    for at in range(0, n, step):
        shared = classmates(slice(at, at + step))[1]
        most = k * ids.shape[1] + 1
        merit[at : at + step] = np.count_nonzero(shared, axis=1) * most + shared.sum(axis=1)
    centers = np.array([rows[merit[rows].argmax()] for rows in class_members(codes)])
    values = [
        table.typical(found[shared > 0] if shared.any() else codes == codes[center])
        for some in np.array_split(centers, -(-len(centers) // step))
        for center, found, shared in zip(some, *classmates(some), strict=True)
    ]
    return classes, table.of_rows(np.array(values))
