"""The methods other than the default: one detector each, on a table's numbers and rarities."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

import isoforest
from isoforest.checks.check import Feature
from isoforest.checks.cycle import Cycle
from isoforest.checks.date import Date
from isoforest.checks.gap import Gap
from isoforest.checks.odds import score_of_few
from isoforest.checks.range import Range
from isoforest.checks.rare import Rare
from isoforest.checks.sample import Sample
from isoforest.columns import wording
from isoforest.columns.cells import Cells
from isoforest.columns.column import IdColumn
from isoforest.model.encoding import Encoding
from isoforest.model.table import SAVABLE, TableModel

Matrix = NDArray[np.float64]


class Style(Enum):
    """What a detector needs of its features."""

    GAPS = auto()  # numbers as they are, and NaN for every blank
    FILLED = auto()  # numbers as they are, and no NaN
    CODES = auto()  # numbers as they are, and categories by their code
    COUNTS = auto()  # only the numbers, and no NaN


@dataclass(frozen=True)
class Method:
    estimator: str  # its public name
    style: Style
    needs_label: bool = False
    standardize: bool = False  # it measures distance, and does not scale columns itself
    most_rows: int | None = None  # to fit on, where the cost grows faster than the rows


METHODS = {
    "auto": Method("AutoDetector", Style.GAPS),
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


def fit_plain(
    sample: Sample, name: str, label: str | None, seed: int, n_jobs: int | None
) -> TableModel:
    """Fit the detector of one method, whose score is the model's."""
    method, names = METHODS[name], [column.name for column in sample.columns]
    at = names.index(label) if label in names else None
    if label is not None:
        _check_label(sample, label, at)
    checks = [it for it in _features(sample, method.style) if it.column != at]
    if not checks:
        raise ValueError("this method needs columns of numbers, and the table has none")
    if method.style is Style.CODES:
        rarity = next(it for it in _features(sample, method.style) if it.column == at)
        checks.append(Label(**vars(rarity)))
    # A target is not needed for scoring, and nor are ids and text, which only checks look at.
    read = {k for check in checks for k in check.suspects}
    columns = [it if k in read else IdColumn(it.name) for k, it in enumerate(sample.columns)]
    encoding = Encoding(columns, checks, len(checks))
    features = encoding.features_of(sample.values)

    estimator = getattr(isoforest, method.estimator)()
    settings = {"random_state": seed, "n_jobs": n_jobs}
    estimator.set_params(**{key: settings[key] for key in settings.keys() & estimator.get_params()})
    detector: Any
    if method.style is Style.CODES:
        detector = ByClass(estimator, features)
    elif name in SAVABLE:
        detector = estimator.fit(features).model_
    else:
        target = None if at is None else sample.sound[at]
        detector = Classic(estimator, features, target, method.standardize)
    return TableModel(name, encoding, detector, 0.0, estimator.threshold_)


def _check_label(sample: Sample, label: str, at: int | None) -> None:
    n_classes = len(sample.texts.get(at, "..")) if at is not None else 0
    if at is None or not sample.columns[at].is_needed or n_classes > max(len(sample) / 2, 2):
        raise ValueError(f"{label!r} cannot be the label: its values seldom repeat")
    if n_classes < 2:
        raise ValueError(f"{label!r} cannot be the label: it has only one value")


def _features(sample: Sample, style: Style) -> list[Feature]:
    ranges = [Range.learn(k, sample.sound[k], by_logs=False) for k in sample.of("number")]
    lookups: list[Rare | Cycle] = []
    if style is not Style.COUNTS:
        ranges += Gap.fit(sample)
        lookups = [*Cycle.fit(sample), *Rare.fit(sample)]
        ranges += [] if ranges or lookups else Date.fit(sample)
    for rarity in (it for it in lookups if isinstance(it, Rare)):
        if style is Style.CODES:  # for a forest to tell apart
            rarity.tables[0, 0] = np.arange(rarity.tables.shape[2])
        elif style is Style.GAPS and "" in sample.texts[rarity.column]:
            rarity.tables[0, 0, sample.texts[rarity.column].index("")] = np.nan
    for check in ranges if style in (Style.FILLED, Style.COUNTS) else ():
        # A blank is in the middle where blanks are common, and as far out as it is rare where not.
        low, high = check.usual[:, 0].tolist()
        score = score_of_few(np.isnan(sample.values[check.column]).sum(), len(sample))
        check.stand_in = (low + high) / 2 + (high - low) * max(score - 2, 0)
    return [*ranges, *lookups]


class Label(Rare):
    """A row's class, in the words of the detector that judged the row by it."""

    def is_unusual(self, cells: Cells, row: int) -> bool:
        return True

    def describe(self, cells: Cells, row: int, column: int) -> tuple[str, str]:
        if cells.details["closest"][row] == cells.values[column, row]:
            return cells.words(column, row), ", closest to its own class but unlike most of it"
        closest = wording.category(self.expected(cells, row, column))
        return cells.words(column, row), f", but closest to {closest}"

    def expected(self, cells: Cells, row: int, column: int) -> str | None:
        classes: Any = cells.columns[column]
        return classes.text(cells.details["closest"][row])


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

    def explain(self, features: Matrix) -> Matrix:
        """Lay it all on the class."""
        return np.tile(
            1.0 * (np.arange(features.shape[1]) == features.shape[1] - 1), (len(features), 1)
        )

    def closest_class(self, features: Matrix) -> NDArray[np.intp]:
        return self.estimator.closest_class(self._split(features)[0])

    @staticmethod
    def _split(features: Matrix) -> tuple[Matrix, NDArray[np.intp]]:
        largest = np.finfo(np.float32).max  # scikit-learn's trees take nothing larger
        return features[:, :-1].clip(-largest, largest), features[:, -1].astype(np.intp)
