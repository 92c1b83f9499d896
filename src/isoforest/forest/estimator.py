"""`IsolationForest`, a drop-in for scikit-learn's: its parameters, and fitting."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from isoforest._matrix import as_csr
from isoforest._native._draw import draw_distinct
from isoforest.base import CONTAMINATION, Interval, RealNotInt, StrOptions
from isoforest.forest._sampling import feature_count, rows_with_weight, sample_size, seed_from
from isoforest.forest.fitted import FittedForest
from isoforest.model.calibration import Calibration
from isoforest.model.forest import Forest, Projections
from isoforest.model.growth import Draws, Stream, grow_forest
from isoforest.model.oblique import draw_projections
from isoforest.model.threshold import contamination_threshold, forest_threshold

_SURVEY_ROWS = 1024  # sampled for the automatic threshold, p-values and oblique splits' scales


class IsolationForest(FittedForest):
    """Finds the rows that random splits isolate soonest.

    It takes dense and sparse matrices, NaN and infinity. float32 and float64 arrays are read in
    place, in any layout, and compared exactly.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    max_samples : "auto", int or float, default="auto"
        The rows that each tree is grown on: a number, a share, or for "auto" up to 256.
    contamination : "auto" or float in [0, 0.5], default="auto"
        The share of the training rows to flag. "auto" flags scores that stand clear of the rest:
        above `2 * q90 - q50` of the training scores, kept between 0.5 and 0.6.
    max_features : int or float, default=1.0
        The number or share of the features that each tree may use.
    bootstrap : bool, default=False
        Whether a tree's rows are drawn with replacement.
    n_jobs : int or None, default=None
        Threads for fitting and scoring; -1 is one for each core, and None is 1 unless joblib's
        `parallel_config` says otherwise. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        The seed.
    verbose : int, default=0
        If not 0, show progress on standard error.
    warm_start : bool, default=False
        Whether `fit` keeps the trees it has and adds to them, up to `n_estimators`.
    max_depth : "auto", int or None, default="auto"
        The trees' height limit. "auto" is `ceil(log2(max_samples))`, and None is no limit.
    threshold : float or None, default=None
        Flag anomaly scores above this, whatever `contamination` is. 0.5 is scikit-learn's "auto".
    split : "random", "gap" or "oblique", default="random"
        "random" cuts one feature at a uniform point. "gap" keeps, of ten such cuts, the one in the
        widest empty stretch, which finds tight groups and sees past useless columns. "oblique"
        cuts across a random mix of three features, as the Extended Isolation Forest does;
        `max_features` then counts those mixes.

    Attributes
    ----------
    model_ : Forest
        The trees, as flat arrays.
    threshold_ : float
        Rows whose `anomaly_score` is above this are outliers. `offset_` is its negative.
    calibration_ : Calibration
        How the training scores were spread, from which `p_values` follow.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        The columns' names, if `X` had them.

    Examples
    --------
    >>> from isoforest import IsolationForest
    >>> X = [[row % 10] for row in range(100)] + [[90]]
    >>> IsolationForest(contamination=0.01, random_state=0).fit(X).predict([[4], [90]])
    array([ 1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_samples": [
            StrOptions({"auto"}),
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "contamination": CONTAMINATION,
        "max_features": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "bootstrap": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "warm_start": ["boolean"],
        "max_depth": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left"), None],
        "threshold": [Interval(Real, 0, 1, closed="both"), None],
        "split": [StrOptions({"random", "gap", "oblique"})],
    }

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: int | float | str = "auto",
        contamination: float | str = "auto",
        max_features: int | float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        max_depth: int | str | None = "auto",
        threshold: float | None = None,
        split: str = "random",
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.max_depth = max_depth
        self.threshold = threshold
        self.split = split

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees and set the threshold. Any verdicts are forgotten.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The training rows. Only those that the trees draw are read, unless `contamination`
            is a number.
        y : None
            Ignored.
        sample_weight : array of shape (n_rows,) or None
            A row is drawn in proportion to its weight. Zero leaves it out of the trees and the
            threshold.

        Returns
        -------
        self
        """
        self._validate_params()
        grown = self.model_ if self.warm_start and hasattr(self, "model_") else None
        X = self._checked(X, reset=grown is None)
        if grown and grown.value is not None:
            grown = self.learn([], []).model_
        kept, weights = rows_with_weight(sample_weight, X.shape[0])
        n_rows = X.shape[0] if kept is None else len(kept)
        seed = seed_from(self.random_state)
        survey = draw_distinct(seed, Stream.THRESHOLD, range(1), min(n_rows, _SURVEY_ROWS), n_rows)
        X = as_csr(X) if sparse.issparse(X) else X
        sample = X[survey[0] if kept is None else kept[survey[0]]]

        if grown and self.n_estimators <= grown.n_trees:
            _check_no_fewer(self.n_estimators, grown.n_trees)
        else:
            projections = self._projections(sample, seed, grown)
            draws = self._plan(seed, n_rows, len(projections), grown)
            if kept is not None:
                draws = draws.weighted(kept, weights)
            forest = grow_forest(
                X,
                draws,
                self._height_limit(draws.n_samples) or draws.n_samples,
                gaps=self.split == "gap",
                projections=projections,
                n_jobs=self._threads(draws.n_samples),
                progress=self._progress("Growing trees"),
            )
            self.model_ = Forest.concatenate([grown, forest]) if grown else forest
            self._draws = [*self._draws, draws] if grown else [draws]
            if not grown:
                self.__dict__.pop("_sklearn_trees", None)

        if self.threshold is not None or isinstance(self.contamination, str):
            self.calibration_ = scores = self.model_.score(sample)
            given = self.threshold
            self.threshold_ = forest_threshold(scores) if given is None else float(given)
        else:
            scores = self._score(X) if kept is None else self._score(X)[kept]
            self.calibration_ = Calibration.fit(scores)
            self.threshold_ = contamination_threshold(scores, self.contamination)
        return self

    def _projections(self, sample: Any, seed: int, grown: Forest | None) -> Projections:
        oblique = self.split == "oblique"
        if grown is None:
            return draw_projections(sample, seed) if oblique else Projections()
        if oblique != bool(grown.projections):
            raise ValueError("warm_start cannot mix oblique splits with other kinds")
        return grown.projections

    def _plan(self, seed: int, n_rows: int, n_projections: int, grown: Forest | None) -> Draws:
        n_columns = self.n_features_in_
        pool = range(n_columns, n_columns + n_projections) or range(n_columns)
        n_features = feature_count(self.max_features, len(pool))
        if grown and n_rows < grown.n_samples:
            raise ValueError(
                f"warm_start needs {grown.n_samples} rows, as its first fit drew for each tree, "
                f"but X has {n_rows}"
            )
        n_samples = grown.n_samples if grown else sample_size(self.max_samples, n_rows)
        first, stop = grown.n_trees if grown else 0, int(self.n_estimators)
        return Draws(seed, first, stop, n_rows, n_samples, bool(self.bootstrap), pool, n_features)


def _check_no_fewer(n_estimators: int, n_grown: int) -> None:
    if n_estimators < n_grown:
        raise ValueError(
            f"n_estimators is {n_estimators}, but warm_start keeps the {n_grown} trees grown"
        )
    warnings.warn(
        "Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3
    )
