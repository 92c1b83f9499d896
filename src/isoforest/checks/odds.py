"""Turns counts of rows into scores."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from isoforest.checks.check import Ints
from isoforest.columns.cells import Floats

SMALL_TABLE = 2500  # rows, below which a few slips are a large share
UNSEEN = 0.5  # the count given to what never occurred


@lru_cache(1024)  # In a wide table, most columns ask the same.
def score_of_few(count: int, n_rows: int) -> float:
    """Return the score of something that only `count` rows have."""
    # A blank or a negative is more often a slip than a category is, so the allowance is doubled.
    counts = np.array([count, n_rows - count])
    return float(scores_of_counts(counts, counts)[0] + _allowance(n_rows) * (count < n_rows / 20))


def scores_of_counts(counts: Ints, density: Ints | Floats) -> NDArray[np.float64]:
    """Return the score of each value, from the rows that have it and the rows that it should.

    It is high if few rows have a value about as rare, and higher if the usual values are far more
    common. So one of a thousand equally rare customers is no surprise, and a ninth country is.
    """
    order, n_rows = np.argsort(density), counts.sum()
    ordered, running = density[order], np.cumsum(counts[order])
    own = np.maximum(density, UNSEEN)
    as_rare = np.append(0, running)[np.searchsorted(ordered, 2 * own, "right")]
    usual = min(ordered[np.searchsorted(running, 0.05 * n_rows)], 0.1 * n_rows)
    odds = n_rows / np.maximum(as_rare, own) * np.maximum(usual / own, 1)
    return np.log10(odds) + _allowance(n_rows) * (odds > 20)


def doublings(density: Ints | Floats) -> Floats:
    """Return how many times each count must double to be about half the greatest.

    Whole steps hide what differs by chance, which a detector would take for the column's scale.
    """
    return np.log2(np.maximum(density.max() / 2 / np.maximum(density, UNSEEN), 1)).round()


def _allowance(n_rows: int) -> float:
    return float(np.log10(np.clip(SMALL_TABLE / n_rows, 1, 5)))
