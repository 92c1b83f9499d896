"""How the scores of the fitted rows were spread, from which p-values and alert rates follow.

All of it is sums, products, quotients and square roots, which give the same bits everywhere.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import fsum, isfinite, isqrt, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest.model.threshold import settle_ties

Floats = NDArray[np.float64]

# In points above the median score. None within GROSS is set aside as an outlier when p-values are
# measured. A row on its own is flagged from between MARGIN and STARK, by the weight of the tail.
# More is quieter, and misses more.
MARGIN, GROSS, STARK = 3.5, 4.5, 5.7
# Rows crowd the tail where they are CROWD times as many as skewed columns would put there. Those
# thin out by a factor of e every SKEWED_SCALE points beyond the 90th percentile.
CROWD, SKEWED_SCALE = 1.5, 1.3
# A tail ends beyond its 99th percentile, by this share of the way there from the 90th. A threshold
# that stops short costs a few alerts, but p-values would be wrong, and so look further.
REACH, P_VALUE_REACH = 0.2, 1.5
_SQUARINGS = 4  # p falls as a power of 2 ** this: much as an exponential, but it does not underflow
_SMALLEST = 1e-300
_LARGEST = 1e100  # scores beyond it count as it, so that no difference overflows


@dataclass(frozen=True, eq=False)
class Calibration:
    """Some of the fitted scores with their ranks, and the tail that the ordinary ones follow.

    Attributes
    ----------
    knots : float64 array
        Distinct scores in rising order, from the least to the greatest.
    reaching, above : int64 arrays
        How many fitted rows scored at least as high as each knot, and how many higher.
    n_outliers : int
        How many of the highest were too high to be ordinary.
    tail_start, tail_scale : float
        The knot where ranks give way to a fitted tail, and the mean excess over it.
    fence : float
        The default threshold.
    """

    knots: Floats
    reaching: NDArray[np.int64]
    above: NDArray[np.int64]
    n_outliers: int
    tail_start: float
    tail_scale: float
    fence: float

    @classmethod
    def fit(cls, scores: ArrayLike) -> Self:
        """Summarise the scores of a sample, of which nearly half may be outliers."""
        ordered = np.sort(np.clip(np.asarray(scores, np.float64), -_LARGEST, _LARGEST), axis=None)
        if not (n := len(ordered)) or np.isnan(ordered[-1]):
            raise ValueError("a calibration needs at least one score, and none that is NaN")
        median = float(ordered[(n - 1) // 2])
        # Scores that are all positive, as a forest's are, are not in points.
        gross = min(median / 4, GROSS) if ordered[0] > 0 else GROSS
        ordinary = ordered[ordered <= _tail_end(ordered, P_VALUE_REACH, gross, gross)]

        start = ordinary[-1 - min(isqrt(len(ordinary)), len(ordinary) // 4)]
        excess = (ordinary[ordinary > start] - start).tolist()
        scale = fsum(excess) / len(excess) if excess else gross / 4

        ranks = [1]  # from the top: every one at first, then about 3% apart
        while ranks[-1] < n:
            ranks.append(min(ranks[-1] + 1 + ranks[-1] // 32, n))
        knots = np.unique(np.append(ordered[-np.array(ranks)], start))
        reaching, above = (
            n - np.searchsorted(ordered, knots, side).astype(np.int64) for side in ("left", "right")
        )
        fence = _tail_end(ordered, REACH, STARK, MARGIN)
        fence = min(fence, _crowd_start(ordered, median + MARGIN - 1))
        tail = float(start), max(scale, _SMALLEST)
        return cls(knots, reaching, above, n - len(ordinary), *tail, fence)

    def p_values(self, scores: ArrayLike) -> Floats:
        """Return the chance that an ordinary row scores at least as high as each of `scores`."""
        scores = np.clip(np.asarray(scores, np.float64), -_LARGEST, _LARGEST)
        high = np.minimum(np.searchsorted(self.knots, scores), len(self.knots) - 1)
        low = np.maximum(high - 1, 0)
        with np.errstate(all="ignore"):
            way = (self.knots[high] - scores) / (self.knots[high] - self.knots[low])
            between = (self.above[low] + 1 - self.reaching[high]) * way
            body = (self.reaching[high] + np.where(high > 0, between, 0)) - self.n_outliers
            fall = _fall(scores - self.tail_start, self.tail_scale)
        ranks = np.where(scores <= self.tail_start, body, self._tail_rank() * fall)
        return np.maximum(ranks / self._n_ordinary(), _SMALLEST)

    def threshold(self, p_value: float) -> float:
        """Return the score that an ordinary row exceeds with this chance, at most."""
        if not 0 < p_value <= 1:
            raise ValueError(f"a p-value must be above 0 and at most 1, not {p_value}")
        rank = p_value * self._n_ordinary()
        if rank >= self._tail_rank():
            return min(self._score_at(rank + self.n_outliers), self.tail_start)
        rise = self._tail_rank() / max(rank, _SMALLEST)
        for _ in range(_SQUARINGS):
            rise = sqrt(rise)
        return self.tail_start + (rise - 1) * self.tail_scale * 2**_SQUARINGS

    def default_threshold(self) -> float:
        """Return the score beyond the tail of the ordinary ones. It flags no fixed share."""
        return self.fence

    def share_threshold(self, share: float) -> float:
        """Return `contamination_threshold` of the fitted scores, outliers included."""
        if not 0 <= share <= 1:
            raise ValueError(f"a share must be from 0 to 1, not {share}")
        n = int(self.reaching[0])
        rank = 1 + share * (n - 1)
        cut = self._score_at(rank)
        at = np.searchsorted(self.knots, cut)
        if self.knots[at] != cut:
            return cut
        return settle_ties(cut, int(self.above[at]), int(self.reaching[at]), n, share)

    def to_state(self) -> dict[str, Any]:
        """Return the calibration as arrays and numbers."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a calibration from `to_state`, raising ValueError if the state is damaged."""
        try:
            calibration = cls(**state)
            if calibration._is_sound():
                return calibration
        except (TypeError, AttributeError):
            pass
        raise ValueError("the model's calibration is damaged")

    def _is_sound(self) -> bool:
        knots, reaching, above = self.knots, self.reaching, self.above
        floats = self.tail_start, self.tail_scale, self.fence
        return bool(
            (knots.dtype, reaching.dtype, above.dtype) == (np.float64, np.int64, np.int64)
            and knots.shape == reaching.shape == above.shape == (knots.size,)
            and all(type(value) is float and isfinite(value) for value in floats)
            and self.tail_start in knots
            and self.tail_scale > 0
            and (np.abs(knots) <= _LARGEST).all()
            and (knots[:-1] < knots[1:]).all()
            and (reaching > above).all()
            and (above[:-1] >= reaching[1:]).all()
            and above[-1] == 0
            and type(self.n_outliers) is int
            and 0 <= self.n_outliers <= above[np.searchsorted(knots, self.tail_start)]
        )

    def _n_ordinary(self) -> int:
        return int(self.reaching[0]) - self.n_outliers

    def _tail_rank(self) -> float:
        """Return how many ordinary rows the tail stands for: those seen, and half of one more."""
        return int(self.above[np.searchsorted(self.knots, self.tail_start)]) - self.n_outliers + 0.5

    def _score_at(self, rank: float) -> float:
        """Return the score of the fitted row that has this place from the top, which is 1."""
        high = int(np.searchsorted(-self.reaching, -rank, "right"))  # the first knot above it
        low = max(high - 1, 0)
        if high == len(self.knots) or rank >= self.above[low] + 1:
            return float(self.knots[low])
        way = (self.above[low] + 1 - rank) / (self.above[low] + 1 - self.reaching[high])
        below, over = self.knots[low], self.knots[high]
        return float(min(below + way * (over - below), over))


