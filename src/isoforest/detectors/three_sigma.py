"""The three-sigma rule."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from isoforest.base import CONTAMINATION, Detector, Interval
from isoforest.detectors._scaling import Floats, Scaling, by_block


class ThreeSigma(Detector):
    """Flag rows in which any feature lies more than `k` standard deviations from its mean.

    The score is the row's largest absolute standard score.

    Parameters
    ----------
    k : float, default=3.0
        The default cut, in standard deviations.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    mean_, std_ : ndarray of shape (n_features,)
        Each feature's mean and standard deviation.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "k": [Interval(Real, 0, None, closed="neither")],
        "contamination": CONTAMINATION,
    }

    def __init__(self, k: float = 3.0, *, contamination: float | str = "auto") -> None:
        self.k = k
        self.contamination = contamination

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
        self._set_threshold(self.k, lambda: self._score(X))
        return self

    def explain(self, X: Any) -> Floats:
        """Return each value's absolute standard score.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to explain.

        Returns
        -------
        array of shape (n_rows, n_features)
        """
        X = self._checked(X)
        return np.abs(self._scaling.z_scores(X))

    def outlying_features(self, X: Any) -> list[list[Any]]:
        """Return the features beyond the cut in each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to check.

        Returns
        -------
        list of lists
            For each row, the features' names if they have any, or else their positions.
        """
        beyond = self.explain(X) > self.threshold_
        features = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        return [features[row].tolist() for row in beyond]

    def _score(self, X: Any) -> Floats:
        return by_block(lambda block: np.abs(self._scaling.z_scores(block)).max(axis=1), X)
