"""The local outlier factor."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from isoforest.base import CONTAMINATION, Interval
from isoforest.detectors._neighbors import NeighborDetector, Neighborhood
from isoforest.detectors._scaling import Floats, by_block

_SMALLEST_RADIUS = 1e-100


class LocalOutliers(NeighborDetector):
    """Flag rows that lie in a sparser place than their neighbours do.

    The score is the local outlier factor (LOF), about 1 for an ordinary row. The default cut is
    1.5. A row that equals a training row is taken to be that row, and is not its own neighbour,
    so one model scores training rows and new ones.

    Parameters
    ----------
    n_neighbors : int, default=20
        The size of a neighbourhood. In a small table it is at most half of the rows.
    standardize : bool, default=True
        Measure each feature in its standard deviations, which leave out wild values.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.
    n_jobs : int or None, default=None
        Threads for the neighbour search; -1 is every core.

    Attributes
    ----------
    n_neighbors_ : int
        The size used.
    outlier_scores_ : ndarray of shape (n_rows,)
        The scores of the training rows.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "standardize": ["boolean"],
        "contamination": CONTAMINATION,
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        standardize: bool = True,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.standardize = standardize
        self.contamination = contamination
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the density around each row.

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
        self._points, which = self._fit_points(X)
        # Were every row a neighbour of every other, all would score 1.
        self.n_neighbors_ = min(self.n_neighbors, max(len(which) // 2, 1))
        near = self._points.neighborhoods(self.n_neighbors_)
        self._radii = _positive_radii(near, self._points.counts)
        self._densities = 1 / self._reach(near)
        self._keep_scores(self._factors(near)[which], 1.5)
        return self

    def _reach(self, near: Neighborhood) -> Floats:
        return near.mean(np.maximum(near.distances, self._radii[near.points]))

    def _factors(self, near: Neighborhood) -> Floats:
        return self._reach(near) * near.mean(self._densities[near.points])

    def _score(self, X: Any) -> Floats:
        def factors(block: Any) -> Floats:
            return self._factors(self._points.nearest(self._scaled(block), self.n_neighbors_))

        return by_block(factors, X, self.n_neighbors_ + X.shape[1])


def _positive_radii(near: Neighborhood, counts: NDArray[np.intp]) -> Floats:
    """Return each point's k-distance, giving a width to stacks of more than k equal rows.

    A stack's k-distance is 0, so its density is infinite and every row beside it an outlier. It
    takes the distance to its k-th distinct neighbour instead, or the other rows' usual
    k-distance if that is less. Where most rows lie in stacks, lying outside one is itself
    strange, and stacks narrow by up to a half.
    """
    radii = near.radii
    loose = radii > 0
    if loose.any():
        narrowing = np.clip(2 * counts[loose].sum() / counts.sum(), 0.5, 1)
        widths = narrowing * np.minimum(near.distances[:, -1], np.median(radii[loose]))
        radii = np.where(loose, radii, widths)
    return np.maximum(radii, _SMALLEST_RADIUS)
