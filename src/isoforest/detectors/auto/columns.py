"""What is usual in each column by itself: its scale, its limits and its blanks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native import _auto

LOW, HIGH, SHOULDER, EDGE = 0.25, 0.75, 0.9, 0.99  # the quantiles that spreads and tails go by
# The standard deviation of a normal column once it is squashed.
NORMAL_SPREAD = 0.34
LEAST_SPREAD = NORMAL_SPREAD / 20  # smaller would take the rounding of numbers for a fault
SKEWED = 1.5  # times as far up as down. Less would take chance for skew.
# Squashed values go up to 700. Means and variances stop at this size, lest one value decide them.
LARGEST_ORDINARY = 4.0
# The value at each level before it was squashed, rounded so as not to depend on the platform.
UNSQUASHED = np.sinh(np.arange(-_auto.MIDDLE, _auto.MIDDLE + 1) * _auto.LEVEL / _auto.GRID).round(6)

# A value's overshoot is its distance beyond the 99th percentile, in units of the distance from the
# 90th to the 99th. Under an exponential tail, each unit makes it ten times rarer.
FREE_OVERSHOOT = 1.5
OVERSHOOT_POINTS = 8.0

LARGE_SHARE = 0.18  # of the rows; more that stand apart together may well be a legitimate minority
FEWEST_LEVELS = 10  # a column with fewer distinct values is a code or a count, and sets none apart
# A gap below the k highest squashed values is no part of a tail if it is wider than the first of
# these plus the second over k. Narrower would cut the tails of skewed columns short.
WILD_GAP, CHANCE_GAP = 0.5, 3.0


class Ordered:
    """The columns of a matrix, each sorted once. NaN is left out."""

    def __init__(self, values: NDArray[np.floating]) -> None:
        self.columns = np.array(values.T, order="C")  # they sort quicker as rows
        self.columns.sort()
        self.counts = np.full(len(self.columns), len(values))
        gappy = np.isnan(self.columns[:, -1])
        self.counts[gappy] -= np.isnan(self.columns[gappy]).sum(axis=1)

    def at(self, share: ArrayLike, sign: int = 1) -> NDArray[np.float64]:
        """Return a quantile of each column times `sign`, rounding down; 0 if it has no values."""
        last = np.maximum(self.counts - 1, 0)
        places = (share * last).astype(np.intp)
        found = self.columns[np.arange(len(last)), places if sign > 0 else last - places]
        return np.where(self.counts, sign * found, 0).astype(np.float64)


def for_exact_products(values: NDArray[np.floating], largest: float) -> NDArray[np.float64]:
    """Clip and round values so that their products add up exactly, alike in every BLAS."""
    step = np.ldexp(1.0, np.frexp(largest)[1] - 20)
    return np.rint(np.clip(values, -largest, largest) / step) * step


def quantiles(values: NDArray[np.floating], *shares: float) -> list[Any]:
    """Return the value at each share of the order of a vector, or of each column of a matrix."""
    ordered = Ordered(values.reshape(len(values), -1))
    return [ordered.at(share).reshape(values.shape[1:])[()] for share in shares]


class Scale(NamedTuple):
    """How each column is squashed."""

    centre: NDArray[np.float64]  # its median
    spread: NDArray[np.float64]  # half the median size of its deviations that are not 0
    skew: NDArray[np.float64]  # 0, unless it is an amount, which varies by ratio


def fit_scale(sample: NDArray[np.float64]) -> Scale:
    """Return a scale without skew. On it, any new value in a constant column is far out."""
    finite = np.where(np.isfinite(sample), sample, np.nan)
    [centre] = quantiles(finite, 0.5)
    deviations = np.abs(finite / 2 - centre / 2)
    largest = np.fmax.reduce(deviations, axis=0, initial=0)
    rounding_error = np.minimum(1e-9 * largest, 1e-12 * np.maximum(np.abs(centre), 1))
    [spread] = quantiles(np.where(deviations > rounding_error, deviations, np.nan), 0.5)
    spread = np.maximum(spread, np.abs(centre) * 2.0**-50)
    return Scale(centre, np.where(spread > 0, spread, 1e-300), np.zeros(len(centre)))


def with_skew(scale: Scale, amounts: NDArray[np.bool_]) -> Scale:
    with np.errstate(all="ignore"):
        skew = 8 * (scale.spread / scale.centre)
    return scale._replace(skew=np.where(amounts & (scale.centre > 0), skew, 0))


def find_amounts(rows: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which columns reach much further up than down, but by about the same ratio."""
    least, low, middle, high = quantiles(rows, 0.01, 0.05, 0.5, 0.95)
    with np.errstate(all="ignore"):
        up, down = high / middle, middle / low
        is_even = (up * up < down * down * down) & (down * down < up * up * up)
        is_count = (middle < FEWEST_LEVELS) & (middle % 1 == 0) & (low % 1 == 0)
        return (least > 0) & (high - middle > SKEWED * (middle - low)) & is_even & ~is_count


