"""Learns the usual range of a number: on its own, or within each category of another column."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._native._checks import squash
from isoforest.model.checks import NONE, Range, Tail
from isoforest.tables.rarity import SEARCH_ROWS, surprise_of_few

Floats = NDArray[np.float64]
YEAR = 365.25 * 86400
LARGEST = 1e300  # values are clipped to this for learning, so that no difference overflows
FEWEST_IN_GROUP = 5


def learn_range(column: int, values: Floats, *, since: int = NONE, plain: bool = False) -> Range:
    """Learn a number's range. Unless `plain`, a skewed one is judged by its logarithm."""
    numbers = np.sort(values[np.isfinite(values)]).clip(-LARGEST, LARGEST)
    knee = 0.0 if plain else _knee(numbers)
    ordered = squash(numbers, knee)
    limits = _limits(ordered, 1e-12 * abs(_at(ordered, 0.5)))
    check = Range(column, **limits, knee=knee, negative=_negative_surprise(numbers), since=since)
    if since != NONE:  # a gap's blanks are those of its two columns, which are checked there
        return check
    n_blank, n_unreadable = np.isnan(values).sum(), np.isinf(values).sum()
    return replace(
        check,
        blank=surprise_of_few(n_blank, len(values)),
        unreadable=surprise_of_few(n_unreadable, len(values)),
        blank_share=float(n_blank / len(values)),
    )


def learn_timeline(column: int, values: Floats) -> Range:
    """Learn the range of a date. A model stays in use for years, so later dates are no surprise."""
    check = learn_range(column, values, plain=True)
    # A stand-in such as 1970-01-01 is often too common for a tail, which it would stretch.
    times = np.sort(values[np.isfinite(values)]).clip(-LARGEST, LARGEST)
    first, last = check.usual
    reach = max(3 * (last - first), 10 * YEAR)
    check = replace(check, **_limits(times[(first - reach <= times) & (times <= last + reach)], 0))
    low = Tail(check.low.edge, max(check.low.decade, YEAR), 2.0)
    high = Tail(check.high.edge + 5 * YEAR, max(check.high.decade, 5 * YEAR), 2.0)
    return replace(check, low=low, high=high, negative=0.0)


