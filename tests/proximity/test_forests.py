import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import ensemble
from sklearn.datasets import load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from isoforest import ProximityOutliers, proximity

X, y = load_iris(return_X_y=True)
WRONG = np.where(np.arange(150) == 7, 2, y)


def check_leaves_fix(leaves, predictions):
    """Rows that share every leaf must have one prediction."""
    _, first, inverse = np.unique(leaves, axis=0, return_index=True, return_inverse=True)
    assert_allclose(predictions, predictions[first][inverse.ravel()])
    assert len(first) >= 3


@pytest.mark.parametrize(
    ("forest", "n_trees"),
    [
        (DecisionTreeClassifier(), 1),
        (ensemble.ExtraTreesClassifier(3, max_depth=2), 3),
        (ensemble.GradientBoostingClassifier(n_estimators=2), 6),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 6),
        (ensemble.AdaBoostClassifier(n_estimators=3), 3),
        (ensemble.BaggingClassifier(n_estimators=3, max_features=2), 3),
        (ensemble.BaggingClassifier(n_estimators=3, bootstrap_features=True), 3),
        (ensemble.IsolationForest(n_estimators=2, max_samples=8), 2),
        (ensemble.IsolationForest(n_estimators=2, max_samples=8, max_features=2), 2),
    ],
)
def test_scikit_learn_ensembles(forest, n_trees):
    forest.set_params(random_state=0).fit(X, y)
    leaves = proximity.leaves_of(forest, X)
    assert leaves.shape == (150, n_trees)
    predict = getattr(forest, "predict_proba", None) or forest.score_samples
    check_leaves_fix(leaves, predict(X))


def test_a_pipeline_transforms_first():
    forest = make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(3)).fit(X, y)
    assert_array_equal(proximity.leaves_of(forest, X), forest[1].apply(forest[0].transform(X)))


def test_a_search_over_a_pipeline_gives_its_best_forests_leaves_and_draws():
    steps = make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(9))
    search = GridSearchCV(steps, {"randomforestclassifier__max_depth": [2]}, cv=2)
    found = ProximityOutliers(search, oob=True, random_state=0).fit(X, y)
    scaler, best = found.forest_.best_estimator_
    direct = ProximityOutliers(best, prefit=True, oob=True).fit(scaler.transform(X), y)
    assert_array_equal(found.outlier_scores_, direct.outlier_scores_)


@pytest.mark.parametrize("names", [["a", "b", "c"], [1, 2, 3], [2.0, 1.0, 0.0]])
def test_the_forest_learns_the_labels_as_they_are(names):
    labels, weights = np.array(names)[y], dict(zip(names, [1, 9, 1], strict=True))
    forest = ensemble.RandomForestClassifier(3, class_weight=weights, random_state=0)
    found = ProximityOutliers(forest).fit(X, labels)
    assert_array_equal(found.leaves_, forest.fit(X, labels).apply(X))
    assert_array_equal(found.forest_.predict(X), forest.predict(X))


@pytest.mark.parametrize(("scale", "offset"), [(10, 1.7e9), (1e-9, 0), (1e200, 0)])
def test_the_default_forest_sees_columns_that_float32_cannot_hold(scale, offset):
    moved = X * scale + offset
    moved[:2, 0] = np.inf, np.nan
    found = ProximityOutliers(random_state=0).fit(moved, WRONG)
    assert (found.outlier_scores_.argmax(), found.closest_class_[7]) == (7, 0)
    assert_array_equal(
        found.closest_class((X[[9, 70]] - [0, 0, 0.3, 0.3]) * scale + offset), [0, 1]
    )


@pytest.mark.parametrize("layout", [np.asarray, csr_matrix])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_of_other_libraries(library, layout):
    module = pytest.importorskip(library)
    if library == "xgboost":
        forest = module.XGBClassifier(n_estimators=5, max_depth=2, n_jobs=1)
    else:
        forest = module.LGBMClassifier(n_estimators=5, num_leaves=3, n_jobs=1, verbose=-1)
    names = np.array(["setosa", "versicolor", "virginica"])
    found = ProximityOutliers(forest).fit(layout(X), names[WRONG])
    assert found.leaves_.shape == (150, 15)
    check_leaves_fix(found.leaves_, found.forest_.predict_proba(layout(X)))
    assert (found.outlier_scores_.argmax(), found.closest_class_[7]) == (7, "setosa")

    booster = found.forest_.get_booster() if library == "xgboost" else found.forest_.booster_
    again = ProximityOutliers(booster, prefit=True).fit(layout(X), WRONG)
    assert_array_equal(again.outlier_scores_, found.outlier_scores_)
    with pytest.raises(ValueError, match="prefit=True"):
        ProximityOutliers(booster).fit(X, y)


@pytest.mark.parametrize("model", [Ridge().fit(X, y), ensemble.IsolationForest()])
def test_other_models_are_refused(model):
    with pytest.raises(ValueError, match="not a fitted forest"):
        proximity.leaves_of(model, X)


@pytest.mark.parametrize(
    "name",
    [
        "sklearn.ensemble.GradientBoostingClassifier",
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.ensemble.AdaBoostClassifier",
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.IsolationForest",
        "isoforest.IsolationForest",
        "lightgbm.LGBMClassifier",
        "xgboost.XGBClassifier",
    ],
)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_in_another_order_are_refused(name, library):
    module, _, kind = name.rpartition(".")
    forest = getattr(pytest.importorskip(module), kind)()
    size = "max_iter" if "Hist" in kind else "n_estimators"
    columns = dict(zip(["sepal length", "b", "c", "d"], X.T, strict=True))
    frame = pytest.importorskip(library).DataFrame(columns)
    found = ProximityOutliers(forest.set_params(**{size: 2})).fit(frame, y)
    assert_array_equal(found.anomaly_score(frame, y), found.outlier_scores_)
    swapped = frame[["sepal length", "c", "b", "d"]]
    with pytest.raises(ValueError, match="same order"):
        found.closest_class(swapped)
    if module != "lightgbm" and not hasattr(found.forest_, "feature_names_in_"):
        pytest.skip("this scikit-learn does not keep the names of this frame")
    for model in found.forest_, getattr(found.forest_, "booster_", found.forest_):
        with pytest.raises(ValueError, match="column 1 is 'c'"):
            proximity.leaves_of(model, swapped)


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_the_order_is_kept_for_a_forest_that_was_fitted_without_names():
    frame = pd.DataFrame(X, columns=list("abcd"))
    found = ProximityOutliers(ensemble.RandomForestClassifier(2).fit(X, y), prefit=True)
    with pytest.raises(ValueError, match="same order"):
        found.fit(frame, y).closest_class(frame[list("dcba")])
