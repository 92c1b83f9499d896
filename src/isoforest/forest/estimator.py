"""`IsolationForest`, a drop-in for scikit-learn's."""

import sys
import warnings
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions
from sklearn.utils.validation import check_array, check_is_fitted

from isoforest._draw import draw_distinct
from isoforest._matrix import as_csr
from isoforest._threads import Progress
from isoforest.base import CONTAMINATION
from isoforest.model.forest import Forest, Projections
from isoforest.model.growth import Draws, Stream, grow_forest, height_for
from isoforest.model.oblique import draw_projections
from isoforest.model.threshold import contamination_threshold, tail_threshold
from isoforest.saving import Savable

_AUTO_SAMPLES = 256
_SURVEY_ROWS = 1024  # sampled to set the automatic threshold and to scale oblique splits


class IsolationForest(Savable):
    """Finds the rows that random splits isolate soonest.

    It takes dense and sparse matrices, NaN and infinity. float32 and float64 arrays are read in
    place, in any layout, and compared exactly.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_samples : "auto", int or float
        The rows that each tree is grown on: a number, a share, or for "auto" up to 256.
    contamination : "auto" or float in [0, 0.5]
        The share of the training rows to flag. "auto" flags scores that stand clear of the rest:
        above `2 * q90 - q50` of the training scores, kept between 0.5 and 0.6.
    max_features : int or float
        The number or share of the features that each tree may use.
    bootstrap : bool
        Whether a tree's rows are drawn with replacement.
    n_jobs : int or None
        Threads for fitting and scoring; -1 is one for each core. Results do not depend on it.
    random_state : int, RandomState or None
        The seed.
    verbose : int
        If not 0, show progress on standard error.
    warm_start : bool
        Whether `fit` keeps the trees it has and adds to them, up to `n_estimators`.
    max_depth : "auto", int or None
        The trees' height limit. "auto" is `ceil(log2(max_samples))`, and None is no limit.
    threshold : float or None
        Flag anomaly scores above this, whatever `contamination` is. 0.5 is scikit-learn's "auto".
    split : "random", "gap" or "oblique"
        "random" cuts one feature at a uniform point. "gap" keeps, of ten such cuts, the one in the
        widest empty stretch, which finds tight groups and sees past useless columns. "oblique"
        cuts across a random mix of three features, as the Extended Isolation Forest does;
        `max_features` then counts those mixes.

    Attributes
    ----------
    model_ : Forest
        The trees, as flat arrays.
    max_samples_ : int
        The rows that each tree was grown on.
    threshold_ : float
        Rows whose `anomaly_score` is above this are outliers. `offset_` is its negative.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        The columns' names, if `X` had them.
    """

    _takes_nan = True
    _takes_sparse = True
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

    model_: Forest
    _draws: list[Draws]  # one for each call to `fit` that added trees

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
        """Grow the trees and set the threshold.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
        y : ignored
        sample_weight : array of shape (n_rows,) or None
            A row is drawn in proportion to its weight. Zero leaves it out of the trees and the
            threshold.
        """
        self._validate_params()
        grown = self.model_ if self.warm_start and hasattr(self, "model_") else None
        X = self._checked(X, reset=grown is None)
        kept, weights = _rows_with_weight(sample_weight, X.shape[0])
        n_rows = X.shape[0] if kept is None else len(kept)
        seed = _seed(self.random_state)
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
                self._height(draws.n_samples),
                gaps=self.split == "gap",
                projections=projections,
                n_jobs=self.n_jobs,
                progress=self._progress("Growing trees"),
            )
            self.model_ = Forest.concatenate([grown, forest]) if grown else forest
            self._draws = [*self._draws, draws] if grown else [draws]
            self.__dict__.pop("estimators_", None)

        if self.threshold is not None:
            self.threshold_ = float(self.threshold)
        elif isinstance(self.contamination, str):
            self.threshold_ = min(max(tail_threshold(self.model_.score(sample)), 0.5), 0.6)
        else:
            scores = self._score(X) if kept is None else self._score(X)[kept]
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
        if not isinstance(self.max_features, Integral):
            n_features = max(int(self.max_features * len(pool)), 1)
        elif (n_features := int(self.max_features)) > len(pool):
            raise ValueError(f"max_features is {n_features}, but there are only {len(pool)}")
        if grown and n_rows < grown.n_samples:
            raise ValueError(
                f"warm_start needs {grown.n_samples} rows, as its first fit drew for each tree, "
                f"but X has {n_rows}"
            )
        n_samples = grown.n_samples if grown else self._sample_size(n_rows)
        first, stop = grown.n_trees if grown else 0, int(self.n_estimators)
        return Draws(seed, first, stop, n_rows, n_samples, bool(self.bootstrap), pool, n_features)

    def _sample_size(self, n_rows: int) -> int:
        if isinstance(self.max_samples, str):
            return min(_AUTO_SAMPLES, n_rows)
        if not isinstance(self.max_samples, Integral):
            return max(int(self.max_samples * n_rows), 1)
        if self.max_samples > n_rows:
            warnings.warn(
                f"max_samples ({self.max_samples}) is greater than the total number of samples "
                f"({n_rows}), so each tree takes all of them",
                stacklevel=4,
            )
        return min(int(self.max_samples), n_rows)

    def _height(self, n_samples: int) -> int:
        if isinstance(self.max_depth, str):
            return height_for(n_samples)
        return n_samples if self.max_depth is None else int(self.max_depth)

    def _progress(self, task: str) -> Progress | None:
        if not self.verbose:
            return None
        return lambda done, total: print(
            f"\r{task}: {done:,} of {total:,}", end="\n" * (done == total), file=sys.stderr
        )

    def _score(self, X: Any) -> NDArray[np.float64]:
        return self.model_.score(X, self.n_jobs, self._progress("Scoring rows"))

    def path_length(self, X: Any, height_limit: int | None = None) -> NDArray[np.float64]:
        """Return each row's path length, averaged over the trees.

        With `height_limit`, a path stops at that depth and counts the rows in the node it reached.
        A low limit makes a small, dense group look stranger.
        """
        if height_limit is not None and not (
            isinstance(height_limit, Integral) and height_limit >= 0
        ):
            raise ValueError(f"height_limit must be a whole number from 0, not {height_limit!r}")
        X = self._checked(X)
        return self.model_.path_length(X, height_limit, self.n_jobs)

    def explain(self, X: Any) -> NDArray[np.float64]:
        """Return how much stranger each feature makes each row, as (n_rows, n_features).

        A split is credited with how much it shortened the row's expected path. A row's values add
        up to `log2(anomaly_score / 0.5)`; a negative one makes the row more ordinary.
        """
        X = self._checked(X)
        return self.model_.explain(X, self.n_jobs)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree, as (n_rows, n_estimators)."""
        X = self._checked(X)
        return self.model_.apply(X, self.n_jobs)

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, NDArray[np.int64]]:
        """Return the nodes that each row passes through.

        Returns
        -------
        indicator : CSR matrix of shape (n_rows, n_nodes)
        n_nodes_ptr : array of shape (n_estimators + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to `n_nodes_ptr[i + 1]`.
        """
        X = self._checked(X)
        indices, indptr = self.model_.paths(X, self.n_jobs)
        ones, shape = np.ones(len(indices), np.intp), (X.shape[0], len(self.model_.feature))
        return sparse.csr_matrix((ones, indices, indptr), shape), self.model_.tree_start.copy()

    @property
    def max_samples_(self) -> int:
        return self._fitted().n_samples

    @property
    def n_node_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, how many of its rows reached each node. `apply` indexes into these."""
        forest = self._fitted()
        return np.split(forest.count, forest.tree_start[1:-1])

    @property
    def estimators_samples_(self) -> list[NDArray[np.int64]]:
        """For each tree, the rows it was grown on."""
        self._fitted()
        return [rows for draws in self._draws for rows in draws.rows(draws.trees)]

    @property
    def estimators_features_(self) -> list[NDArray[np.int32]]:
        """For each tree, the features it could use."""
        self._fitted()
        return [
            features
            for draws in self._draws
            for features in np.broadcast_to(
                draws.features(draws.trees), (len(draws.trees), draws.n_features)
            )
        ]

    @cached_property
    def estimators_(self) -> list[Any]:
        """The trees as scikit-learn's, built on first use. Each takes its own features alone."""
        from isoforest.forest.conversion import sklearn_trees

        if self._fitted().projections:
            raise AttributeError("scikit-learn's trees cannot hold oblique splits")
        return sklearn_trees(self.model_, self.estimators_features_)

    def _fitted(self) -> Forest:
        check_is_fitted(self, "model_")
        return self.model_

    def to_sklearn(self) -> Any:
        """Return a fitted `sklearn.ensemble.IsolationForest` with these trees and this threshold.

        It scores float32 data as this one does. scikit-learn rounds its input to float32, so a
        forest whose cuts float32 cannot tell apart is refused, as is one with oblique splits.
        """
        from isoforest.forest.conversion import to_sklearn

        return to_sklearn(self, self._fitted())

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """Return a forest that scores and flags as a fitted scikit-learn forest does."""
        from isoforest.forest.conversion import from_sklearn

        forest, draws = from_sklearn(fitted)
        model = cls(**fitted.get_params())
        model.model_, model._draws, model.offset_ = forest, [draws], float(fitted.offset_)
        model.n_features_in_ = forest.n_features
        if hasattr(fitted, "feature_names_in_"):
            model.feature_names_in_ = fitted.feature_names_in_
        return model

    def _to_state(self) -> dict[str, Any]:
        return {"draws": [draws.to_state() for draws in self._draws]}

    def _restore(self, state: dict[str, Any]) -> None:
        self._draws = [Draws.from_state(draws, self.model_) for draws in state["draws"]]
        starts, stops = [d.first for d in self._draws], [d.stop for d in self._draws]
        if [*starts, self.model_.n_trees] != [0, *stops]:
            raise ValueError("the draws do not cover the trees")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "estimators_"}


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


def _rows_with_weight(sample_weight: Any, n_rows: int) -> tuple[NDArray[np.int64] | None, Any]:
    """Return the rows of positive weight and their weights, or None if all weigh the same."""
    if sample_weight is None:
        return None, None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if not weights.any():
        raise ValueError("sample_weight must have at least one non-zero weight")
    if weights.min() == weights.max():
        return None, None
    kept = np.flatnonzero(weights)
    return kept, weights[kept]


def _check_no_fewer(n_estimators: int, n_grown: int) -> None:
    if n_estimators < n_grown:
        raise ValueError(
            f"n_estimators is {n_estimators}, but warm_start keeps the {n_grown} trees grown"
        )
    warnings.warn(
        "Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3
    )
