"""How far values lie from the ordinary rows, on one scale for every kind of column."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from isoforest.plots._data import Columns, as_numbers, thin

FAR = 1e3  # the largest deviation
ORDINARY = 4.0  # deviations are clipped to this where a few wild values must not steer the result
RARE_BLANKS = 0.01
MAX_CELLS = 4_000_000


def row_budget(columns: Columns, limit: int) -> int:
    """Return how many rows to work on: `limit`, or fewer of a very wide table."""
    return min(limit, max(500, MAX_CELLS // len(columns)))


def deviations(columns: Columns, ordinary: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return a finite matrix of robust z-scores, measured against the `ordinary` rows."""
    values = np.stack([as_numbers(column) for column in columns.values()])
    blank = np.isnan(values)
    # A quarter, so that no difference between two values overflows.
    values = np.nan_to_num(values, nan=np.nan) / 4
    reference = np.sort(values[:, ordinary] if ordinary.any() else values)  # blanks go last
    filled = np.count_nonzero(~np.isnan(reference), axis=1, keepdims=True)
    ranks = np.round(np.maximum(filled - 1, 0) * [0, 0.1, 0.5, 0.9, 1]).astype(np.intp)
    least, low, median, high, most = np.nan_to_num(np.take_along_axis(reference, ranks, 1)).T[
        ..., None
    ]
    # The middle 80% of a normal distribution spans 2.56 standard deviations.
    spread = np.where(high > low, (high - low) / 2.56, (most - least) / ORDINARY)
    with np.errstate(all="ignore"):  # in a constant column, any other value is infinitely far
        z = np.clip(np.nan_to_num((values - median) / spread), -FAR, FAR)
    rarely_blank = filled >= (1 - RARE_BLANKS) * reference.shape[1]
    return np.where(blank & rarely_blank, 2 * ORDINARY, z).T


def principal_axes(
    z: NDArray[np.float64], count: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return up to `count` directions in which rows vary most, and the variance along each."""
    tame = np.clip(z, -ORDINARY, ORDINARY)
    tame -= tame.mean(axis=0)
    _, lengths, directions = randomized_svd(tame, min(count, *z.shape), n_iter=3, random_state=0)
    return directions, lengths**2 / len(z)


def blame(z: NDArray[np.float64], ordinary: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each feature's part in the Mahalanobis distance of the rows that are not `ordinary`.

    Unlike the deviations alone, this also finds values that only break a correlation.
    """
    odd = z[~ordinary]
    if np.count_nonzero(ordinary) < 2:
        return odd**2
    directions, variances = principal_axes(z[ordinary], 20)
    # The variance is taken as 1 in the directions left out, and is kept away from 0 in the rest.
    weights = 1 / (variances + 0.02) - 1
    return odd * (odd + (odd @ directions.T * weights) @ directions)


def most_telling(columns: Columns, flags: NDArray[np.bool_], count: int) -> list[str]:
    """Return the `count` columns that most set the flagged rows apart, in the table's order."""
    names = list(columns)
    if len(names) <= count or not flags.any():
        return names[:count]
    limit = row_budget(columns, 2_000)
    rows = np.concatenate([thin(np.flatnonzero(side), limit) for side in (flags, ~flags)])
    z = deviations({name: column[rows] for name, column in columns.items()}, ~flags[rows])
    parts = np.maximum(blame(z, ~flags[rows]), 0)
    votes = (parts / (parts.sum(axis=1, keepdims=True) + 1)).sum(axis=0)
    return [names[j] for j in np.sort(np.argsort(-votes, kind="stable")[:count])]