def has_wild_cell(rows: NDArray[np.float64], values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which rows have a value that a gap cuts off from its column, however many have one.

    A zero is never wild, nor is a value in a column of a few states, nor are most rows.
    """
    wild = np.zeros(len(values), bool)
    values = np.where(rows == 0, np.nan, values)
    ordered = Ordered(values)
    for column in np.flatnonzero((np.diff(ordered.columns) > WILD_GAP).any(axis=1)):
        cells = ordered.columns[column, : ordered.counts[column]]
        n, below = len(cells), np.arange(1, len(cells))
        beyond = np.minimum(below, n - below)
        cuts = below[np.diff(cells) > WILD_GAP + CHANCE_GAP / beyond]
        first, stop = max(cuts[2 * cuts <= n], default=0), min(cuts[2 * cuts > n], default=n)
        usual = cells[first:stop]
        if max(first, n - stop) <= LARGE_SHARE * n and len(np.unique(usual)) >= FEWEST_LEVELS:
            wild |= (values[:, column] < usual[0]) | (values[:, column] > usual[-1])
    return wild & (wild.mean() < 0.5)


def fit_limits(
    values: NDArray[np.float32],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the limits and slopes, both (2, n_columns), and the points for a blank."""
    ordered, n_rows = Ordered(values), len(values)
    (low, low_unit), (high, high_unit) = _tail(ordered, -1), _tail(ordered, 1)
    # A side that never moves from the middle takes the other side's unit.
    units = np.array([low_unit, high_unit])
    units = np.maximum(np.where(units > 0, units, units[::-1]), LEAST_SPREAD)
    # Twice the columns give twice the chances to overshoot, which 0.3 units make up for.
    free = FREE_OVERSHOOT + 0.3 * (values.shape[1] // 16).bit_length()
    limits = np.array([-low - free * units[0], high + free * units[1]])
    # A blank is judged mostly by the other rows, so that the only one in a table stands out.
    blanks = _rarity(1 - ordered.counts / n_rows, own=0.75 / n_rows)
    return limits, OVERSHOOT_POINTS / units, OVERSHOOT_POINTS * (blanks - FREE_OVERSHOOT).clip(0)


def _tail(ordered: Ordered, sign: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return where the upper tail of each column times `sign` starts, and its unit of overshoot."""
    middle, shoulder, edge = (ordered.at(share, sign) for share in (0.5, SHOULDER, EDGE))
    n_rows = ordered.columns.shape[1]
    # Ties and small samples can put those two together.
    unit = np.maximum(edge - shoulder, (edge - middle) * max(0.15, 5 / np.sqrt(n_rows)))
    # The next value of a flag or a count is a long step away, but only as strange as it is rare.
    beyond = np.count_nonzero(sign * ordered.columns > edge[:, None].astype(np.float32), axis=1)
    step = -ordered.at(beyond / 2 / np.maximum(ordered.counts, 1), -sign) - edge
    # That holds too where the edge is merely one of the few values off the middle.
    stuck = (edge == shoulder) | (shoulder == middle)
    step_overshoot = np.where(stuck, _rarity(beyond / n_rows * stuck), np.inf)
    return edge, np.maximum(unit, np.minimum(step, 1) / step_overshoot)


def _rarity(shares: NDArray[np.float64], own: float = 0) -> NDArray[np.float64]:
    """Turn the share of rows with some event in each column into an overshoot.

    It is 1 for one row in 100, and 100 for what was never seen. Events at least as rare in other
    columns count too: among many sparse columns, it is ordinary to hold something rare.
    """
    ordered = np.sort(shares)
    share = np.cumsum(ordered)[np.searchsorted(ordered, shares, side="right") - 1]
    return 0.1 / np.sqrt((share - own).clip(0) + 1e-6)
