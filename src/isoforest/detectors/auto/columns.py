"""What is usual in each column by itself: its scale, its limits and its blanks."""

import numpy as np
from numpy.typing import NDArray

# The standard deviation of a normal column once it is squashed.
NORMAL_SPREAD = 0.34
# Squashed values go up to 700. Means and variances stop at this size, lest one value decide them.
LARGEST_ORDINARY = 4.0

# A value's overshoot is its distance beyond the 99th percentile, in units of the distance from the
# 90th to the 99th. Under an exponential tail, each unit makes it ten times rarer.
FREE_OVERSHOOT = 1.5
OVERSHOOT_POINTS = 8.0


def quantiles(values: NDArray[np.floating], *shares: float) -> NDArray[np.float64]:
    """Return each column's value at each share of its order, rounding down.

    NaN is left out, and a column of nothing else gives 0.
    """
    columns = np.array(values.T, order="C")  # they sort quicker as rows
    columns.sort()
    counts = np.count_nonzero(~np.isnan(columns), axis=1)
    positions = (np.array(shares)[:, None] * np.maximum(counts - 1, 0)).astype(np.intp)
    found = np.take_along_axis(columns.T, positions, axis=0)
    return np.where(counts, found, 0).astype(np.float64)


def fit_scale(sample: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each column's median, and half the median size of its deviations that are not 0.

    A constant column gets a spread at the limit of precision, so that any new value is far out.
    """
    finite = np.where(np.isfinite(sample), sample, np.nan)
    [centre] = quantiles(finite, 0.5)
    deviations = np.abs(finite / 2 - centre / 2)
    [largest] = quantiles(deviations, 1)
    rounding_error = np.minimum(1e-9 * largest, 1e-12 * np.maximum(np.abs(centre), 1))
    [spread] = quantiles(np.where(deviations > rounding_error, deviations, np.nan), 0.5)
    spread = np.maximum(spread, np.abs(centre) * 2.0**-50)
    return centre, np.where(spread > 0, spread, 1e-300)


def fit_limits(
    values: NDArray[np.float32],
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the limits and slopes, both (2, n_columns), and the points for a blank."""
    [middle] = quantiles(values, 0.5)
    (low, low_unit), (high, high_unit) = _tail(-values, -middle), _tail(values, middle)
    # A side that never moves from the middle takes the other side's unit.
    units = np.array([low_unit, high_unit])
    units = np.maximum(np.where(units > 0, units, units[::-1]), NORMAL_SPREAD / 20)
    # Twice the columns give twice the chances to overshoot, which 0.3 units make up for.
    free = FREE_OVERSHOOT + 0.3 * (values.shape[1] // 16).bit_length()
    limits = np.array([-low - free * units[0], high + free * units[1]])
    blank_overshoot = np.maximum(_rarity(np.isnan(values).mean(axis=0)) - FREE_OVERSHOOT, 0)
    return limits, OVERSHOOT_POINTS / units, OVERSHOOT_POINTS * blank_overshoot


def _tail(
    values: NDArray[np.float32], middle: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return where each column's upper tail starts, and its unit of overshoot."""
    shoulder, edge = quantiles(values, 0.9, 0.99)
    # Ties and small samples can put those two together.
    unit = np.maximum(edge - shoulder, (edge - middle) * max(0.15, 5 / np.sqrt(len(values))))
    # The next value of a flag or a count is a long step away, but only as strange as it is rare.
    beyond = values > edge
    [step] = quantiles(np.where(beyond, values - edge, np.nan), 0.5)
    # That holds too where the edge is merely one of the few values off the middle.
    stuck = (edge == shoulder) | (shoulder == middle)
    step_overshoot = np.where(stuck, _rarity(beyond.mean(axis=0) * stuck), np.inf)
    return edge, np.maximum(unit, np.minimum(step, 1) / step_overshoot)


def _rarity(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn the share of rows with some event in each column into an overshoot.

    It is 1 for one row in 100, and 100 for what was never seen. Events at least as rare in other
    columns count too: among many sparse columns, it is ordinary to hold something rare.
    """
    ordered = np.sort(shares)
    share = np.cumsum(ordered)[np.searchsorted(ordered, shares, side="right") - 1]
    return 0.1 / np.sqrt(share + 1e-6)
