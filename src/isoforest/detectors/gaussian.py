"""Normal densities: a row is strange where the density is low."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import precision_recall_curve
from sklearn.utils.validation import column_or_1d

from isoforest.base import CONTAMINATION, Detector
from isoforest.detectors._ellipsoid import (
    Ellipsoid,
    chi_square_cut,
    new_cut_of_independent,
    widened,
)
from isoforest.detectors._scaling import Floats, Scaling, by_block, squared_norms


class _Density(Detector):
    _parameter_constraints: ClassVar[dict[str, Any]] = {"contamination": CONTAMINATION}

    def __init__(self, *, contamination: float | str = "auto") -> None:
        self.contamination = contamination

    def select_threshold(self, X: Any, y: Any) -> Self:
        """Move `threshold_` to where F1 is best on labelled rows, and keep that F1 in `f1_`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Validation rows.
        y : array-like of shape (n_rows,)
            1 or True for an anomaly and 0 or False for a normal row; or, as `predict` gives
            them, -1 for an anomaly and 1 for a normal row.

        Returns
        -------
        self
        """
        scores, y = self.anomaly_score(X), column_or_1d(y)
        labels = set(y.tolist())
        if labels not in ({0, 1}, {-1, 1}):
            raise ValueError(
                "y must hold both anomalies and normal rows, as 1 and 0 or as -1 and 1, "
                f"but its labels are {sorted(map(str, labels))[:5]}"
            )
        precision, recall, cuts = precision_recall_curve(y == (-1 if -1 in labels else 1), scores)
        f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-300))[:-1]
        best = int(f1.argmax())
        # Halfway between the last score flagged and the first let through.
        just_below = np.nextafter(cuts[best], -np.inf)
        self.threshold_ = float(min(cuts[max(best - 1, 0) : best + 1].mean(), just_below))
        self.f1_ = float(f1[best])
        return self


class IndependentGaussian(_Density):
    """Score rows by the product of one normal density for each feature.

    The score is minus the log density. The default cut is the density on the ellipsoid that
    holds 99.9% of the distribution; `select_threshold` chooses one from labelled rows.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    mean_, std_ : ndarray of shape (n_features,)
        Each feature's mean and standard deviation.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each feature's mean and standard deviation.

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
        self._scaling = Scaling(X)
        self.mean_, self.std_ = self._scaling.mean, self._scaling.std
        n_varying = int(self._scaling.varies.sum())
        self._log_normalizer = self._scaling.log_volume + n_varying * np.log(2 * np.pi) / 2
        wanted = new_cut_of_independent(len(X), n_varying)
        cut = widened(chi_square_cut(n_varying), wanted, self._squares(X))
        self._set_threshold(self._log_normalizer + cut / 2, lambda: self._score(X))
        return self

    def _squares(self, X: Any) -> Floats:
        return by_block(lambda block: squared_norms(self._scaling.z_scores(block)), X)

    def _score(self, X: Any) -> Floats:
        return self._log_normalizer + self._squares(X) / 2


class MultivariateGaussian(_Density):
    """Score rows by one normal density with a full covariance matrix.

    The score is minus the log density. The default cut is the density on the ellipsoid that
    holds 99.9% of the distribution; `select_threshold` chooses one from labelled rows.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Each feature's mean.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean and covariance.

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
        self._ellipsoid = Ellipsoid(X)
        self.mean_ = self._ellipsoid.scaling.mean
        cut = self._ellipsoid.default_cut(X)
        self._set_threshold(self._ellipsoid.log_normalizer + cut / 2, lambda: self._score(X))
        return self

    def _score(self, X: Any) -> Floats:
        return self._ellipsoid.log_normalizer + self._ellipsoid.squared_distances(X) / 2
