"""Learns how a column of numbers thins out towards its ends."""

from typing import Any

import numpy as np

from isoforest.checks.odds import score_of_few
from isoforest.checks.rules import Tail
from isoforest.columns.cells import Floats

LARGEST = 1e300  # values are clipped to this for learning, so that no difference overflows


def in_order(values: Floats) -> Floats:
    """Return the finite values, sorted. If there are none, a zero stands for them."""
    numbers = np.sort(values[np.isfinite(values)]).clip(-LARGEST, LARGEST)
    return numbers if len(numbers) else np.zeros(1)


def at(ordered: Floats, share: float) -> float:
    return float(ordered[round(share * (len(ordered) - 1))])


def find_knee(numbers: Floats) -> float:
    """Return the size beyond which to take logarithms, or 0 if `numbers` have no long tail."""
    low, middle, high = (at(numbers, share) for share in (0.02, 0.5, 0.98))
    if low < 0 or high - middle <= 1.5 * (middle - low):
        return 0.0
    if low > 0:
        return low / 10  # so that zero is far from every usual value
    typical = at(numbers[numbers > 0], 0.5)  # the zeros alone can make a short tail look long
    return typical if high > 4 * typical else 0.0


def negative_score(numbers: Floats) -> float:
    """Rare negatives are surprising, unless they are the thin end of values that cross zero."""
    n_negative = int(np.searchsorted(numbers, 0))
    if n_negative:
        mirrored = np.searchsorted(numbers, -numbers[n_negative // 2], "right") - n_negative
        if n_negative <= mirrored < 10 * n_negative:
            return 0.0
    return score_of_few(n_negative, len(numbers))


def usual_span(ordered: Floats) -> tuple[float, float]:
    """Return the 5th and 95th percentiles, which in a tiny table are still not the extremes."""
    share = min(max(0.05, 1 / len(ordered)), 0.5)
    return at(ordered, share), at(ordered, 1 - share)


def tails(ordered: Floats, noise: float) -> dict[str, Any]:
    """Return the `low` and `high` tails of sorted values that are good to within `noise`."""
    edge, decade, jump = _upper_tail(-ordered[::-1], noise)
    return {"low": Tail(-edge, decade, jump), "high": _upper_tail(ordered, noise)}


def _upper_tail(ordered: Floats, noise: float) -> Tail:
    """Extend the way values thin out from the last tenth to the last hundredth."""
    far_share = min(max(0.01, 8 / len(ordered)), 0.2)
    near_share = min(10 * far_share, 0.5)
    far, near = at(ordered, 1 - far_share), at(ordered, 1 - near_share)
    spread = far - at(ordered, far_share)
    if far - near > noise:
        decade = max((far - near) / np.log10(near_share / far_share), spread / 20, 1 / LARGEST)
        return Tail(far + float(decade * np.log10(far_share / 0.01)), float(decade), 2.0)
    # Values pile up against a wall, and any beyond it are as surprising as they are few.
    beyond = ordered[ordered > far + noise] - far
    step = max(at(beyond, 0.5) if len(beyond) else 0.0, spread) or max(abs(far), 1.0)
    return Tail(far + noise, 2 * step, score_of_few(len(beyond), len(ordered)))
