"""The interface that every detector shares."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, indexable
from sklearn.utils._param_validation import Interval, Options, RealNotInt, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from isoforest.model.threshold import contamination_threshold

# scikit-learn has no public way to state a parameter's range, so estimators take its private names
# from here.
__all__ = ["CONTAMINATION", "FLOATS", "Detector", "Interval", "RealNotInt", "StrOptions"]

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
# 0 stands apart because scikit-learn's checks want the interval to be open there.
CONTAMINATION = [StrOptions({"auto"}), Interval(Real, 0, 0.5, closed="right"), Options(Real, {0})]
_FEW_CELLS = 10_000  # in a frame; past this, checking it costs less than converting it


class Detector(OutlierMixin, BaseEstimator):
    """A scikit-learn outlier estimator built on one score, for which higher is stranger.

    A subclass gives `fit`, which sets `threshold_`, and `_score`.

    Attributes
    ----------
    threshold_ : float
        Rows whose `anomaly_score` is above this are outliers. A tie is an inlier.
    """

    _takes_nan: ClassVar[bool] = False  # and infinity
    _takes_sparse: ClassVar[bool] = False

    contamination: float | str
    threshold_: float

    def anomaly_score(self, X: Any) -> NDArray[np.float64]:
        """Return how strange each row is: higher is stranger.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
        """
        return self._score(self._checked(X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return minus `anomaly_score`, as scikit-learn has it: lower is stranger.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
        """
        scores = self.anomaly_score(X)
        return np.negative(scores, scores)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return `score_samples` minus `offset_`, which is negative for outliers.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
        """
        scores = self.anomaly_score(X)
        return np.subtract(self.threshold_, scores, scores)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return -1 for each outlier and 1 for every other row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows,)
        """
        return np.where(self.anomaly_score(X) > self.threshold_, -1, 1)

    def top(self, X: Any, n: int = 10) -> NDArray[np.intp]:
        """Return the positions of the `n` strangest rows of `X`, the strangest first.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.
        n : int, default=10
            How many to return. Of rows that tie, the earlier comes first.

        Returns
        -------
        array of shape (min(n, n_rows),)
        """
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"n must be a whole number from 0, not {n!r}")
        return np.argsort(self.score_samples(X), kind="stable")[:n]

    def drop_top(self, X: Any, share: float) -> Any:
        """Return `X` without the strangest `share` of its rows, in its own type and order.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to score, with the columns that `fit` saw.
        share : float
            From 0 to 1. It is rounded to a whole number of rows.

        Returns
        -------
        array or data frame
        """
        if not 0 <= share <= 1:
            raise ValueError(f"share must be between 0 and 1, not {share}")
        order = np.argsort(self.score_samples(X), kind="stable")
        kept = np.sort(order[round(share * len(order)) :])
        if nw.dependencies.is_into_dataframe(X):
            return nw.from_native(X, eager_only=True)[kept].to_native()
        (table,) = indexable(X)  # not every sparse format can take rows
        return table[kept] if hasattr(table, "shape") else [table[row] for row in kept]

    @property
    def offset_(self) -> float:
        """Minus `threshold_`: the threshold on the scale of `score_samples`."""
        return -self.threshold_

    @offset_.setter
    def offset_(self, offset: float) -> None:
        self.threshold_ = -offset

    def _score(self, X: Any) -> NDArray[np.float64]:
        """Return a new array with the anomaly score of each row of a matrix from `_checked`."""
        raise NotImplementedError

    def _set_threshold(self, default: float, training: Callable[[], NDArray[np.float64]]) -> None:
        """Use `default`, unless `contamination` asks for a share of the `training` scores."""
        if isinstance(self.contamination, str):
            self.threshold_ = float(default)
        else:
            self.threshold_ = contamination_threshold(training(), self.contamination)

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        """Return `X` as a float32 or float64 matrix, copied only if it has another type.

        `fit` passes `reset` to record the columns; other callers have them checked.
        """
        # scikit-learn's checks take ten times as long as scoring a row, so skip them where they
        # would find nothing.
        if (
            type(X) is np.ndarray
            and self._takes_nan
            and X.ndim == 2
            and X.dtype in FLOATS
            and X.size
            and "feature_names_in_" not in self.__dict__
        ):
            if reset:
                self.n_features_in_ = X.shape[1]
                return X
            if "threshold_" in self.__dict__ and X.shape[1] == self.n_features_in_:
                return X
        elif self._takes_nan and not reset and (matrix := self._small_frame(X)) is not None:
            return matrix
        if not reset:
            check_is_fitted(self, "threshold_")
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        try:
            with np.errstate(invalid="ignore"):  # it sums X to find NaN, which huge values overflow
                return validate_data(
                    self,
                    X,
                    reset=reset,
                    dtype=FLOATS,
                    accept_sparse=("csr", "csc") if self._takes_sparse else False,
                    ensure_all_finite=not self._takes_nan,
                )
        except np.exceptions.DTypePromotionError:
            raise ValueError(
                "X has dates or durations beside its numbers: convert them, or use isoforest.detect"
            ) from None

    def _small_frame(self, X: Any) -> NDArray[np.float64] | None:
        """Return a small frame of the fitted columns as a matrix, or None for anything else."""
        if not (hasattr(X, "to_numpy") and hasattr(X, "columns") and "threshold_" in self.__dict__):
            return None
        (n_rows, n_columns), names = X.shape, self.__dict__.get("feature_names_in_")
        if n_columns != self.n_features_in_ or not 0 < n_rows * n_columns <= _FEW_CELLS:
            return None
        given = X.columns if type(X.columns) is list else X.columns.tolist()
        if given != (list(range(n_columns)) if names is None else names.tolist()):
            return None
        matrix = X.to_numpy()
        # Booleans beside numbers come as objects.
        if matrix.dtype.kind in "biuf" or {*map(type, matrix.flat)} <= {bool, int, float}:
            return matrix.astype(np.float64, copy=False)
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_nan
        tags.input_tags.sparse = self._takes_sparse
        return tags
