"""The chi-square statistic of a row of counts."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from isoforest.base import CONTAMINATION, Detector
from isoforest.detectors._scaling import Floats, Scaling, by_block, squared_norms
from isoforest.model.threshold import tail_threshold

# Leaves room for the threshold's arithmetic.
_LARGEST_SCORE = np.finfo(np.float64).max / 4


class ChiSquare(Detector):
    """Flag rows of counts that are far from the usual counts.

    The score is the sum over features of (x - E)^2 / E, where E is the feature's mean, which
    cannot be negative. A count in a feature that was always 0 scores enormously. The default cut is
    2 q90 - q50 of the training scores.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The expected values, E.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"contamination": CONTAMINATION}

    def __init__(self, *, contamination: float | str = "auto") -> None:
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each feature's mean.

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
        mean = Scaling(X).mean
        if (refused := (mean <= 0) & (X.min(axis=0) < 0)).any():
            features = getattr(self, "feature_names_in_", np.arange(X.shape[1]))
            raise ValueError(
                "Negative values in data: ChiSquare divides by each feature's mean, which is not "
                f"positive in features {features[refused].tolist()}: leave them out, or use "
                "IndependentGaussian"
            )
        self.mean_ = mean
        scores = self._score(X)
        self._set_threshold(tail_threshold(scores), lambda: scores)
        return self

    def _score(self, X: Any) -> Floats:
        root = np.sqrt(np.maximum(self.mean_, np.finfo(np.float64).tiny))
        with np.errstate(over="ignore"):
            scores = by_block(lambda block: squared_norms((block - self.mean_) / root), X)
        return np.minimum(scores, _LARGEST_SCORE)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
