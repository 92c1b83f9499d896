"""Models cross to and from scikit-learn with their scores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.exceptions import NotFittedError

from isoforest import IsolationForest, load

SETTINGS = [
    {},
    {"max_features": 0.5, "contamination": 0.1},
    {"bootstrap": True, "max_samples": 700},
    {"max_samples": 1},
    {"max_samples": 3},
]


@pytest.fixture
def X(rng):
    X = rng.normal(size=(1000, 6)) * [1, 1e-6, 1e9, 1, 1, 0]
    X[:, 3] = X[:, 3].round()
    X[:, 4:][rng.random((1000, 2)) < 0.2] = np.nan
    return X


def assert_same_scores(a, b, X):
    assert_allclose(a.score_samples(X), b.score_samples(X), rtol=0, atol=1e-12)
    assert_allclose(a.decision_function(X), b.decision_function(X), rtol=0, atol=1e-12)


def around_each_cut(fitted, X, rng):
    """Rows whose values lie at and beside the points where float32 rounding crosses a cut."""
    cuts = np.concatenate([tree.tree_.threshold for tree in fitted.estimators_])
    near = cuts[np.isfinite(cuts)].astype(np.float32)
    values = [near]
    for way in (-np.inf, np.inf):
        halfway = (near.astype(float) + np.nextafter(near, np.float32(way))) / 2
        values += [halfway, np.nextafter(halfway, way), np.nextafter(halfway, -way)]
    return rng.choice(np.concatenate(values), (20_000, X.shape[1]))


@pytest.mark.parametrize("params", SETTINGS, ids=str)
def test_from_sklearn(X, rng, params):
    theirs = ensemble.IsolationForest(n_estimators=12, random_state=0, **params).fit(X)
    ours = IsolationForest.from_sklearn(theirs)
    holes = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    for rows in (X, X.astype(np.float32), holes, around_each_cut(theirs, X, rng)):
        assert_same_scores(ours, theirs, rows)
    assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert_same_scores(ours.to_sklearn(), theirs, holes.astype(np.float32))


def test_from_sklearn_on_sparse_data_and_then_more_trees(rng):
    X = sparse.csr_array(rng.random((500, 30)) * (rng.random((500, 30)) < 0.1))
    theirs = ensemble.IsolationForest(n_estimators=10, random_state=0).fit(X)
    ours = IsolationForest.from_sklearn(theirs)
    assert_same_scores(ours, theirs, X)
    leaves = ours.apply(X)
    assert_array_equal(
        ours.set_params(warm_start=True, n_estimators=15).fit(X).apply(X)[:, :10], leaves
    )


@pytest.mark.parametrize("params", [*SETTINGS, {"split": "gap", "max_depth": None}], ids=str)
def test_to_sklearn(X, params):
    X = X.astype(np.float32)
    ours = IsolationForest(n_estimators=12, random_state=0, **params).fit(X)
    theirs = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(theirs) is ensemble.IsolationForest
    assert_same_scores(ours, theirs, X)
    assert_same_scores(ours, IsolationForest.from_sklearn(theirs), X)


def test_estimators_give_our_leaves_and_path_lengths(X):
    X = X.astype(np.float32)
    model = IsolationForest(n_estimators=5, max_features=3, random_state=0).fit(X)
    pairs = list(zip(model.estimators_, model.estimators_features_, strict=True))
    assert_array_equal(np.transpose([tree.apply(X[:, f]) for tree, f in pairs]), model.apply(X))
    assert_allclose(np.mean([tree.predict(X[:, f]) for tree, f in pairs], 0), model.path_length(X))


def test_a_forest_warm_started_by_scikit_learn_saves_and_claims_no_rows(X, tmp_path):
    theirs = ensemble.IsolationForest(n_estimators=3, warm_start=True, random_state=0).fit(X)
    theirs.set_params(n_estimators=5).fit(X)
    IsolationForest.from_sklearn(theirs).save(tmp_path / "model")
    ours = load(tmp_path / "model")
    assert_same_scores(ours, theirs, X)
    assert not hasattr(ours, "estimators_samples_")


def test_the_forest_is_a_sequence_of_trees_as_scikit_learns_is(X):
    ours = IsolationForest(n_estimators=3, warm_start=True, random_state=0)
    assert ours
    first = ours.fit(X)[0]
    assert first.max_depth == ours.estimator_.max_depth == 8
    ours.set_params(n_estimators=5).fit(X)
    assert len(ours) == 5
    assert ours[0] is first
    leaves = [tree.apply(X.astype(np.float32)) for tree in ours]
    assert_array_equal(np.transpose(leaves), ours.apply(X.astype(np.float32)))
    assert ours.set_params(warm_start=False).fit(X)[0] is not first


def test_a_trees_importances_are_its_shares_of_the_splits(X):
    (tree,) = IsolationForest(n_estimators=1, random_state=0).fit(X)
    splits = np.bincount(tree.tree_.feature[tree.tree_.feature >= 0], minlength=6)
    assert_allclose(tree.feature_importances_, splits / splits.sum())


def test_feature_names_cross_both_ways(X):
    ours = IsolationForest(n_estimators=2).fit(pd.DataFrame(X, columns=list("abcdef")))
    assert list(IsolationForest.from_sklearn(ours.to_sklearn()).feature_names_in_) == list("abcdef")


@pytest.mark.parametrize("column", [1.7e9 + np.arange(300) % 50, 1e200 * np.arange(300)])
def test_to_sklearn_refuses_cuts_that_float32_would_merge(rng, column):
    with pytest.raises(ValueError, match=r"float32.*column 1"):
        IsolationForest().fit(np.c_[rng.normal(size=300), column]).to_sklearn()


def test_what_cannot_be_converted_is_refused(X):
    with pytest.raises(ValueError, match="oblique"):
        IsolationForest(split="oblique").fit(X).to_sklearn()
    with pytest.raises(NotFittedError):
        IsolationForest.from_sklearn(ensemble.IsolationForest())
    with pytest.raises(TypeError, match="RandomForestClassifier"):
        IsolationForest.from_sklearn(ensemble.RandomForestClassifier())


def test_shap_values_add_up_to_our_path_length(rng):
    shap = pytest.importorskip("shap")
    X = rng.normal(size=(300, 5)).astype(np.float32)
    model = IsolationForest(n_estimators=10, max_features=0.8, random_state=0).fit(X)
    explainer = shap.TreeExplainer(model.to_sklearn())
    total = explainer.shap_values(X[:20]).sum(axis=1) + explainer.expected_value
    assert_allclose(total, model.path_length(X[:20]), rtol=1e-6)
