"""The scikit-learn estimator that finds the odd rows of each class by forest proximity."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from isoforest.base import CONTAMINATION, Detector, Interval
from isoforest.model.threshold import contamination_threshold, tail_threshold
from isoforest.proximity._fitting import fit_clone, fit_default, target_for
from isoforest.proximity._inputs import as_inbag, encode_labels, stack
from isoforest.proximity.bootstrap import draw_counts
from isoforest.proximity.forests import check_order, column_names, innermost, leaves_of
from isoforest.proximity.outliers import class_scales, closest_codes, raw_scores

_CUT = 10.0
_MANY_CLASSES = 100
_FEW_ROWS = 5  # a class of no more has no median and MAD to go by


class ProximityOutliers(Detector):
    """Finds the rows that seldom share a forest's leaves with the rest of their class.

    Parameters
    ----------
    forest : estimator, optional
        Any forest that `proximity.leaves_of` takes. The default is scikit-learn's
        `RandomForestClassifier` with leaves of at least 20 rows (fewer for small data), a
        like regressor for over 32 classes, or without labels `isoforest.IsolationForest`. With a
        regressor of your own, `y` is its target, and all rows are one class.
    prefit : bool, default=False
        Use `forest` as it is, instead of fitting a clone of it.
    oob : bool, default=False
        Count only the trees in which both rows are out of bag, as R does by default. A `prefit`
        forest must have been fitted on the same rows, in the same order.
    mad_scale : float, default=1.0
        Multiplies each class's median absolute deviation. R uses 1.4826.
    contamination : "auto" or float, default="auto"
        The share of the training rows to flag. "auto" flags scores above 10, or above a higher
        threshold where many ordinary rows would pass that.
    n_jobs : int, optional
        The number of threads, also for the default forest; -1 is one for each core.
    random_state : int, RandomState or None
        Seeds the default forest, or a given one that has no seed of its own.

    Attributes
    ----------
    outlier_scores_ : array of shape (n_rows,)
        Each training row's score within its class: higher is stranger.
    labels_ : array of shape (n_rows,)
        Each training row's class. Missing labels form one more class.
    closest_class_ : array of shape (n_rows,)
        The class whose other rows each training row is closest to. For an outlier, one that
        differs from its label is the likely right label.
    classes_ : array of shape (n_classes,)
        The distinct labels, sorted.
    leaves_ : array of shape (n_rows, n_trees)
        The training rows' leaves, for the functions of `isoforest.proximity`.
    forest_ : estimator
        The fitted forest. Where float32 cannot hold a column, the default one is a pipeline that
        first replaces that column by its ranks.
    threshold_ : float
        Rows that score above this are outliers.
    """

    _takes_nan = True
    _takes_sparse = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "forest": [object],
        "prefit": ["boolean"],
        "oob": ["boolean"],
        "mad_scale": [Interval(Real, 0, None, closed="neither")],
        "contamination": CONTAMINATION,
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        forest: Any = None,
        prefit: bool = False,
        *,
        oob: bool = False,
        mad_scale: float = 1.0,
        contamination: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.forest = forest
        self.prefit = prefit
        self.oob = oob
        self.mad_scale = mad_scale
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the forest, unless it is `prefit`, and score the rows within their classes.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Whatever the forest takes.
        y : array of shape (n_rows,), optional
            Labels of any type, or a regressor's target. By default all rows are one class.

        Returns
        -------
        self
        """
        self._validate_params()
        shape = X.shape if hasattr(X, "shape") else np.asarray(X, object).shape
        if not (n := shape[0] if shape else 0):
            raise ValueError(f"X has the shape {shape}, but a forest needs at least one row")
        tagged = hasattr(self.forest, "__sklearn_tags__")  # a bare booster is not
        kind = get_tags(self.forest).estimator_type if tagged else None
        if y is None and kind in ("classifier", "regressor") and not self.prefit:
            raise ValueError(f"fitting a {type(self.forest).__name__} needs y, but y is None")
        regression = kind == "regressor"
        classes, codes = encode_labels(None if regression else y, n)
        if len(classes) > max(n / 2, _MANY_CLASSES):
            raise ValueError(
                f"the labels take {len(classes):,} values in {n:,} rows, so they are a measurement "
                "or an id: give classes, or a regressor as the forest"
            )
        forest = self._fitted_forest(X, y if regression else None, classes, codes)
        leaves = leaves_of(forest, X)
        drawn = as_inbag(draw_counts(forest, n), leaves.shape) != 0 if self.oob else None
        raw = raw_scores(leaves, codes, n, drawn, self.n_jobs)
        closest = closest_codes(leaves, codes, self.n_jobs)

        validate_data(self, X, skip_check_array=True)
        self._names = column_names(X)  # older scikit-learn does not see those of every frame
        self.forest_, self.leaves_, self._drawn = forest, leaves, drawn
        self.classes_, self._codes = classes, codes
        self.labels_, self.closest_class_ = classes[codes], classes[closest]
        self._fit_scales(raw)
        self.outlier_scores_ = self._standardized(raw, codes)
        self.threshold_ = self._threshold(raw, closest)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit, and return -1 for each row that is an outlier in its class and 1 for the others.

        It takes what `fit` takes. Unlike `predict`, it sees the labels, and so finds wrong ones.
        """
        self.fit(X, y)
        return np.where(self.outlier_scores_ > self.threshold_, -1, 1)

    def anomaly_score(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """Return how far each new row is from the training rows of its class: higher is stranger.

        Every call indexes the training rows anew, so one large batch is much quicker than many
        small ones.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to score.
        y : array of shape (n_rows,), optional
            Their labels. By default a row is judged within its closest class.

        Returns
        -------
        array of shape (n_rows,)
        """
        ids = self._with_training_leaves(X)
        n = len(self.leaves_)
        if y is None:
            codes = closest_codes(ids, self._codes, self.n_jobs)
        else:
            codes = self._known_codes(y, len(ids) - n)
        raw = raw_scores(ids, np.concatenate([self._codes, codes]), n, self._drawn, self.n_jobs)
        return self._standardized(raw, codes)

    def closest_class(self, X: Any) -> NDArray[Any]:
        """Return the class to whose training rows each new row's proximities add up highest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The new rows.

        Returns
        -------
        array of shape (n_rows,)
            Labels from `classes_`.
        """
        ids = self._with_training_leaves(X)
        return self.classes_[closest_codes(ids, self._codes, self.n_jobs)]

    def _fitted_forest(
        self, X: Any, target: Any, classes: NDArray[Any], codes: NDArray[np.intp]
    ) -> Any:
        """Return the forest, fitted to a regressor's `target` or else to the classes."""
        if self.prefit:
            if self.forest is None:
                raise ValueError("prefit=True needs a fitted forest, but forest is None")
            return self.forest
        if self.forest is None:
            if self.oob and len(classes) == 1:
                raise ValueError("oob=True needs classes, or a forest with bootstrap=True")
            return fit_default(
                X, classes, codes, n_jobs=self.n_jobs, random_state=self.random_state
            )
        if not hasattr(self.forest, "fit"):
            raise ValueError(f"a {type(self.forest).__name__} has no fit: pass prefit=True")
        if target is None:
            target = target_for(self.forest, classes, codes)
        return fit_clone(self.forest, X, target, self.random_state)

    def _fit_scales(self, raw: NDArray[np.float64]) -> None:
        """Find each class's median and MAD. A tiny class takes those of the usual row's class."""
        self._centers, self._scales = class_scales(raw, self._codes, self.mad_scale)
        sizes = np.bincount(self._codes)
        self._growth = np.ones(len(sizes))
        tiny = sizes <= _FEW_ROWS
        others = self._codes[~tiny[self._codes]]
        if 2 * len(others) > len(raw):
            self._growth[tiny] = (np.median(sizes[others]) - 1) / np.maximum(sizes[tiny] - 1, 1)
            for values in self._centers, self._scales:
                values[tiny] = np.median(values[others])

    def _standardized(self, raw: NDArray[np.float64], codes: NDArray[np.intp]) -> NDArray[Any]:
        """Return the scores. The other rows of a tiny class count as if it had the usual size."""
        n, growth = len(self._codes), self._growth[codes]
        raw = np.where(growth == 1, raw, n / (1 + (n / raw - 1) * growth))
        return (raw - self._centers[codes]) / self._scales[codes]

    def _threshold(self, raw: NDArray[np.float64], closest: NDArray[np.intp]) -> float:
        scores = self.outlier_scores_
        if not isinstance(self.contamination, str):
            return contamination_threshold(scores, self.contamination)
        if len(self.classes_) == 1:
            return max(_CUT, tail_threshold(scores))
        # In a class of nearly equal rows the MAD is tiny, and the slightest difference passes the
        # cut. So no more rows are flagged than pass it and are clearly apart, too.
        apart = (closest != self._codes) | (raw > _CUT * self._centers[self._codes])
        return max(_CUT, contamination_threshold(scores, float(np.mean(apart & (scores > _CUT)))))

    def _with_training_leaves(self, X: Any) -> NDArray[Any]:
        """Return the training rows' leaves followed by those of `X`."""
        check_is_fitted(self, "threshold_")
        if innermost(self.forest_) is self.forest_:  # a pipeline may take any order
            check_order(column_names(X), self._names)
        return stack(self.leaves_, leaves_of(self.forest_, X))

    def _known_codes(self, y: Any, n_rows: int) -> NDArray[np.intp]:
        """Return each label's position in `classes_`."""
        if self.classes_[0] is None:  # fitted without classes
            return np.zeros(n_rows, np.intp)
        given, codes = encode_labels(y, n_rows)
        both = np.concatenate([self.classes_.astype(object), given.astype(object)])
        known, wanted = np.split(encode_labels(both, len(both))[1], [len(self.classes_)])
        positions = np.full(len(both), -1)
        positions[known] = np.arange(len(known))
        unseen = given[positions[wanted] < 0]
        if len(unseen):
            raise ValueError(f"y has labels that no training row had: {unseen[:5].tolist()}")
        return positions[wanted][codes]