def _fall(excess: Floats, scale: float) -> Floats:
    """Return the share of a tail that lies this far beyond its start."""
    fall = 1 / (1 + excess / (scale * 2**_SQUARINGS))
    for _ in range(_SQUARINGS):
        fall = fall * fall
    return fall


def _crowd_start(ordered: Floats, least: float) -> float:
    """Return the lowest score, from `least` up, above which rows are too many for any usual tail.

    This is Benjamini and Hochberg's rule (1995): many rows vouch for each other being strange.
    """
    top = np.unique(ordered[len(ordered) * 9 // 10 :])  # A row that repeats counts once.
    usual = len(ordered) / 10 * _fall(top - top[0], SKEWED_SCALE)
    crowded = np.arange(len(top))[::-1] >= np.maximum(CROWD * usual, 3)
    return float(top[crowded & (top >= least)].min(initial=_LARGEST))


def _tail_end(ordered: Floats, reach: float, gross: float, margin: float) -> float:
    """Return the score at which the ordinary ones among sorted scores end.

    This is a forward search (Hadi, 1992). It starts from the lower half, and takes in what the tail
    of those makes likely until no more come, so that outliers cannot stretch that tail.
    """
    n_kept = len(ordered) // 2 + 1
    while True:
        median, shoulder, edge = (float(ordered[int(q * n_kept)]) for q in (0.5, 0.9, 0.99))
        end = edge + reach * (edge - shoulder)
        n_within = int(np.searchsorted(ordered, max(end, median + gross), "right"))
        if n_within <= n_kept:
            return max(end, median + margin)
        n_kept = n_within
