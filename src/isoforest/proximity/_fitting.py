"""Fitting the forest whose leaves `ProximityOutliers` reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import validate_data

from isoforest.forest import IsolationForest
from isoforest.proximity.forests import is_from

_LEAF_ROWS = 20
# A classifier keeps a number for each class in each node. Past this many classes, a regressor
# learns a random signature of each class instead, whose distances stand in for those between them.
_MOST_CLASSES, _SIGNATURE = 32, 16
_SURVEY_ROWS = 1000
_TREE_RESOLUTION = 1e-7  # scikit-learn's trees take closer values than this for equal


def fit_default(
    X: Any, classes: NDArray[Any], codes: NDArray[np.intp], leaf: int = _LEAF_ROWS, **settings: Any
) -> Any:
    """Return a random forest fitted to the classes, or an isolation forest if there is but one."""
    if len(classes) == 1:
        return IsolationForest(**settings).fit(X)
    # Fully grown trees cut every hard row off by itself, and a wrong label then looks no stranger
    # than they do.
    leaf = min(max(len(codes) // (4 * len(classes)), 1), leaf)
    if len(classes) <= _MOST_CLASSES:
        forest = RandomForestClassifier(min_samples_leaf=leaf, **settings)
        return _fit_ranked(forest, X, target_for(forest, classes, codes))
    signatures = np.random.default_rng(0).choice([-1.0, 1.0], (len(classes), _SIGNATURE))
    forest = RandomForestRegressor(min_samples_leaf=leaf, max_features="sqrt", **settings)
    return _fit_ranked(forest, X, signatures[codes])


def fit_regressor(X: Any, y: NDArray[Any], leaf: int, **settings: Any) -> Any:
    """Return a random forest fitted to the ranks of a quantity, which no wild value can sway."""
    forest = RandomForestRegressor(min_samples_leaf=leaf, max_features=1 / 3, **settings)
    return _fit_ranked(forest, X, rankdata(y))


def _fit_ranked(forest: Any, X: Any, y: Any) -> Any:
    if not issparse(X) and Ranks().fit(X).values_:
        forest = make_pipeline(Ranks(), forest)
    return forest.fit(X, y)


def fit_clone(forest: Any, X: Any, y: Any, random_state: Any) -> Any:
    """Return a fitted clone of `forest`, with `random_state` wherever it had no seed."""
    forest = clone(forest)
    unseeded = [
        name
        for name, value in forest.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return forest.set_params(**dict.fromkeys(unseeded, random_state)).fit(X, y)


def target_for(forest: Any, classes: NDArray[Any], codes: NDArray[np.intp]) -> NDArray[Any]:
    """Return the labels, which a `class_weight` may name, or codes if the forest needs those."""
    names = classes.tolist()
    plain = all(isinstance(name, str) for name in names) or (
        classes.dtype.kind in "biuf" and all(float(name).is_integer() for name in names)
    )
    parts = [forest, *forest.get_params().values()]
    return classes[codes] if plain and not any(is_from("xgboost", p) for p in parts) else codes


class Ranks(TransformerMixin, BaseEstimator):
    """Replaces by their ranks the columns that scikit-learn's trees would blur or refuse.

    Those trees need only the order of values, but round them to float32 first. That merges
    timestamps, and leaves no room for huge or tiny numbers.

    Attributes
    ----------
    values_ : dict
        The sorted, distinct values of each such column, by its position.
    """

    def fit(self, X: Any, y: Any = None) -> "Ranks":
        X = self._checked(X, reset=True)
        self.values_ = {j: np.unique(c[~np.isnan(c)]) for j, c in enumerate(X.T) if _is_lost(c)}
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        X = self._checked(X, reset=False)
        with np.errstate(over="ignore"):
            out = X.astype(np.float32)
        for j, values in self.values_.items():
            out[:, j] = np.where(np.isnan(X[:, j]), np.nan, np.searchsorted(values, X[:, j]))
        return out

    def _checked(self, X: Any, reset: bool) -> NDArray[Any]:
        floats = np.float64, np.float32
        return validate_data(self, X, reset=reset, dtype=floats, ensure_all_finite=False)


def _is_lost(column: NDArray[Any]) -> bool:
    """Say whether a value is too large for float32, or a tenth of the values would merge."""
    if np.fmax.reduce(np.abs(column)) > np.finfo(np.float32).max:
        return True
    some = column[:: len(column) // _SURVEY_ROWS + 1]
    gaps = np.diff(np.unique(some[~np.isnan(some)]).astype(np.float32).astype(np.float64))
    return bool(np.count_nonzero(gaps <= _TREE_RESOLUTION) > len(gaps) / 10)
