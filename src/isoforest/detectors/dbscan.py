"""DBSCAN's noise points."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from isoforest.base import CONTAMINATION, Interval
from isoforest.detectors._neighbors import NeighborDetector, Points
from isoforest.detectors._scaling import Floats, by_block
from isoforest.model.threshold import tail_threshold

_ROUNDING = float(np.finfo(np.float64).eps)


class DBSCANOutliers(NeighborDetector):
    """Flag the rows that DBSCAN leaves out of every cluster.

    A core row has at least `min_samples` rows within `eps`, itself included. The score is the
    distance to the nearest other core row over `eps`, and at most 1 for a core row. The default
    cut of 1 flags exactly DBSCAN's noise. The clusters themselves are never built, so memory
    does not grow with `eps`.

    Parameters
    ----------
    eps : float or None, default=None
        The radius of a neighbourhood, in standard deviations if `standardize` is set. By default
        it is where the k-distance curve turns up: 2 q90 - q50 of the radii that the training
        rows need to hold `min_samples` rows.
    min_samples : int, default=5
        The rows that make a neighbourhood dense.
    standardize : bool, default=True
        Measure each feature in its standard deviations, which leave out wild values.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.
    n_jobs : int or None, default=None
        Threads for the neighbour search; -1 is every core.

    Attributes
    ----------
    eps_ : float
        The radius used.
    k_distances_ : ndarray of shape (n_rows,)
        The least `eps` that would make each training row a core row.
    outlier_scores_ : ndarray of shape (n_rows,)
        The scores of the training rows.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "eps": [Interval(Real, 0, None, closed="neither"), None],
        "min_samples": [Interval(Integral, 2, None, closed="left")],
        "standardize": ["boolean"],
        "contamination": CONTAMINATION,
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        eps: float | None = None,
        min_samples: int = 5,
        *,
        standardize: bool = True,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.standardize = standardize
        self.contamination = contamination
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the core rows.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The training rows, with no NaN or infinity.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        points, which = self._fit_points(X)
        near = points.neighborhoods(self.min_samples - 1)
        self.k_distances_ = near.radii[which]
        self.eps_ = float(self.eps or _choose_eps(self.k_distances_, near.distances))
        core = near.radii <= self.eps_
        self._has_core = core.any()
        if self._has_core:
            self._points = Points(points.rows[core], points.counts[core], self.n_jobs)
        else:
            self._points = points
        self._keep_scores(by_block(self._score_scaled, points.rows)[which], 1.0)
        return self

    def _score(self, X: Any) -> Floats:
        return by_block(
            lambda block: self._score_scaled(self._scaled(block)), X, self.min_samples + X.shape[1]
        )

    def _score_scaled(self, Z: Floats) -> Floats:
        if not self._has_core:  # All is noise: rank it by how far it is from being a core.
            return self._points.nearest(Z, self.min_samples - 1).radii / self.eps_
        near = self._points.nearest(Z, 1)
        scores = near.radii / self.eps_
        return np.where(near.distances[:, 0] == 0, np.minimum(scores, 1), scores)


def _choose_eps(k_distances: Floats, distances: Floats) -> float:
    """Read eps from the k-distance curve."""
    if eps := tail_threshold(k_distances):
        return eps
    # Nearly all rows are copies of others. Half the least gap keeps distinct rows apart.
    gaps = distances[distances > 0]
    return gaps.min() / 2 if gaps.size else _ROUNDING
