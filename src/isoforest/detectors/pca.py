"""Deviation along the principal components, and away from them."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from isoforest.base import CONTAMINATION, Detector, Interval, RealNotInt
from isoforest.detectors._ellipsoid import Ellipsoid, widened
from isoforest.detectors._scaling import Floats, by_block, squared_norms


class PCAOutliers(Detector):
    """Flag rows that lie far along the principal components, or that those rebuild badly.

    On standardised features, the score is the sum of projection^2 / eigenvalue over the kept
    components, plus the squared reconstruction error over the mean of the other eigenvalues.
    The default cut is 2 q90 - q50 of the training scores, or wider where new rows would pass it.

    Parameters
    ----------
    n_components : int or float, default=0.9
        How many components to keep, or the share of the variance that they must explain. A
        share keeps none where the rows are too few for the columns, since an outlier would
        then make a component of its own and pass for ordinary.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    n_components_ : int
        How many were kept, which is never more than the rank of the data.
    components_ : ndarray of shape (n_components_, n_features)
        Unit vectors in the standardised features, the longest axis first.
    explained_variance_ : ndarray of shape (n_components_,)
        The kept eigenvalues of the correlation matrix.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [
            Interval(Integral, 0, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "contamination": CONTAMINATION,
    }

    def __init__(self, n_components: float = 0.9, *, contamination: float | str = "auto") -> None:
        self.n_components = n_components
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the principal components.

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
        self._validate_params()
        X = self._checked(X, reset=True)
        self._ellipsoid = ellipsoid = Ellipsoid(X)
        self.n_components_ = self._count_components()
        self.components_ = ellipsoid.axes[: self.n_components_]
        self.explained_variance_ = ellipsoid.variances[: self.n_components_]
        scores = self._score(X)
        cut = widened(ellipsoid.cut if ellipsoid.wide else 0, ellipsoid.new_cut, scores)
        self._set_threshold(cut, lambda: scores)
        return self

    def reconstruction_error(self, X: Any) -> Floats:
        """Return each standardised row's squared distance from the kept components' span.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to rebuild.

        Returns
        -------
        array of shape (n_rows,)
        """

        def error(block: Any) -> Floats:
            Z = self._ellipsoid.scaling.z_scores(block)
            return squared_norms(Z - Z @ self.components_.T @ self.components_)

        return by_block(error, self._checked(X))

    def _count_components(self) -> int:
        rank, variances = self._ellipsoid.rank, self._ellipsoid.variances
        if isinstance(self.n_components, Integral):
            return min(int(self.n_components), rank)
        if self._ellipsoid.wide:
            return 0
        short = np.count_nonzero(variances.cumsum() < self.n_components * variances.sum())
        return min(int(short) + 1, rank)

    def _score(self, X: Any) -> Floats:
        return self._ellipsoid.squared_distances(X, self.n_components_)
