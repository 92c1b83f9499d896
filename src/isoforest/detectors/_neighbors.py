"""Nearest neighbours among training rows that may repeat."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from isoforest.base import Detector
from isoforest.detectors._scaling import LARGEST_Z, Floats, Scaling, blocks, wild_cells


class Neighborhood(NamedTuple):
    """Each query's nearest distinct points, nearest first. All are (n_queries, n_found)."""

    points: NDArray[np.intp]
    distances: Floats
    weights: NDArray[np.intp]  # how many of the query's k nearest rows lie at that point

    @property
    def radii(self) -> Floats:
        """The distance to each query's k-th nearest row."""
        return np.where(self.weights > 0, self.distances, 0).max(axis=1)

    def mean(self, values: Floats) -> Floats:
        """Return the mean of `values` over each query's k nearest rows."""
        return (values * self.weights).sum(axis=1) / self.weights.sum(axis=1)


class Points:
    """Distinct rows, each standing for `counts` copies, indexed for search."""

    def __init__(self, rows: Floats, counts: NDArray[np.intp], n_jobs: int | None) -> None:
        self.rows, self.counts = rows, counts
        self._index = NearestNeighbors(n_jobs=n_jobs).fit(rows)

    def nearest(self, Z: Floats, k: int) -> Neighborhood:
        """Find the `k` nearest rows, leaving out one copy of a query that is itself among them."""
        points = self._index.kneighbors(Z, min(k + 1, len(self.rows)), return_distance=False)
        # The search's own distances come from dot products in wide data, and miss exact zeros.
        distances = np.column_stack([np.linalg.norm(Z - self.rows[p], axis=1) for p in points.T])
        order = np.argsort(distances, axis=1, kind="stable")
        points = np.take_along_axis(points, order, axis=1)
        distances = np.take_along_axis(distances, order, axis=1)
        copies = self.counts[points]
        if self.counts.size > 1 or self.counts[0] > 1:  # A lone row has only itself.
            copies[:, 0] -= distances[:, 0] == 0
        nearer = copies.cumsum(axis=1) - copies
        return Neighborhood(points, distances, np.clip(k - nearer, 0, copies))

    def neighborhoods(self, k: int) -> Neighborhood:
        """Find the `k` nearest other rows of every point."""
        parts = (self.nearest(block, k) for block in blocks(self.rows, k + self.rows.shape[1]))
        return Neighborhood(*map(np.concatenate, zip(*parts, strict=True)))


class NeighborDetector(Detector):
    """A detector that scores a row by the training rows near it.

    A subclass's `fit` calls `_fit_points`, and then `_keep_scores`.
    """

    standardize: bool
    n_jobs: int | None

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Return `fit(X).predict(X)`, without searching for the neighbours twice."""
        self.fit(X)
        return np.where(self.outlier_scores_ > self.threshold_, -1, 1)

    def _fit_points(self, X: Any) -> tuple[Points, NDArray[np.intp]]:
        """Return the distinct training rows, and which of them each row of `X` is."""
        self._validate_params()
        X = self._checked(X, reset=True)
        self._scaling = None
        if self.standardize:
            middle = np.partition(X, len(X) // 2, axis=0)[len(X) // 2]
            self._scaling = Scaling(np.where(wild_cells(X), middle, X))
        rows, which, counts = np.unique(
            self._scaled(X), axis=0, return_inverse=True, return_counts=True
        )
        return Points(rows, counts, self.n_jobs), which.ravel()

    def _keep_scores(self, scores: Floats, default: float) -> None:
        """Keep the training rows' scores, and set the threshold."""
        self.outlier_scores_ = scores
        self._set_threshold(default, lambda: scores)

    def _scaled(self, X: NDArray[Any]) -> Floats:
        if self._scaling:
            return self._scaling.z_scores(X)
        return np.clip(X.astype(np.float64), -LARGEST_Z, LARGEST_Z)
