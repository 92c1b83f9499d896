"""What a fitted isolation forest can be asked."""

import sys
from collections.abc import Callable, Sequence
from math import isfinite
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from isoforest._matrix import as_csr
from isoforest._threads import Progress
from isoforest.model.correction import learned_forest
from isoforest.model.forest import Forest
from isoforest.model.growth import Draws, height_for
from isoforest.saving import Savable

_FEW_ROWS = 1000  # for these, threads would not repay even the time to ask joblib about them


class FittedForest(Savable):
    """The methods and attributes of `IsolationForest` that read its trees.

    Like scikit-learn's forests, it is also the sequence of its `estimators_`.
    """

    _takes_nan = True
    _takes_sparse = True

    n_jobs: int | None
    verbose: int
    max_depth: int | str | None
    threshold: float | None
    model_: Forest
    _draws: list[Draws]  # one for each call to `fit` that added trees
    _sklearn_trees: Sequence[Any] = ()  # those of `estimators_` that have been built
    _fitted_threshold: float  # from before the verdicts, if `model_` has any

    def learn(self, X: Any, real: ArrayLike) -> Self:
        """Heed verdicts: score rows like the real ones higher, and rows like the fine ones lower.

        Give all the verdicts so far. Each call starts from what `fit` left, and keeps no row.
        `threshold_` moves too, unless `threshold` is given, and scores may pass 1.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows that were judged, from the training data or not.
        real : array of bool, of shape (n_rows,)
            True for a real anomaly, and false for a row that is fine. One kind is enough.

        Returns
        -------
        self
        """
        forest = self._fitted()
        X = self._checked(X) if np.size(real) or np.shape(X)[0] else np.empty((0, 0))
        before = float(self.threshold_) if forest.value is None else self._fitted_threshold
        X = as_csr(X) if sparse.issparse(X) else X
        self.model_, moved = learned_forest(forest, X, real, before)
        self.threshold_ = moved if self.threshold is None else before
        self._fitted_threshold = before
        self.__dict__.pop("_sklearn_trees", None)
        return self

    def path_length(self, X: Any, height_limit: int | None = None) -> NDArray[np.float64]:
        """Return each row's path length, averaged over the trees.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to follow.
        height_limit : int, optional
            A path stops at this depth, and counts the rows in the node that it reached. A low
            limit makes a small, dense group look stranger.

        Returns
        -------
        array of shape (n_rows,)
            Shorter is stranger.
        """
        if height_limit is not None and not (
            isinstance(height_limit, Integral) and height_limit >= 0
        ):
            raise ValueError(f"height_limit must be a whole number from 0, not {height_limit!r}")
        X = self._checked(X)
        return self.model_.path_length(X, height_limit, self._threads(X.shape[0]))

    def explain(self, X: Any) -> NDArray[np.float64]:
        """Return how much stranger each feature makes each row.

        A split is credited with how much it shortened the row's expected path.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to explain.

        Returns
        -------
        array of shape (n_rows, n_features)
            A row's values add up to `log2(anomaly_score / 0.5)`. A negative one makes the row
            more ordinary.
        """
        X = self._checked(X)
        return self.model_.explain(X, self._threads(X.shape[0]))

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to follow.

        Returns
        -------
        array of shape (n_rows, n_estimators)
            Node numbers, counted from each tree's root.
        """
        X = self._checked(X)
        return self.model_.apply(X, self._threads(X.shape[0]))

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, NDArray[np.int64]]:
        """Return the nodes that each row passes through.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_rows, n_features)
            The rows to follow.

        Returns
        -------
        indicator : CSR matrix of shape (n_rows, n_nodes)
            1 where the row passes the node.
        n_nodes_ptr : array of shape (n_estimators + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to `n_nodes_ptr[i + 1]`.
        """
        X = self._checked(X)
        indices, indptr = self.model_.paths(X, self._threads(X.shape[0]))
        ones, shape = np.ones(len(indices), np.intp), (X.shape[0], len(self.model_.feature))
        return sparse.csr_matrix((ones, indices, indptr), shape), self.model_.tree_start.copy()

    def to_sklearn(self) -> Any:
        """Return scikit-learn's estimator with these trees and this threshold.

        Returns
        -------
        sklearn.ensemble.IsolationForest
            It is fitted, and scores float32 data as this one does.

        Raises
        ------
        ValueError
            If the forest has oblique splits or verdicts, or if float32, to which scikit-learn
            rounds its input, cannot tell a column's cuts apart.
        """
        from isoforest.forest.conversion import to_sklearn

        return to_sklearn(self, self._fitted())

    def to_shap(self) -> dict[str, Any]:
        """Return the trees in the form that `shap.TreeExplainer` takes for a custom model.

        Returns
        -------
        dict
            Its output is `path_length`, as SHAP has it for scikit-learn's forest.

        Raises
        ------
        ValueError
            If the splits are oblique.
        """
        from isoforest.forest.conversion import to_shap

        return to_shap(self._fitted())

    def onnx_converter(self) -> Callable[..., None]:
        """Return the function with which skl2onnx converts this forest, as it does unasked."""
        from isoforest.model.export_onnx import convert_step

        return convert_step

    def onnx_shape_calculator(self) -> Callable[..., None]:
        """Return the function that gives skl2onnx the shapes of this forest's outputs."""
        from isoforest.model.export_onnx import shape_step

        return shape_step

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """Return a forest that scores and flags as one of scikit-learn's does.

        Parameters
        ----------
        fitted : sklearn.ensemble.IsolationForest
            A fitted forest. Its parameters, trees and threshold are copied.

        Returns
        -------
        IsolationForest
        """
        from isoforest.forest.conversion import from_sklearn

        forest, draws = from_sklearn(fitted)
        model = cls(**fitted.get_params())
        model.model_, model._draws, model.offset_ = forest, [draws], float(fitted.offset_)
        model.n_features_in_ = forest.n_features
        if hasattr(fitted, "feature_names_in_"):
            model.feature_names_in_ = fitted.feature_names_in_
        return model

    @property
    def max_samples_(self) -> int:
        """How many rows each tree was grown on."""
        return self._fitted().n_samples

    @property
    def n_node_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, how many of its rows reached each node. `apply` indexes into these."""
        forest = self._fitted()
        return np.split(forest.count, forest.tree_start[1:-1])

    @property
    def estimators_samples_(self) -> list[NDArray[np.int64]]:
        """For each tree, the rows it was grown on."""
        n_trees = len(self)
        samples = [rows for draws in self._draws for rows in draws.rows(draws.trees)]
        if len(samples) < n_trees:
            raise AttributeError("the scikit-learn forest that gave these trees had not kept rows")
        return samples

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

    @property
    def estimator_(self) -> Any:
        """The unfitted `ExtraTreeRegressor` whose parameters `estimators_` have."""
        from sklearn.tree import ExtraTreeRegressor

        return ExtraTreeRegressor(max_depth=self._height_limit(self.max_samples_), max_features=1)

    @property
    def estimators_(self) -> Sequence[Any]:
        """The trees as scikit-learn's, built on first use. Each takes its own features alone."""
        from isoforest.forest.conversion import sklearn_trees

        forest, n_built = self._fitted(), len(self._sklearn_trees)
        if forest.projections:
            raise AttributeError("scikit-learn's trees cannot hold oblique splits")
        if n_built < forest.n_trees:
            rest, features = forest.trees(n_built, forest.n_trees), self.estimators_features_
            more = sklearn_trees(rest, features[n_built:], self.estimator_)
            self._sklearn_trees = [*self._sklearn_trees, *more]
        return self._sklearn_trees

    def __len__(self) -> int:
        return self._fitted().n_trees

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]

    def __bool__(self) -> bool:
        return True  # also before it has a length

    def _fitted(self) -> Forest:
        check_is_fitted(self, "model_")
        return self.model_

    def _height_limit(self, n_samples: int) -> int | None:
        if isinstance(self.max_depth, str):
            return height_for(n_samples)
        return None if self.max_depth is None else int(self.max_depth)

    def _threads(self, n_rows: int) -> int | None:
        """Return `n_jobs`, or without one what an enclosing `joblib.parallel_config` asks for."""
        return effective_n_jobs(None) if self.n_jobs is None and n_rows > _FEW_ROWS else self.n_jobs

    def _progress(self, task: str) -> Progress | None:
        if not self.verbose:
            return None
        return lambda done, total: print(
            f"\r{task}: {done:,} of {total:,}", end="\n" * (done == total), file=sys.stderr
        )

    def _score(self, X: Any) -> NDArray[np.float64]:
        return self.model_.score(X, self._threads(X.shape[0]), self._progress("Scoring rows"))

    def _to_state(self) -> dict[str, Any]:
        learned = {} if self.model_.value is None else {"fitted_threshold": self._fitted_threshold}
        return {"draws": [draws.to_state() for draws in self._draws], **learned}

    def _restore(self, state: dict[str, Any]) -> None:
        self._draws = [Draws.from_state(draws, self.model_) for draws in state["draws"]]
        starts, stops = [d.first for d in self._draws], [d.stop for d in self._draws]
        if [*starts, self.model_.n_trees] != [0, *stops]:
            raise ValueError("the draws do not cover the trees")
        if self.model_.value is not None:
            self._fitted_threshold = before = state["fitted_threshold"]
            if type(before) is not float or not isfinite(before):
                raise ValueError("its threshold from before the verdicts is not a finite number")

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_sklearn_trees"}
