"""Forests to and from scikit-learn's, and to SHAP's."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.tree import ExtraTreeRegressor

# scikit-learn has no public way to build a tree from its nodes.
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree
from sklearn.utils.validation import check_is_fitted

from isoforest.model.forest import Forest
from isoforest.model.growth import Draws

# The share of a feature's cuts that must stay apart in float32. A few meet by chance.
_DISTINCT_SHARE = 0.9


def sklearn_trees(
    forest: Forest, features: Sequence[NDArray[np.int32]], template: ExtraTreeRegressor
) -> list[Any]:
    """Return the trees as fitted copies of `template` that predict the path length.

    Tree i reads the columns `features[i]`, which are ascending. Nodes keep their numbers.
    """
    is_leaf = forest.feature < 0
    nodes = np.zeros(len(is_leaf), NODE_DTYPE)
    nodes["left_child"] = np.where(is_leaf, TREE_LEAF, forest.left)
    nodes["right_child"] = np.where(is_leaf, TREE_LEAF, forest.left + 1)
    # scikit-learn sends a tie left.
    nodes["threshold"] = np.where(is_leaf, TREE_UNDEFINED, np.nextafter(forest.cut, -np.inf))
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = forest.count
    nodes["missing_go_to_left"] = 1 - forest.nan_right
    # scikit-learn's trees fit noise, so each split gains alike on average. Here each gains 1, and
    # `feature_importances_` is a feature's share of the splits.
    nodes["impurity"] = 1 - 1 / np.maximum(forest.count, 1)
    lengths = _path_lengths(forest)

    trees = []
    for i, columns in enumerate(features):
        own = slice(*forest.tree_start[i : i + 2])
        local = np.searchsorted(columns, forest.feature[own])
        nodes["feature"][own] = np.where(is_leaf[own], TREE_UNDEFINED, local)
        tree = copy(template)
        tree.n_features_in_, tree.n_outputs_, tree.max_features_ = len(columns), 1, 1
        tree.tree_ = Tree(len(columns), np.ones(1, np.intp), 1)
        tree.tree_.__setstate__(
            {
                "max_depth": forest.nodes.heights[i],
                "node_count": own.stop - own.start,
                "nodes": nodes[own],
                "values": lengths[own].reshape(-1, 1, 1),
            }
        )
        trees.append(tree)
    return trees


def _path_lengths(forest: Forest) -> NDArray[np.floating]:
    return forest.nodes.values[:-1] * (forest.n_trees / forest.nodes.unit)


def to_sklearn(model: Any, forest: Forest) -> ensemble.IsolationForest:
    """Return scikit-learn's estimator with the trees and threshold of our fitted `model`."""
    if forest.projections:
        raise ValueError("scikit-learn's trees cannot hold oblique splits")
    if forest.value is not None:
        raise ValueError("scikit-learn's forest cannot hold verdicts")
    _check_float32_suffices(forest)
    theirs = ensemble.IsolationForest()
    theirs.set_params(**{name: getattr(model, name) for name in theirs.get_params()})
    features = model.estimators_features_
    if len({len(columns) for columns in features}) > 1:
        raise ValueError("scikit-learn needs the same max_features for every tree")
    theirs.estimator_ = model.estimator_
    theirs.estimators_ = sklearn_trees(forest, features, theirs.estimator_)
    theirs.estimators_features_ = [columns.astype(np.intp) for columns in features]
    theirs.n_features_in_, theirs._max_features = forest.n_features, len(features[0])
    theirs.max_samples_ = theirs._max_samples = forest.n_samples
    theirs.offset_ = model.offset_
    trees = [estimator.tree_ for estimator in theirs.estimators_]
    rests = _path_lengths(forest) - forest.nodes.depths
    theirs._average_path_length_per_tree = np.split(rests, forest.tree_start[1:-1])
    theirs._decision_path_lengths = [tree.compute_node_depths() for tree in trees]
    if hasattr(model, "feature_names_in_"):
        theirs.feature_names_in_ = model.feature_names_in_
    return theirs


def to_shap(forest: Forest) -> dict[str, Any]:
    """Return the trees as a custom model for SHAP, which sends a tie left."""
    if forest.projections:
        raise ValueError("SHAP's trees cannot hold oblique splits: use explain")
    left = np.where(forest.feature < 0, -1, forest.left)
    is_split = left > 0
    arrays = {
        "children_left": left,
        "children_right": left + is_split,
        "children_default": left + (is_split & forest.nan_right),
        "features": forest.feature.copy(),
        "thresholds": np.nextafter(forest.cut, -np.inf),
        "values": _path_lengths(forest)[:, None] / forest.n_trees,
        "node_sample_weight": forest.count.astype(np.float64),
    }
    spans = map(slice, forest.tree_start, forest.tree_start[1:])
    trees = [{name: array[own] for name, array in arrays.items()} for own in spans]
    return {"trees": trees, "tree_output": "raw_value", "input_dtype": np.float64}


