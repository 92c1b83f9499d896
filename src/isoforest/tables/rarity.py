"""Learns how rare each category, time of day or pair of categories is."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from isoforest.model.checks import NONE, Lookup

Codes = NDArray[np.intp]
UNSEEN = 0.5  # the count given to what never occurred
MOST_PAIRS = 50_000  # cells in the table of one pair of columns
SEARCH_ROWS = 4000  # rows on which to try every pair of columns


def surprises(counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the surprise of each of a column's values, from how often each occurs.

    It is high if few rows have a value about as rare, and higher if the usual values are far more
    common. So one of a thousand equally rare customers is no surprise, and a ninth country is.
    """
    ordered, n_rows = np.sort(counts), counts.sum()
    running = np.cumsum(ordered)
    own = np.maximum(counts, UNSEEN)
    as_rare = np.append(0, running)[np.searchsorted(ordered, 2 * own, "right")]
    usual = min(ordered[np.searchsorted(running, 0.05 * n_rows)], 0.1 * n_rows)
    return np.log10(n_rows / np.maximum(as_rare, own) * np.maximum(usual / own, 1))


def surprise_of_few(count: int, n_rows: int) -> float:
    """Return the surprise of something that only `count` rows have."""
    return float(surprises(np.array([count, n_rows - count]))[0])


def learn_rarity(kind: str, column: int, codes: Codes, n_codes: int) -> Lookup:
    """Learn how rare each code is. The last is an unseen category, or a missing time."""
    counts = np.bincount(codes, minlength=n_codes)
    if kind != "category":
        counts[-1] = 0
    shares = counts / counts.sum()
    if kind == "time of day":  # a little earlier or later than usual is no surprise
        counts[:-1] = np.maximum(
            counts[:-1], (np.roll(counts[:-1], 1) + np.roll(counts[:-1], -1)) // 3
        )
    # Counts within a factor of two of the greatest may differ by chance, so they all give 0.
    features = np.log2(np.maximum(counts.max() / 2 / np.maximum(counts, UNSEEN), 1))
    tables = np.array([features, surprises(counts), shares])
    if kind != "category":
        tables[:, -1] = 0
    return Lookup(kind, column, NONE, *tables[:, np.newaxis])


def learn_identity(column: int, codes: Codes, n_codes: int) -> Lookup:
    """Learn a category's rarity, but make its code the feature, for a forest to tell apart."""
    rarity = learn_rarity("category", column, codes, n_codes)
    rarity.features[0] = np.arange(n_codes)
    return rarity


def learn_pairs(column: int, groupings: Mapping[int, tuple[Codes, int]]) -> Lookup | None:
    """Learn the exceptions, if another column nearly always fixes this one's category.

    A city fixes its country, for one. `groupings` maps each column of categories to its codes and
    how many codes there can be.
    """
    codes, n_codes = groupings[column]
    step = max(len(codes) // SEARCH_ROWS, 1)
    best, most = NONE, 0.2
    for group, (others, n_others) in groupings.items():
        if group != column and n_others * n_codes <= MOST_PAIRS:
            counts = _pair_counts(others[::step], n_others, codes[::step], n_codes)
            # How many rows would be a surprise if the columns had nothing to do with each other.
            covered = (_exceptions(counts) * _expected(counts)).sum() / counts.sum()
            if covered > most:
                best, most = group, covered
    if best == NONE:
        return None
    counts = _pair_counts(*groupings[best], codes, n_codes)
    exceptions = _exceptions(counts)
    surprise = surprise_of_few(counts[exceptions].sum(), len(codes))
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    # No pair is more surprising than the number of rows that should have had it can bear out.
    table = np.where(exceptions, np.minimum(surprise, 2 + 1.5 * np.log10(1 + _expected(counts))), 0)
    return Lookup("category", column, best, exceptions.astype(np.float64), table, shares)


def _pair_counts(groups: Codes, n_groups: int, codes: Codes, n_codes: int) -> NDArray[np.intp]:
    counts = np.bincount(groups * n_codes + codes, minlength=n_groups * n_codes)
    return counts.reshape(n_groups, n_codes)


def _expected(counts: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.outer(counts.sum(1), counts.sum(0)) / counts.sum()


def _exceptions(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the pairs that are far rarer than their two categories would suggest."""
    return 10 * np.maximum(counts, UNSEEN) <= _expected(counts)