def learn_range_by_group(
    whole: Range, values: Floats, groupings: Mapping[int, tuple[NDArray[np.intp], int]]
) -> Range | None:
    """Learn a number's range within the categories that say most about it, if any say enough.

    `groupings` maps each column of categories to its codes and how many codes there can be.
    """
    rows = np.flatnonzero(np.isfinite(values))
    scaled = squash(values[rows].clip(-LARGEST, LARGEST), whole.knee)
    step = max(len(rows) // SEARCH_ROWS, 1)
    tamed = scaled[::step].clip(whole.low.edge, whole.high.edge)
    width = np.ptp(tamed)
    if not groupings or width == 0:
        return None
    tamed = (tamed - tamed.min()) / width
    left = {k: _unexplained(tamed, codes[rows[::step]]) for k, (codes, _) in groupings.items()}
    group = min(left, key=left.__getitem__)
    if left[group] > 0.5:
        return None

    codes, n_codes = groupings[group][0][rows], groupings[group][1]
    counts = np.bincount(codes, minlength=n_codes)
    known = counts >= FEWEST_IN_GROUP
    if not known.any():
        return None
    ordered, starts = scaled[np.lexsort((scaled, codes))], (np.cumsum(counts) - counts)[known]
    low, middle, high = (
        ordered[starts + np.rint(share * (counts[known] - 1)).astype(np.intp)]
        for share in (0.15, 0.5, 0.85)
    )
    # A small group's spread is mostly chance, so it leans on that of all the groups.
    pooled = np.average(high - low, weights=counts[known])
    spread = (counts[known] * (high - low) + 20 * pooled) / (counts[known] + 20)
    centres, scales = np.full(n_codes, np.nan), np.ones(n_codes)
    centres[known], scales[known] = middle, np.maximum(spread, width / 100)
    offsets = (scaled - centres[codes]) / scales[codes]
    limits = _limits(np.sort(offsets[known[codes]]), 1e-6)
    return Range(
        whole.column, **limits, knee=whole.knee, group=group, centres=centres, scales=scales
    )


def make_room(whole: Range, within: Range) -> Range:
    """Widen a column's range to take in each category's, so that a rare, dear product is usual."""
    lows, highs = (within.centres + within.scales * end for end in within.usual)
    return replace(
        whole,
        low=whole.low._replace(edge=min(whole.low.edge, np.nanmin(lows))),
        high=whole.high._replace(edge=max(whole.high.edge, np.nanmax(highs))),
    )


def soften(check: Range) -> Range:
    """Leave a number's tails to the detector, all but what is far beyond them."""
    low, high = (Tail(tail.edge, 5 * tail.decade, 2.0) for tail in (check.low, check.high))
    return replace(check, low=low, high=high)


def orders_rows(codes: Floats, values: Floats) -> bool:
    """Return whether a row's category says about where its value ranks among all."""
    rows = np.flatnonzero(np.isfinite(values))[:: len(values) // (4 * SEARCH_ROWS) + 1]
    ranks = np.searchsorted(np.sort(values[rows]), values[rows]).astype(np.float64)
    return bool(ranks.any()) and _unexplained(ranks, codes[rows].astype(np.intp)) < 0.5


def _unexplained(values: Floats, codes: NDArray[np.intp]) -> float:
    """Return the share of the variance that is left within groups, allowing for their number."""
    counts = np.bincount(codes)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < len(values) / 2:
        return 1.0
    within = values - (np.bincount(codes, values) / np.maximum(counts, 1))[codes]
    return float(np.square(within).sum() / freedom / values.var())


def _at(ordered: Floats, share: float) -> float:
    return float(ordered[round(share * (len(ordered) - 1))])


def _knee(numbers: Floats) -> float:
    """Return the size beyond which to take logarithms, or 0 if `numbers` have no long tail."""
    low, middle, high = (_at(numbers, share) for share in (0.02, 0.5, 0.98))
    positive = numbers[numbers > 0]
    if low < 0 or high - middle <= 1.5 * (middle - low):
        return 0.0
    if low > 0:
        return low / 10  # so that zero is far from every usual value
    typical = _at(positive, 0.5)  # the zeros alone can make a short tail look long
    return typical if high > 4 * typical else 0.0


def _negative_surprise(numbers: Floats) -> float:
    """Rare negatives are surprising, unless they are the thin end of values that cross zero."""
    n_negative = int(np.searchsorted(numbers, 0))
    if n_negative:
        mirrored = np.searchsorted(numbers, -numbers[n_negative // 2], "right") - n_negative
        if n_negative <= mirrored < 10 * n_negative:
            return 0.0
    return surprise_of_few(n_negative, len(numbers))


def _limits(ordered: Floats, noise: float) -> dict[str, Any]:
    """Return the fields of a Range that describe sorted values, good to within `noise`."""
    edge, decade, jump = _upper_tail(-ordered[::-1], noise)
    share = min(max(0.05, 1 / len(ordered)), 0.5)  # in a tiny table, still not the extremes
    usual = _at(ordered, share), _at(ordered, 1 - share)
    return {"low": Tail(-edge, decade, jump), "high": _upper_tail(ordered, noise), "usual": usual}


def _upper_tail(ordered: Floats, noise: float) -> Tail:
    """Extend the way values thin out from the last tenth to the last hundredth."""
    far_share = min(max(0.01, 8 / len(ordered)), 0.2)
    near_share = min(10 * far_share, 0.5)
    far, near = _at(ordered, 1 - far_share), _at(ordered, 1 - near_share)
    spread = far - _at(ordered, far_share)
    if far - near > noise:
        decade = max((far - near) / np.log10(near_share / far_share), spread / 20, 1 / LARGEST)
        return Tail(far + decade * float(np.log10(far_share / 0.01)), float(decade), 2.0)
    # Values pile up against a wall, and any beyond it are as surprising as they are few.
    beyond = ordered[ordered > far + noise] - far
    step = max(_at(beyond, 0.5) if len(beyond) else 0.0, spread) or max(abs(far), 1.0)
    return Tail(far + noise, 2 * step, surprise_of_few(len(beyond), len(ordered)))