def _check_float32_suffices(forest: Forest) -> None:
    splits = (forest.feature >= 0) & np.isfinite(forest.cut)
    exact = np.unique(np.c_[forest.feature[splits], forest.cut[splits]], axis=0)
    with np.errstate(over="ignore"):
        rounded = np.unique(np.c_[exact[:, 0], _float32_floor(exact[:, 1])], axis=0)
    columns, n_exact = np.unique(exact[:, 0], return_counts=True)
    n_rounded = np.unique(rounded[:, 0], return_counts=True)[1]
    too_large = exact[np.abs(exact[:, 1]) > np.finfo(np.float32).max, 0]
    lost = np.union1d(columns[n_rounded < _DISTINCT_SHARE * n_exact], too_large)
    if len(lost):
        raise ValueError(
            f"scikit-learn rounds to float32, which cannot tell apart the cuts in column "
            f"{lost[0]:.0f}: centre or scale that column and fit again"
        )


def from_sklearn(fitted: Any) -> tuple[Forest, Draws]:
    """Return the trees of scikit-learn's fitted estimator, and what each was grown on."""
    if not isinstance(fitted, ensemble.IsolationForest):
        raise TypeError(f"expected scikit-learn's IsolationForest, not {type(fitted).__name__}")
    check_is_fitted(fitted)
    n_columns, n_samples = int(fitted.n_features_in_), int(fitted.max_samples_)
    features = np.array(fitted.estimators_features_, np.int32)
    if features.shape[1] == n_columns:  # then scikit-learn ignores their order
        features[:] = np.arange(n_columns)
    trees = [_tree_arrays(e.tree_, f) for e, f in zip(fitted.estimators_, features, strict=True)]
    tree_start = np.cumsum([0, *(len(tree["cut"]) for tree in trees)], dtype=np.int64)
    nodes: dict[str, Any] = {name: np.concatenate([t[name] for t in trees]) for name in trees[0]}
    # A forest from `to_sklearn` knows no rows, and a warm-started one only its latest trees'.
    samples = getattr(fitted, "estimators_samples_", [])
    rows = np.array(samples if len(samples) == len(trees) else [], np.int64).reshape(-1, n_samples)
    draws = Draws(
        seed=0,
        first=0,
        stop=len(trees),
        n_rows=0,
        n_samples=n_samples,
        bootstrap=bool(fitted.bootstrap),
        pool=range(n_columns),
        n_features=features.shape[1],
        fixed_rows=rows,
        fixed_features=np.sort(features),
    )
    return Forest(n_columns, n_samples, tree_start, **nodes), draws


def _tree_arrays(tree: Tree, columns: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
    """Renumber a tree so that siblings are neighbours, and move its cuts to our convention."""
    parents = np.flatnonzero(tree.children_left != TREE_LEAF)
    children = np.c_[tree.children_left[parents], tree.children_right[parents]]
    # scikit-learn splits off NaN by sending all numbers left, and we by sending them right.
    flipped = tree.threshold[parents] == np.inf
    children[flipped] = children[flipped, ::-1]
    order = np.r_[0, children.ravel()]
    at = np.argsort(order)[parents]

    feature, left = np.full(len(order), -1, np.int32), np.zeros(len(order), np.int32)
    cut, nan_right = np.zeros(len(order)), np.zeros(len(order), np.uint8)
    feature[at] = columns[tree.feature[parents]]
    left[at] = 1 + 2 * np.arange(len(parents))
    cut[at] = np.where(flipped, -np.inf, _first_rounding_above(tree.threshold[parents]))
    nan_right[at] = tree.missing_go_to_left[parents].astype(bool) == flipped
    count = tree.n_node_samples[order].astype(np.int32)
    return {"feature": feature, "cut": cut, "left": left, "nan_right": nan_right, "count": count}


def _float32_floor(values: NDArray[np.float64]) -> NDArray[np.float32]:
    nearest = values.astype(np.float32)
    return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _first_rounding_above(threshold: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the least float64 that is above `threshold` once it is rounded to float32."""
    under = _float32_floor(threshold)
    over = np.nextafter(under, np.float32(np.inf))
    halfway = (under.astype(np.float64) + over) / 2
    first = np.where(halfway.astype(np.float32) == over, halfway, np.nextafter(halfway, np.inf))
    return np.where(np.isfinite(threshold), first, threshold)
