"""The principal axes of standardised data, and distances measured along them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2
from scipy.stats import f as fisher

from isoforest.detectors._scaling import (
    Floats,
    Scaling,
    blocks,
    by_block,
    row_products,
    squared_norms,
)
from isoforest.model.threshold import tail_threshold

# The share of normal data that lies inside the default cut.
COVERAGE = 0.999
# The share of new normal rows that must lie inside it, however few the training rows.
NEW_COVERAGE = 0.98
# No axis is taken to be thinner than this, in standard deviations.
_THINNEST = 1e-9


def chi_square_cut(dimensions: float) -> float:
    """Return the squared distance that holds `COVERAGE` of a standard normal distribution."""
    return float(chi2.ppf(COVERAGE, max(dimensions, 1)))


def new_cut_of_independent(n_rows: int, n_columns: int) -> float:
    """Return the sum of squared standard scores that holds `NEW_COVERAGE` of new normal rows."""
    # Each score has Student's law. A scaled chi-square matches their sum's mean and variance.
    freedom = max(n_columns * (n_rows - 5) / max(n_rows - 2, 1), 1)
    mean = n_columns * (n_rows + 1) / max(n_rows - 3, 1)
    return mean / freedom * float(chi2.ppf(NEW_COVERAGE, freedom))


def widened(cut: float, wanted: float, training: Floats) -> float:
    """Raise `cut` to the tail of the `training` scores, and towards the one `wanted` for new rows.

    Many columns narrow the law of the scores, so that any misfit puts much of a table past `cut`.
    And a fit suits its own rows better than new ones. But a training row's own pull on the fit
    keeps its score below the number of rows, so the cut stops short of a row that is halfway to
    that, or twice as far out as the tail.
    """
    tail, median = tail_threshold(training), float(np.median(training))
    far = min((median + len(training)) / 2, 2 * tail - median)
    wild = training[training > max(cut, far)]
    return max(cut, tail, min(wanted, float(wild.min(initial=np.inf)) * (1 - 1e-9)))


class Ellipsoid:
    """The mean and covariance of a table, held as principal axes of its standardised columns.

    An axis along which the rows do not vary (an exact collinearity) is as thick as rounding
    error, so a row that leaves the others' plane is very far away.

    Attributes
    ----------
    scaling : Scaling
    axes : ndarray of shape (n_axes, n_features)
        Unit vectors, the longest axis first. They are 0 in constant columns.
    variances : ndarray of shape (n_axes,)
    rank : int
        How many of the first axes are thicker than rounding error.
    wide : bool
        There are too few rows to tell a correlation from chance. The inverse covariance would
        put all training rows at about one distance and all new rows far beyond it, so the
        columns are then taken to be independent.
    """

    def __init__(self, X: NDArray[Any]) -> None:
        self.scaling = Scaling(X)
        varies = self.scaling.varies
        self._n_rows, self._n_varying = len(X), int(varies.sum())

        # Factoring the rows keeps twice the digits that factoring their covariance would.
        triangle: Any = np.empty((0, self._n_varying))
        for block in blocks(X):
            stacked = np.vstack([triangle, self.scaling.z_scores(block)[:, varies]])
            triangle = np.linalg.qr(stacked, mode="r")
        _, lengths, directions = np.linalg.svd(triangle, full_matrices=False)
        axes = np.zeros((len(lengths), X.shape[1]))
        axes[:, varies] = directions

        variances = lengths**2 / len(X)
        floors = np.maximum(squared_norms(axes * 2 * self.scaling.noise), _THINNEST**2)
        flat = variances <= floors
        order = np.argsort(flat, kind="stable")
        self.axes, self.variances = axes[order], np.maximum(variances, floors)[order]
        self.rank = int(np.count_nonzero(~flat))
        self.wide = len(X) <= self._n_varying + 1 or self.rank > max(len(X) / 2, 10)

    def squared_distances(self, X: NDArray[Any], n_kept: int | None = None) -> Floats:
        """Return each row's squared Mahalanobis distance from the mean.

        With `n_kept`, the axes after that many are all given their mean variance.
        """
        if n_kept is None:
            n_kept = 0 if self.wide else self.rank
        varies = self.scaling.varies
        if self.wide:  # There may be fewer axes than columns, so the rest is what remains.
            axes, variances = self.axes[:n_kept], self.variances[:n_kept]
            rest = self.variances[n_kept:].sum() / max(self._n_varying - n_kept, 1)
        else:
            axes, variances = self.axes, self.variances.copy()
            if n_kept < self.rank:
                variances[n_kept : self.rank] = variances[n_kept : self.rank].mean()

        def measure(block: NDArray[Any]) -> Floats:
            Z = self.scaling.z_scores(block)
            along = row_products(Z, axes.T)
            total = squared_norms(along / np.sqrt(variances)) + squared_norms(Z[:, ~varies])
            if self.wide:
                left = Z - row_products(along, axes)
                total += squared_norms(left[:, varies]) / max(rest, _THINNEST**2)
            return total

        return by_block(measure, X)

    @property
    def cut(self) -> float:
        """The squared distance that holds `COVERAGE` of normal data."""
        if not self.wide or not self.rank:
            return chi_square_cut(self.rank)
        # A sum of correlated squares is close to a scaled chi-square with fewer degrees of
        # freedom (Satterthwaite). Standard scores from so few rows have Student's variance.
        n, d = self._n_rows, self._n_varying
        squared_correlations = np.sum(self.variances**2) - d * (d - 1) / n
        freedom = d**2 / max(squared_correlations, d)
        return (n + 1) / max(n - 3, 1) * d / freedom * chi_square_cut(freedom)

    @property
    def new_cut(self) -> float:
        """The squared distance that holds `NEW_COVERAGE` of new normal rows, by Hotelling's law."""
        if self.wide or not self.rank:
            return self.cut
        n, d = self._n_rows, self.rank
        return (n + 1) * d / (n - d) * float(fisher.ppf(NEW_COVERAGE, d, n - d))

    def default_cut(self, X: NDArray[Any]) -> float:
        """Return `cut`, widened to suit the rows `X` that were fitted."""
        return widened(self.cut, self.new_cut, self.squared_distances(X))

    @property
    def log_normalizer(self) -> float:
        """Minus the log of the normal density at the mean, over the axes that have a length."""
        variances = np.ones(self._n_varying) if self.wide else self.variances[: self.rank]
        return self.scaling.log_volume + float(np.log(2 * np.pi * variances).sum() / 2)
