"""Distance from the mean, in units of the covariance."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2, mode

from isoforest.base import CONTAMINATION, Detector
from isoforest.detectors._ellipsoid import Ellipsoid
from isoforest.detectors._scaling import Floats, wild_cells

# The search for the tightest half of the rows sees this many of them.
_SEARCH_ROWS = 10_000
_MOST_STEPS = 20


class Mahalanobis(Detector):
    """Flag rows far from the mean, given how the features vary together.

    The score is the Mahalanobis distance. By default a row is flagged when its squared distance
    is above the 99.9% point of chi-square, at the covariance's rank. Many columns or few rows
    widen that cut.

    Parameters
    ----------
    robust : bool, default=False
        Take the mean and covariance from the rows that lie near the tightest half of the data
        (minimum covariance determinant), so that a group of outliers cannot hide itself.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag, in place of the default cut.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The centre that distances are measured from.
    rank_ : int
        The rank of the covariance.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "robust": ["boolean"],
        "contamination": CONTAMINATION,
    }

    def __init__(self, *, robust: bool = False, contamination: float | str = "auto") -> None:
        self.robust = robust
        self.contamination = contamination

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
        fitted = _central_rows(X) if self.robust else X
        self._ellipsoid = Ellipsoid(fitted)
        self.mean_, self.rank_ = self._ellipsoid.scaling.mean, self._ellipsoid.rank
        self._set_threshold(np.sqrt(self._ellipsoid.default_cut(fitted)), lambda: self._score(X))
        return self

    def _score(self, X: Any) -> Floats:
        return np.sqrt(self._ellipsoid.squared_distances(X))


def _central_rows(X: NDArray[Any]) -> NDArray[Any]:
    """Return the rows inside the default cut of a minimum covariance determinant fit."""
    tame = ~wild_cells(X).any(axis=1)
    if tame.mean() > 0.5:
        X = X[tame]
    sample = X[np.random.default_rng(0).permutation(len(X))[:_SEARCH_ROWS]]
    # Where one value fills much of a column, as in a yes/no column, the tightest half has that
    # value alone and every other row would be an outlier. Such columns stay out of the search.
    continuous = mode(sample, axis=0).count < len(sample) / 3
    sample = sample[:, continuous]
    whole = Ellipsoid(sample)
    if not 0 < 5 * whole.rank <= len(sample):
        return X

    Z = whole.scaling.z_scores(sample)
    away = np.abs(Z - np.median(Z, axis=0))
    from_median = (away / np.maximum(np.median(away, axis=0), whole.scaling.noise)).sum(axis=1)
    halves = (_tighten(sample, start) for start in (from_median, whole.squared_distances(sample)))
    half = min(halves, key=lambda ellipsoid: (ellipsoid.rank, ellipsoid.log_normalizer))
    # The tightest half understates the spread of normal data, by a factor that its median tells.
    squares = half.squared_distances(X[:, continuous])
    cut = max(half.cut, half.new_cut)
    return X[squares <= cut * np.median(squares) / chi2.median(max(half.rank, 1))]


def _tighten(X: NDArray[Any], distances: Floats) -> Ellipsoid:
    """Fit the nearest half of the rows, over and over: the FAST-MCD concentration step.

    scikit-learn's MinCovDet has absolute tolerances, and fails on columns that span many orders
    of magnitude.
    """
    half = np.empty(0, dtype=np.intp)
    for _ in range(_MOST_STEPS):
        previous, half = half, np.sort(np.argsort(distances, kind="stable")[: len(X) // 2 + 1])
        if np.array_equal(half, previous):
            break
        ellipsoid = Ellipsoid(X[half])
        distances = ellipsoid.squared_distances(X)
    return ellipsoid
