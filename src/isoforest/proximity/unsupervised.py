"""Breiman's forest for rows without labels."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from isoforest.proximity._fitting import fit_clone, fit_default
from isoforest.proximity.forests import innermost, leaves_of


class UnsupervisedForest(BaseEstimator):
    """A forest that learns to tell the rows from a copy in which each column is shuffled.

    Only what the columns have to do with each other can tell them apart, so rows that share its
    leaves share that structure. This is R's `randomForest(X)` without `y`.

    Parameters
    ----------
    forest : classifier, optional
        A clone of it is fitted. The default is that of `ProximityOutliers`.
    n_jobs : int, optional
        Threads for the default forest; -1 is one for each core.
    random_state : int, RandomState or None
        Seeds the shuffles, and the forest if it has no seed of its own.

    Attributes
    ----------
    forest_ : classifier
        Fitted to the rows, of class 1, followed by as many shuffled ones, of class 0.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "forest": [object],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self, forest: Any = None, *, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.forest = forest
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the forest.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            Numbers. NaN is a blank, if the forest takes it.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._validate_params()
        X = self._checked(X, reset=True)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=2).tolist()
        both = _with_shuffled(X, np.random.default_rng(seeds[0]))
        self._n_samples = X.shape[0]
        is_real = np.repeat([1, 0], X.shape[0])
        if self.forest is None:
            classes = np.arange(2)
            self.forest_ = fit_default(
                both, classes, is_real, n_jobs=self.n_jobs, random_state=seeds[1]
            )
        else:
            self.forest_ = fit_clone(self.forest, both, is_real, seeds[1])
        return self

    def apply(self, X: Any) -> NDArray[Any]:
        """Return the leaf in which each row lands in each tree.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, with the columns that `fit` saw.

        Returns
        -------
        array of shape (n_rows, n_trees)
        """
        check_is_fitted(self)
        return leaves_of(self.forest_, self._checked(X, reset=False))

    @property
    def estimators_samples_(self) -> list[NDArray[Any]]:
        """The real rows that each tree drew."""
        return [s[s < self._n_samples] for s in innermost(self.forest_).estimators_samples_]

    def _checked(self, X: Any, reset: bool) -> Any:
        floats = np.float64, np.float32
        return validate_data(
            self, X, reset=reset, dtype=floats, accept_sparse="csc", ensure_all_finite=False
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _with_shuffled(X: Any, rng: np.random.Generator) -> Any:
    """Return the rows of an array or a CSC matrix, and then as many with each column shuffled."""
    if not sparse.issparse(X):
        return np.concatenate([X, rng.permuted(X, axis=0)])
    X = X.copy()
    X.sum_duplicates()
    rows = np.concatenate([rng.choice(X.shape[0], n, replace=False) for n in np.diff(X.indptr)])
    shuffled = type(X)((X.data, rows.astype(X.indices.dtype), X.indptr), shape=X.shape)
    return sparse.vstack([X, shuffled], format="csc")
