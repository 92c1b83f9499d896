"""Learning from verdicts: a correction to any detector's scores, held in a forest's nodes.

Each node adds a shift to the rows that pass it. The shifts are the least, a rare node being the
cheapest to move, that bring the fine rows down below an ordinary score and the real ones well
past the threshold. That is a support vector machine whose kernel counts the nodes that two rows
share. One verdict's pull is bounded, so a wrong one does little harm. The nodes' own counts say
how rare they are: no row is needed but those with verdicts, and none is kept.

A forest folds the shifts into its own leaves, with `learned_forest`. Any other detector keeps a
`Correction` from the time that it is fitted, and adds it to its score:

    correction = Correction.grow(sample, seed)      # in fit; or Correction(forest), if it has one
    correction, threshold = correction.learn(X_seen, real, scores, calibration, threshold)
    detector.score(X) + correction.score(X)         # also score_one(row) and explain(X)

`learn` starts afresh each time. Its `scores`, `calibration` and `threshold` are the detector's own,
without any correction, so keep that threshold. The calibration serves the corrected scores too.
A correction is false until it has verdicts: skip it then.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoforest._native._verdicts import Solver
from isoforest.model.calibration import Calibration
from isoforest.model.forest import Forest
from isoforest.model.growth import Draws, grow_forest, height_for

Floats = NDArray[np.float64]

# Sizes are in spans. An ordinary row stands at 0, and a real one is wanted at 1 or above.
FINE = -0.3  # where a fine row is wanted; lower turns the reviewer away from its like sooner
NOISE = 0.3  # more forgives wrong verdicts, and less heeds right ones sooner
MOST_PULL = 0.6  # of one verdict; it trades the same
THRESHOLD_INERTIA = 5  # the verdicts that move the threshold half way to where they point
SPAN = 2.5  # in steps from the median score to the 99th percentile; more trusts the detector less
FURTHEST = 100.0  # that a row is asked to move, which keeps the leaves' sum from overflowing
TOLERANCE, MOST_SWEEPS = 0.005, 40  # closer answers rank no better
_TREES, _SAMPLES = 100, 256


@dataclass(frozen=True, eq=False)
class Correction:
    """What verdicts add to a score: `scale` times the sum of the values of a row's leaves.

    Attributes
    ----------
    forest : Forest
        Grown on the detector's training rows. Only its splits and counts matter to `learn`.
    scale : float
        0 until there are verdicts.
    """

    forest: Forest
    scale: float = 0.0

    @classmethod
    def grow(cls, sample: Any, seed: int) -> Self:
        """Return a correction without verdicts, for rows like those of a matrix."""
        n_rows, n_columns = sample.shape
        n_samples = min(n_rows, _SAMPLES)
        draws = Draws(seed, 0, _TREES, n_rows, n_samples, False, range(n_columns), n_columns)
        return cls(grow_forest(sample, draws, height_for(n_samples)))

    def learn(
        self, X: Any, real: ArrayLike, scores: Floats, calibration: Calibration, threshold: float
    ) -> tuple[Self, float]:
        """Return the correction for these verdicts alone, and the corrected scores' threshold."""
        real = checked_verdicts(real, X.shape[0])
        if not len(real):
            return type(self)(replace(self.forest, value=None)), threshold
        ordinary = calibration.share_threshold(0.5)
        strange = calibration.share_threshold(0.01)
        span = max(SPAN * (strange - ordinary), 2 * (threshold - ordinary), 0.0) or 1.0
        shifts, boundary = _fit_shifts(self.forest, X, real, (scores - ordinary) / span)
        unit = self.forest.nodes.unit
        forest = replace(self.forest, value=np.rint(shifts * unit).astype(np.int64))
        return type(self)(forest, span / unit), _moved(threshold, ordinary + boundary * span, real)

    def __bool__(self) -> bool:
        return self.scale > 0

    def score(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Return what to add to each row's score: above 0 if the verdicts raise it."""
        sums = self.forest.sums(X, n_jobs)
        return np.multiply(sums, self.scale, sums)

    def score_one(self, row: Any) -> float:
        """Return what to add to one row's score."""
        return self.forest.kernel.sum_one(row) * self.scale

    def explain(self, X: Any, n_jobs: int | None = None) -> Floats:
        """Return each column's part in each row's `score`."""
        return self.forest.explain(X, n_jobs) * (-self.scale * self.forest.nodes.typical)

    def to_state(self) -> dict[str, Any]:
        """Return the correction as arrays and numbers."""
        return {"forest": self.forest.to_state(), "scale": self.scale}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a correction, or raise ValueError. The caller checks `forest.n_features`."""
        scale = state["scale"]
        if type(scale) is not float or scale < 0 or not isfinite(scale * 2.0**63):
            raise ValueError("the scale of its verdicts is not valid")
        return cls(Forest.from_state(state["forest"]), scale)


def learned_forest(
    forest: Forest, X: Any, real: ArrayLike, threshold: float
) -> tuple[Forest, float]:
    """Return a forest whose own scores heed these verdicts alone, and its threshold.

    `threshold` is that of the forest without verdicts.
    """
    real = checked_verdicts(real, X.shape[0])
    forest = forest if forest.value is None else replace(forest, value=None)
    if not len(real):
        return forest, threshold
    # The span runs from the training rows' mean path to a path of nothing, which scores 1.
    values = forest.nodes.values[:-1]
    span = _mean_sum(forest)
    shifts, boundary = _fit_shifts(forest, X, real, 1 - forest.sums(X) / span)
    learned = replace(forest, value=values - np.rint(shifts * span).astype(np.int64))
    return learned, _moved(threshold, forest.kernel.score_of((1 - boundary) * span), real)


def checked_verdicts(real: ArrayLike, n_rows: int) -> NDArray[np.bool_]:
    """Return one verdict for each row, true for a real anomaly, or raise ValueError."""
    real = np.asarray(real)
    if real.shape != (n_rows,):
        raise ValueError(f"real has shape {real.shape}, but there are {n_rows} rows")
    if real.dtype != bool:
        for value in real.tolist():
            if not isinstance(value, int | float | np.bool_) or value not in (0, 1):
                raise ValueError(
                    f"real must be true for an anomaly and false for a fine row, not {value!r}"
                )
    return real.astype(bool)


def _mean_sum(forest: Forest) -> float:
    """Return the sum of leaf values that the trees' own rows have on average, and at least 1."""
    shares = forest.count * (forest.feature < 0) / forest.n_samples
    return max(float((forest.nodes.values[:-1] * shares).astype(np.int64).sum()), 1.0)


def _fit_shifts(
    forest: Forest, X: Any, real: NDArray[np.bool_], standing: Floats
) -> tuple[Floats, float]:
    """Given where the judged rows stand, return how far the rows that end in each node move.

    Return also the point half way between where the fine rows and the real ones then stand.
    """
    wanted = np.clip(np.where(real, 1, FINE) - standing, -FURTHEST, FURTHEST)
    order = np.lexsort([real, wanted])  # so that the order of the verdicts makes no difference
    paths = forest.paths(X[order])
    solver = Solver(forest.nodes, *paths, real[order], wanted[order], NOISE, MOST_PULL)
    for _ in range(MOST_SWEEPS):
        if solver.sweep() < TOLERANCE:
            break
    fine_miss, real_miss = (solver.mean_miss(kind) for kind in (False, True))
    return solver.totals(), (FINE + fine_miss + 1 - real_miss) / 2


def _moved(threshold: float, boundary: float, real: NDArray[np.bool_]) -> float:
    """Move a threshold toward the boundary. Only fine rows raise it, and real ones lower it."""
    n_pushing = int(np.count_nonzero(real if boundary < threshold else ~real))
    return threshold + (boundary - threshold) * n_pushing / (n_pushing + THRESHOLD_INERTIA)
