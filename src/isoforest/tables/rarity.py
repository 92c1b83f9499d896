"""Learns how rare each category, time of day or pair of categories is."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from isoforest.model.checks import NONE, SLOTS, Lookup

Codes = NDArray[np.intp]
Amounts = NDArray[np.intp] | NDArray[np.float64]
NEARBY = np.arange(-4, 5)  # half hours
SMALL_TABLE = 2500  # rows
UNSEEN = 0.5  # the count given to what never occurred
MOST_PAIRS = 50_000  # cells in the table of one pair of columns
SEARCH_ROWS = 4000  # rows on which to try every pair of columns


@lru_cache(1024)  # In a wide table, most columns ask the same.
def surprise_of_few(count: int, n_rows: int) -> float:
    """Return the surprise of something that only `count` rows have."""
    # A blank or a negative is more often a slip than a category is, so the allowance is doubled.
    counts = np.array([count, n_rows - count])
    return float(_surprises(counts, counts)[0] + _allowance(n_rows) * (count < n_rows / 20))


def learn_rarity(column: int, codes: Codes, n_codes: int, blank: int | None = None) -> Lookup:
    """Learn how rare each category is. The last code is for an unseen one."""
    counts = np.bincount(codes, minlength=n_codes)
    surprises = _surprises(counts, counts)
    if is_sparse(n_codes, len(codes)):  # as with order numbers, later rows bring new ones
        surprises[-1] = surprises[counts > 0].max()
    if blank is not None:  # however many rare categories there are, a blank is not one of them
        surprises[blank] = max(surprises[blank], surprise_of_few(counts[blank], len(codes)))
    tables = np.array([_features(counts), surprises, counts / len(codes)])
    return Lookup("category", column, NONE, *tables[:, np.newaxis])


def learn_cycle(kind: str, column: int, slots: Codes) -> Lookup:
    """Learn how rare each time of day or weekday is. A missing time is left to the date's check."""
    counts = np.bincount(slots, minlength=SLOTS[kind])
    density = counts.astype(np.float64)
    if kind == "time of day":  # a little earlier or later than usual is no surprise
        around = (np.arange(len(counts)) + NEARBY[:, np.newaxis]) % len(counts)
        # A few rows with none for hours around are slips, and do not vouch for each other.
        kept = counts * (counts[around].sum(0) > min(0.04 * len(slots), 12))
        weights = 0.5 ** np.abs(NEARBY)
        density = np.maximum(weights @ kept[around] / weights.sum(), UNSEEN + 0.1 * (counts > 0))
    tables = np.zeros((3, 1, len(counts) + 1))
    tables[:, 0, :-1] = _features(density), _surprises(counts, density), counts / len(slots)
    # Just outside sharp opening hours is no step at all to the detector, which may never see one.
    tables[0, 0, :-1] *= (density < density.max() / 20) | (counts > len(slots) / 2000)
    return Lookup(kind, column, NONE, *tables)


def is_sparse(n_codes: int, n_rows: int) -> bool:
    """Return whether categories have so few rows each that their counts are mostly chance."""
    return n_codes > max(n_rows / 10, 20)


def _features(density: Amounts) -> NDArray[np.float64]:
    """Return how many times each count must double to be about half the greatest.

    Whole steps hide what differs by chance, which the detector would take for the column's scale.
    """
    return np.log2(np.maximum(density.max() / 2 / np.maximum(density, UNSEEN), 1)).round()


def _surprises(counts: NDArray[np.intp], density: Amounts) -> NDArray[np.float64]:
    """Return the surprise of each value, from the rows that have it and the rows that it should.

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


def _allowance(n_rows: int) -> float:
    """Return what a surprise gains in a small table, where a few slips are a large share."""
    return float(np.log10(np.clip(SMALL_TABLE / n_rows, 1, 5)))


def learn_identity(column: int, codes: Codes, n_codes: int) -> Lookup:
    """Learn a category's rarity, but make its code the feature, for a forest to tell apart."""
    rarity = learn_rarity(column, codes, n_codes)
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
