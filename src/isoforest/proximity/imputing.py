"""Filling blanks from the rows that share a row's leaves."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native._cells import is_missing
from isoforest._native._proximity_cells import Cells
from isoforest._native._proximity_pairs import VECTORS, weigh
from isoforest._native._proximity_votes import Votes
from isoforest.proximity._inputs import as_count, encode_labels
from isoforest.proximity._schedule import run_queries
from isoforest.proximity.forests import leaves_of

Floats = NDArray[np.float64]

_LEAF_ROWS = 5  # enough to average over; larger leaves blur a small table
_MOST_WHOLE_CLASSES = 20  # a target of whole numbers with more values than this is a quantity


def impute(
    X: Any,
    y: ArrayLike | None = None,
    *,
    forest: Any = None,
    n_iter: int = 3,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Any:
    """Return `X` with each blank filled from the rows closest to its own: R's `rfImpute`.

    Blanks start as their column's median or commonest category. Each round fits a forest, and
    gives a blank the mean of the column's known values, weighted by their rows' proximities, or
    the category whose rows' proximities add up highest. The filled cells know something of `y`, so
    judge a model on other rows.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_features)
        NaN and null are blanks. A frame's columns that are not numbers are categories.
    y : array of shape (n_rows,), optional
        Classes, or a quantity: numbers that are not all whole, or take over 20 values. Without it,
        the forest is an `UnsupervisedForest`.
    forest : estimator, optional
        The forest to clone, in place of a random forest of 100 trees.
    n_iter : int, default=3
        The number of rounds.
    n_jobs : int, optional
        The number of threads, also for the default forest; -1 is one for each core.
    random_state : int, RandomState or None
        Seeds the default forest, or a given one that has no seed of its own.

    Returns
    -------
    array or data frame
        A copy, of the type of `X`. A column of numbers that had blanks is float64.
    """
    from isoforest.proximity._table import Table  # Narwhals is needed here alone

    table, n_iter = Table(X), as_count(n_iter, "n_iter")
    known, start = table.values, table.typical()
    for fault, columns in ("no values", np.isnan(start)), ("infinity", np.isinf(known).any(axis=0)):
        if columns.any():
            raise ValueError(f"column {table.names[columns.argmax()]!r} has {fault}")
    fit = _fitter(forest, y, len(known), n_jobs, random_state)
    filled = np.where(np.isnan(known), start, known)
    for _ in range(n_iter if np.isnan(known).any() else 0):
        cells = Cells(
            leaves_of(fit(filled), filled), np.arange(len(known)), len(known), None, n_jobs
        )
        _fill(filled, known, table.is_category, cells, n_jobs)
        del cells  # before the next forest takes its room
    return table.filled(filled)


def _fill(
    filled: Floats, known: Floats, is_category: NDArray[np.bool_], cells: Cells, n_jobs: int | None
) -> None:
    """Fill the blanks of `known` anew. One whose row is close to no value keeps what it had."""
    blanks = np.isnan(known)
    for j in np.flatnonzero(blanks.any(axis=0) & is_category):
        rows, codes = np.flatnonzero(blanks[:, j]), np.nan_to_num(known[:, j], nan=-1)
        votes = Votes(cells, codes.astype(np.intp))
        winners = np.concatenate(run_queries(votes.winners, rows, cells, n_jobs))
        filled[rows[winners >= 0], j] = winners[winners >= 0]
    numeric, step = np.flatnonzero(blanks.any(axis=0) & ~is_category), VECTORS // 2
    for at in range(0, len(numeric), step):
        columns = np.resize(numeric[at : at + step], step)
        values, blank = known[:, columns], blanks[:, columns]
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        unit = np.ldexp(1.0, np.frexp(np.maximum(high, -low))[1] - 1)  # so that no sum overflows
        vectors = np.hstack([np.where(blank, 0, values / unit), ~blank])
        sums, weights = np.hsplit(weigh(cells, vectors, n_jobs), 2)
        means = (sums / np.maximum(weights, 1)).clip(low / unit, high / unit) * unit
        filled[:, columns] = np.where(blank & (weights > 0), means, filled[:, columns])


def _fitter(forest: Any, y: Any, n_rows: int, n_jobs: int | None, random_state: Any) -> Any:
    """Return a function that fits a new forest to a matrix."""
    from sklearn.base import is_regressor  # slow to import, and needed for fitting alone
    from sklearn.utils import check_random_state

    from isoforest.proximity import _fitting
    from isoforest.proximity.unsupervised import UnsupervisedForest

    settings = {"n_jobs": n_jobs, "random_state": check_random_state(random_state)}
    if y is None and forest is None:
        return UnsupervisedForest(**settings).fit
    classes, codes = encode_labels(y, n_rows)
    known = [label for label in classes.tolist() if not is_missing(label)]
    is_quantity = (
        is_regressor(forest)
        if forest is not None
        else all(isinstance(label, Real) for label in known)
        and (len(known) > _MOST_WHOLE_CLASSES or any(label % 1 for label in known))
    )
    if is_quantity and len(known) < len(classes):
        raise ValueError("y is a quantity, so it can have no blanks: leave out those rows")
    if forest is not None:
        target = classes[codes] if is_quantity else _fitting.target_for(forest, classes, codes)
        return lambda X: _fitting.fit_clone(
            forest, X, None if y is None else target, settings["random_state"].randint(2**31 - 1)
        )
    if is_quantity:
        return lambda X: _fitting.fit_regressor(X, classes[codes], _LEAF_ROWS, **settings)
    return lambda X: _fitting.fit_default(X, classes, codes, _LEAF_ROWS, **settings)
