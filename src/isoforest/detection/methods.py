"""The detectors that `detect` can use, each behind the interface that a TableModel calls."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import isoforest
from isoforest.model.table import SAVABLE
from isoforest.tables.encoding import Style

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class Method:
    estimator: str  # its public name
    style: Style
    needs_label: bool = False
    standardize: bool = False  # it measures distance, and does not scale columns itself
    most_rows: int | None = None  # to fit on, where the cost grows faster than the rows


METHODS = {
    "auto": Method("AutoDetector", Style.CHECKED),
    "forest": Method("IsolationForest", Style.GAPS),
    "three-sigma": Method("ThreeSigma", Style.FILLED),
    "gaussian": Method("IndependentGaussian", Style.FILLED),
    "multivariate-gaussian": Method("MultivariateGaussian", Style.FILLED),
    "mahalanobis": Method("Mahalanobis", Style.FILLED),
    "chi-square": Method("ChiSquare", Style.COUNTS),
    "pca": Method("PCAOutliers", Style.FILLED),
    "lof": Method("LocalOutliers", Style.FILLED, standardize=True, most_rows=20_000),
    "dbscan": Method("DBSCANOutliers", Style.FILLED, most_rows=20_000),
    "missing-important": Method("MissingImportant", Style.GAPS, needs_label=True),
    "proximity": Method("ProximityOutliers", Style.CODES, needs_label=True),
}


def fit_detector(
    name: str, features: Matrix, target: Any, seed: int, n_jobs: int | None
) -> tuple[Any, float]:
    """Return the fitted detector, in the form a TableModel holds, and its own threshold."""
    method = METHODS[name]
    estimator = getattr(isoforest, method.estimator)()
    settings = {"random_state": seed, "n_jobs": n_jobs}
    estimator.set_params(**{key: settings[key] for key in settings.keys() & estimator.get_params()})
    if method.style is Style.CODES:
        return ByClass(estimator, features), estimator.threshold_
    if name in SAVABLE:
        return estimator.fit(features).model_, estimator.threshold_
    return Classic(estimator, features, target, method.standardize), estimator.threshold_


class Classic:
    """Fits and holds an estimator that has no model of plain data."""

    def __init__(self, estimator: Any, features: Matrix, target: Any, standardize: bool) -> None:
        spread = features.std(0) if standardize else 1.0
        self.scale = np.where(spread, spread, 1.0)
        self.estimator = estimator.fit(features / self.scale, target)
        self.typical = np.ma.median(np.ma.masked_invalid(features), 0).filled(0)

    def score(self, features: Matrix, n_jobs: int | None = None) -> Matrix:
        return self.estimator.anomaly_score(features / self.scale)

    def score_one(self, features: Matrix) -> float:
        return float(self.score(features[np.newaxis])[0])

    def explain(self, features: Matrix, n_jobs: int | None = None) -> Matrix:
        """Return how far each score falls when one feature takes its typical value."""
        if hasattr(self.estimator, "explain"):
            return self.estimator.explain(features / self.scale)
        scores, falls = self.score(features), np.empty(features.shape)
        mended = features.copy()
        for k, typical in enumerate(self.typical):
            mended[:, k] = typical
            falls[:, k] = scores - self.score(mended)
            mended[:, k] = features[:, k]
        return falls


class ByClass:
    """Fits and holds the proximity estimator. The last feature is the row's class."""

    def __init__(self, estimator: Any, features: Matrix) -> None:
        self.estimator = estimator.fit(*self._split(features))

    def score(self, features: Matrix, n_jobs: int | None = None) -> Matrix:
        X, classes = self._split(features)
        estimator = self.estimator
        seen = np.isin(classes, estimator.classes_)
        scores = estimator.anomaly_score(X, np.where(seen, classes, 0))
        # No row is further from its class than one whose class no fitted row had.
        return np.where(
            seen, scores, max(estimator.outlier_scores_.max(), estimator.threshold_) + 1
        )

    def score_one(self, features: Matrix) -> float:
        return float(self.score(features[np.newaxis])[0])

    def closest_class(self, features: Matrix) -> NDArray[np.intp]:
        return self.estimator.closest_class(self._split(features)[0])

    @staticmethod
    def _split(features: Matrix) -> tuple[Matrix, NDArray[np.intp]]:
        largest = np.finfo(np.float32).max  # scikit-learn's trees take nothing larger
        return features[:, :-1].clip(-largest, largest), features[:, -1].astype(np.intp)
