"""Rows that lack the features that matter."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, column_or_1d

from isoforest._native._cells import is_missing
from isoforest.base import CONTAMINATION, Detector, Interval
from isoforest.detectors._scaling import Floats

_SAMPLE_ROWS = 5000
# A target of numbers with more values than this is a quantity. Of more classes than this, the
# commonest are modelled.
_MOST_CLASSES = 10


class MissingImportant(Detector):
    """Flag rows in which many of the most important features are missing.

    The score is the share of the top `k` features that are NaN. The default cut is one half.

    Parameters
    ----------
    k : int, default=5
        How many features count as important. One of no importance never does.
    importances : array-like of shape (n_features,), mapping or None, default=None
        Each feature's importance, in column order or by column name (a dict or a pandas Series).
        By default they come from gradient-boosted trees that predict `y`.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.
    random_state : int, RandomState or None, default=0
        Seeds the trees and the sample of rows that they see.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Those given, or each feature's share of what the trees gain.
    important_features_ : ndarray of int
        The positions of the top features, the most important first.
    """

    _takes_nan = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "k": [Interval(Integral, 1, None, closed="left")],
        "importances": ["array-like", Mapping, None],
        "contamination": CONTAMINATION,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        k: int = 5,
        *,
        importances: Any = None,
        contamination: float | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.importances = importances
        self.contamination = contamination
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Rank the features.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The training rows, with NaN for what is missing.
        y : array of shape (n_rows,), optional
            Classes or numbers to predict. It is needed unless `importances` is given.

        Returns
        -------
        self
        """
        self._validate_params()
        X = self._checked(X, reset=True)
        if self.importances is not None:
            importances = self._given_importances()
        elif y is None:
            raise ValueError(
                "MissingImportant requires y to be passed, but the target y is None: "
                "give a target to rank the features by, or give importances"
            )
        else:
            importances = _boosted_importances(X, y, check_random_state(self.random_state))
        top = np.argsort(-importances, kind="stable")[: self.k]
        if importances[top[0]] <= 0:
            raise ValueError("no feature has a positive importance")
        self.feature_importances_ = importances
        self.important_features_ = top[importances[top] > 0]
        self._set_threshold(0.5, lambda: self._score(X))
        return self

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit on `X` and the target `y`, and return -1 for each outlier and 1 for other rows."""
        return self.fit(X, y).predict(X)

    def _given_importances(self) -> Floats:
        given = self.importances
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        by_name = hasattr(given, "items") and any(isinstance(key, str) for key, _ in given.items())
        if by_name or isinstance(given, Mapping):
            if unknown := [key for key, _ in given.items() if key not in names]:
                raise ValueError(f"importances names features that X does not have: {unknown}")
            given = [given.get(name, 0) for name in names]
        importances = np.asarray(given, dtype=np.float64)
        if importances.shape != (len(names),) or not np.isfinite(importances).all():
            raise ValueError(f"importances must be {len(names)} finite numbers, one a feature")
        return importances

    def _score(self, X: Any) -> Floats:
        return np.isnan(X[:, self.important_features_]).mean(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.importances is None
        return tags


def _boosted_importances(X: NDArray[Any], y: Any, random: np.random.RandomState) -> Floats:
    """Return each feature's share of what boosted trees gain in predicting `y`."""
    y = column_or_1d(y)
    check_consistent_length(X, y)
    known = np.flatnonzero([not is_missing(label) for label in y.tolist()])
    rows = random.permutation(known)[:_SAMPLE_ROWS]
    y = np.array(y[rows].tolist())
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) < 2:
        raise ValueError("y has one class or none, so it cannot rank the features")
    if y.dtype.kind in "iuf" and len(classes) > _MOST_CLASSES:
        targets = [rankdata(y)]
    else:
        commonest = classes[np.argsort(-counts, kind="stable")]
        targets = [y == name for name in commonest[: 1 if len(classes) == 2 else _MOST_CLASSES]]

    # Trees need only the order of values, and ranks fit their float32 whatever the magnitudes.
    # A blank takes the middle rank, so that a feature earns its place by its values.
    ranks = rankdata(X[rows], axis=0, nan_policy="omit")
    ranks = np.where(np.isnan(ranks), (np.isfinite(ranks).sum(axis=0) + 1) / 2, ranks)
    trees = GradientBoostingRegressor(
        n_estimators=50, subsample=0.5, max_features=0.5, random_state=random
    )
    gains = np.sum([trees.fit(ranks, t).feature_importances_ * np.var(t) for t in targets], axis=0)
    return gains / (np.sum(gains) or 1)
