"""Asking any library's fitted forest for its leaves."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest.proximity._inputs import as_leaves


def leaves_of(forest: Any, X: Any) -> NDArray[Any]:
    """Return the leaf in which each row lands in each tree of a fitted forest.

    Parameters
    ----------
    forest : fitted model
        Anything with `apply(X)`; scikit-learn's other tree ensembles; an XGBoost or LightGBM
        model; or a pipeline or parameter search that ends in one of those.
    X : array, sparse matrix or data frame
        Whatever the forest takes.

    Returns
    -------
    array of shape (n_rows, n_trees)
    """
    ids = np.asarray(_apply(forest, X))
    return as_leaves(ids[:, None] if ids.ndim == 1 else ids)


def innermost(model: Any) -> Any:
    """Return the forest that a pipeline ends in, or that a fitted search has chosen."""
    if hasattr(model, "steps"):
        return innermost(model[-1])
    return innermost(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def column_names(X: Any) -> list[str]:
    """Return the names of a data frame's columns, and none for anything else."""
    return [*map(str, getattr(X, "column_names" if is_from("pyarrow", X) else "columns", ()))]


def is_from(library: str, model: Any) -> bool:
    """Say whether a model's class is one of a library's, without importing that."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)


def _apply(forest: Any, X: Any) -> Any:
    if hasattr(forest, "best_estimator_"):
        return _apply(forest.best_estimator_, X)
    if hasattr(forest, "steps"):
        return _apply(forest[-1], forest[:-1].transform(X) if len(forest) > 1 else X)
    _check_columns(forest, X)
    if hasattr(forest, "apply"):
        return forest.apply(X)
    if is_from("lightgbm", forest):
        ids = forest.predict(X, pred_leaf=True)
        return ids.toarray() if hasattr(ids, "toarray") else ids
    if is_from("xgboost", forest):
        from xgboost import DMatrix

        rows = X if isinstance(X, DMatrix) else DMatrix(X, enable_categorical=True)
        return forest.predict(rows, pred_leaf=True)
    if hasattr(forest, "_predictors"):
        return _apply_histogram_booster(forest, X)
    trees = getattr(forest, "estimators_", [])
    if len(trees) and all(hasattr(tree, "tree_") for tree in trees):
        return _apply_trees(forest, X)
    raise ValueError(f"cannot find leaves in a {type(forest).__name__}: it is not a fitted forest")


def _check_columns(forest: Any, X: Any) -> None:
    """Refuse other columns than the fitted ones, which some libraries would take by position."""
    given = column_names(X)
    fitted = [*getattr(forest, "feature_names_in_", ())]
    if is_from("lightgbm", forest):
        fitted = getattr(forest, "booster_", forest).feature_name()
        if fitted == [f"Column_{j}" for j in range(len(fitted))]:  # it was given no names
            return
        given = [name.replace(" ", "_") for name in given]
    check_order(given, fitted)


def check_order(given: list[str], fitted: list[str]) -> None:
    """Raise ValueError at the first place where two lists of column names differ."""
    for position, (ours, theirs) in enumerate(zip(given, fitted, strict=False)):
        if ours != theirs:
            raise ValueError(
                f"column {position} is {ours!r}, but the forest was fitted with {theirs!r} there: "
                "give the same columns in the same order"
            )


def _apply_trees(forest: Any, X: Any) -> Any:
    """For scikit-learn's IsolationForest, bagging and AdaBoost, which have no `apply`."""
    from sklearn.utils.validation import validate_data

    X = validate_data(
        forest, X, reset=False, dtype=np.float32, accept_sparse="csr", ensure_all_finite=False
    )
    every = np.arange(X.shape[1])
    subsets = getattr(forest, "estimators_features_", [every] * len(forest.estimators_))
    # A tree sees its subset, unless that is every column and they were not drawn with replacement.
    redrawn = getattr(forest, "bootstrap_features", False)
    return np.column_stack(
        [
            tree.apply(X[:, subset] if redrawn or len(subset) < len(every) else X)
            for tree, subset in zip(forest.estimators_, subsets, strict=True)
        ]
    )


def _apply_histogram_booster(forest: Any, X: Any) -> Any:
    """scikit-learn gives no way to these leaves, so each tree is made to predict their numbers."""
    X = forest._preprocess_X(X, reset=False)
    categories = forest._bin_mapper.make_known_categories_bitsets()
    columns = []
    for tree in (copy.deepcopy(tree) for trees in forest._predictors for tree in trees):
        tree.nodes["value"] = np.arange(len(tree.nodes))
        columns.append(tree.predict(X, *categories, n_threads=1).astype(np.int32))
    return np.column_stack(columns)
