"""How far each row is from the rest of its class, and which class it is closest to."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest import _proximity
from isoforest._native import _proximity_pairs
from isoforest._native._proximity_cells import Cells
from isoforest._native._proximity_rows import TILE_ROWS, Tiles, large_cells
from isoforest._native._proximity_votes import Votes
from isoforest.proximity._inputs import as_inbag, as_leaves, encode_labels
from isoforest.proximity._schedule import Rows, by_likeness, run_queries

Floats = NDArray[np.float64]


def outlier_scores(
    leaves: ArrayLike,
    y: ArrayLike | None = None,
    *,
    standardize: bool = True,
    mad_scale: float = 1.0,
    inbag: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return how far each row is from the rest of its class, exactly and without the matrix.

    The raw score is the number of rows over the sum of the row's squared proximities to the rows
    of its class, itself included. Higher is stranger.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    y : array of shape (n_rows,), optional
        Labels of any type. Missing labels form one more class. By default all rows are one class.
    standardize : bool, default=True
        Within each class, subtract the median and divide by the median absolute deviation (MAD),
        unless that is 0.
    mad_scale : float, default=1.0
        Multiplies the MAD. R uses 1.4826.
    inbag : array of shape (n_rows, n_trees), optional
        How often each row was drawn for each tree (see `inbag_counts`), for out-of-bag proximity.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    array of shape (n_rows,)
    """
    ids = as_leaves(leaves)
    _, codes = encode_labels(y, len(ids))
    if not 0 < mad_scale < np.inf:
        raise ValueError(f"mad_scale must be a number above 0, not {mad_scale}")
    drawn = None if inbag is None else as_inbag(inbag, ids.shape) != 0
    raw = raw_scores(ids, codes, len(ids), drawn, n_jobs)
    if not standardize:
        return raw
    centers, scales = class_scales(raw, codes, mad_scale)
    return (raw - centers[codes]) / scales[codes]


def closest_class(leaves: ArrayLike, y: ArrayLike, *, n_jobs: int | None = None) -> NDArray[Any]:
    """Return, for each row, the class to whose other rows its proximities add up highest.

    An outlier that is closest to another class than its own may have the wrong label.

    Parameters
    ----------
    leaves : array of shape (n_rows, n_trees)
        Each row's leaf in each tree, from any forest's `apply(X)`.
    y : array of shape (n_rows,)
        Labels of any type. A tie goes to the row's own class, or else to the first.
    n_jobs : int, optional
        The number of threads; -1 is one for each core.

    Returns
    -------
    array of shape (n_rows,)
    """
    ids = as_leaves(leaves)
    classes, codes = encode_labels(y, len(ids))
    return classes[closest_codes(ids, codes, n_jobs)]


def raw_scores(
    ids: NDArray[Any],
    codes: Rows,
    n_reference: int,
    drawn: NDArray[np.bool_] | None,
    n_jobs: int | None,
) -> Floats:
    """Return the raw scores of the rows after the reference rows, or of all if there are none."""
    first_query = n_reference % len(ids)
    sums = np.empty(len(ids))
    for members in class_members(codes):
        reference, new = np.split(members, [np.searchsorted(members, n_reference)])
        if first_query and not len(new):
            continue
        reference, new = by_likeness(ids, reference), by_likeness(ids, new)
        sums[new if first_query else reference] = _squares(ids, reference, new, drawn, n_jobs)
    return n_reference / sums[first_query:]


def class_scales(raw: Floats, codes: Rows, mad_scale: float) -> tuple[Floats, Floats]:
    """Return what each class's raw scores are centred on, and what they are then divided by."""
    classes = [raw[members] for members in class_members(codes)]
    centers = np.array([np.median(scores) for scores in classes])
    mads = np.array([np.median(abs(s - c)) for s, c in zip(classes, centers, strict=True)])
    return centers, np.where(mads > 0, mad_scale * mads, 1.0)


def closest_codes(ids: NDArray[Any], codes: Rows, n_jobs: int | None) -> Rows:
    """Return the closest class of the rows after the labelled ones, or of all if there are none."""
    queries = np.arange(len(codes) % len(ids), len(ids))
    if not codes.any():
        return np.zeros(len(queries), np.intp)
    cells = Cells(ids, np.arange(len(ids)), len(codes), n_jobs=n_jobs)
    winners = run_queries(Votes(cells, codes).winners, queries, cells, n_jobs)
    return np.concatenate(winners).clip(0)


def class_members(codes: Rows) -> list[Rows]:
    """Return the rows of each class."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _squares(
    ids: NDArray[Any],
    reference: Rows,
    new: Rows,
    drawn: NDArray[np.bool_] | None,
    n_jobs: int | None,
) -> Floats:
    """Sum the squared proximities to `reference`, for `new` or else for those rows themselves.

    Each reference row counts itself, so a new row must too, or it would look stranger than they
    do. Only one with all the leaves of a reference row is counted already, and scores as that row.
    """
    left_out = None if drawn is None else drawn[reference]
    cells = Cells(ids, np.concatenate([reference, new]), len(reference), left_out, n_jobs)
    if drawn is None and _pairs_are_quicker(cells):
        sums = _proximity_pairs.squares(cells, n_jobs) / cells.n_trees**2
    else:
        tiles = Tiles(cells, drawn is not None, whole_rows=True)
        work = partial(_proximity.squares, tiles)
        sums = np.concatenate(run_queries(work, np.arange(tiles.n_queries), cells, n_jobs))
    if len(new):
        known, given = np.split(cells.fingerprints(), [len(reference)])
        sums += 1 if drawn is not None else ~np.isin(given, known)
    return sums


def _pairs_are_quicker(cells: Cells) -> bool:
    """Compare rough costs, in nanoseconds, of pairs of trees and of whole rows. Both are exact."""
    n, sizes = cells.n_reference, cells.sizes()
    if n >= 2**28:  # what a row shares in a block of 16 trees must fit 32 bits
        return False
    large = large_cells(cells, sizes, whole_rows=True)
    n_sets = sizes[large].sum() / n  # of the average row
    sizes[large] = 0
    n_members = np.einsum("i,i", sizes, sizes, dtype=float) / n
    n_tiles = min(n / TILE_ROWS + 1, n_members + n_sets * n)
    row = 5 * cells.n_trees + 1.5 * n_members + n_tiles * (120 + 1.5 * n_sets)
    by_rows = row * (cells.n_rows - n or n)
    return 12 * cells.n_rows * _proximity_pairs.count_passes(cells.n_trees) < by_rows
