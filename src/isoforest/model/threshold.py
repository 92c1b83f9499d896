"""Rules that turn training scores into a threshold. A row is flagged when it scores above it."""

import numpy as np
from numpy.typing import NDArray


def contamination_threshold(scores: NDArray[np.float64], share: float) -> float:
    """Return the threshold that flags `share` of `scores`.

    Rows that tie across the cut go together, to whichever side comes nearer to the share. But
    the strangest rows are always flagged, unless the share is 0 or every row ties.
    """
    cut = float(np.percentile(scores, 100 * (1 - share)))
    above, reaching = int((scores > cut).sum()), int((scores >= cut).sum())
    return settle_ties(cut, above, reaching, len(scores), share)


def settle_ties(cut: float, above: int, reaching: int, n_rows: int, share: float) -> float:
    """Return `cut`, or the float below it if the rows that score exactly that are to be flagged."""
    wanted = share * n_rows
    if share == 0 or reaching == n_rows:
        return cut
    if above == 0 or (reaching > above + 1 and reaching - wanted < wanted - above):
        return float(np.nextafter(cut, -np.inf))
    return cut


def tail_threshold(scores: NDArray[np.float64]) -> float:
    """Return the score as far above the 90th percentile as that is above the median."""
    ordered = np.sort(scores)
    last = len(ordered) - 1
    # np.quantile gives the same, but takes a tenth of the time of a whole fit.
    median, high = np.interp([0.5 * last, 0.9 * last], np.arange(last + 1), ordered)
    return float(2 * high - median)


def forest_threshold(scores: NDArray[np.float64]) -> float:
    """Return a forest's default. Its ceiling lets more than a tenth of the rows be flagged."""
    cut, n = min(max(tail_threshold(scores), 0.5), 0.6), len(scores)
    if 10 * np.count_nonzero(scores > cut) <= n:
        return cut
    # Where most rows repeat a few patterns, as in yes/no columns, no common pattern is strange.
    levels, counts = np.unique(scores, return_counts=True)
    common = counts >= max(n / 20, 5)
    return max(cut, float(levels[common][-1])) if 2 * counts[common].sum() > n else cut
