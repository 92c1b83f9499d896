import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from isoforest import IsolationForest, ProximityOutliers, proximity
from tests.proximity import reference

X, y = load_wine(return_X_y=True)
NAMES = np.array(["barolo", "grignolino", "barbera"])[y]


def small(**options):
    return ProximityOutliers(RandomForestClassifier(15, max_depth=4), random_state=0, **options)


@parametrize_with_checks([ProximityOutliers(IsolationForest(n_estimators=20), random_state=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("oob", [False, True])
def test_scores_follow_the_definition(oob):
    found = small(oob=oob).fit(X, NAMES)
    drawn = np.array([np.isin(range(len(X)), rows) for rows in found.forest_.estimators_samples_])
    shares = reference.proximities(found.forest_.apply(X), inbag=drawn.T if oob else None)
    expected = reference.standardized(reference.raw_scores(shares, y, y), y)
    assert_allclose(found.outlier_scores_, expected, atol=1e-9)
    assert_array_equal(found.labels_, NAMES)


def test_flipped_digits_rank_on_top_and_get_their_class_back(rng):
    digits, truth = load_digits(return_X_y=True)
    flipped = rng.choice(len(truth), 54, replace=False)
    labels = truth.copy()
    labels[flipped] = (labels[flipped] + rng.integers(1, 10, 54)) % 10
    found = ProximityOutliers(random_state=0)
    flags = found.fit_predict(digits, labels)
    assert np.isin(np.argsort(-found.outlier_scores_)[:54], flipped).sum() >= 35
    assert (flags[flipped] == -1).sum() >= 40 > (flags == -1).sum() / 2
    assert (found.closest_class_[flipped] == truth[flipped]).sum() >= 50


def test_tight_clean_classes_raise_few_flags():
    flags = ProximityOutliers(random_state=0).fit_predict(*make_blobs(2000, random_state=1))
    assert (flags == -1).mean() < 0.05


def test_contamination_flags_its_share():
    assert (small(contamination=0.1).fit_predict(X, y) == -1).sum() == 18


def test_new_rows():
    found = pickle.loads(pickle.dumps(small().fit(X, NAMES)))
    assert_array_equal(found.anomaly_score(X, NAMES), found.outlier_scores_)
    assert_array_equal(found.anomaly_score(X[3:4], NAMES[3:4]), found.outlier_scores_[3:4])
    new = X[[0, 0]] * 1.01
    assert found.closest_class(new).tolist() == ["barolo", "barolo"]
    right, wrong = found.anomaly_score(new, ["barolo", "barbera"])
    assert found.anomaly_score(new)[0] == right < found.threshold_
    assert found.outlier_scores_[y == 2].max() < wrong < np.inf
    with pytest.raises(ValueError, match=r"no training row had.*merlot"):
        found.anomaly_score(new, ["barolo", "merlot"])


def test_missing_labels_are_a_class_for_new_rows_too():
    labels = np.where(y == 2, np.nan, y)
    found = small().fit(X, labels)
    assert_array_equal(found.anomaly_score(X[-2:], [None, None]), found.outlier_scores_[-2:])


@pytest.mark.parametrize("layout", [csr_array, pd.DataFrame])
def test_sparse_matrices_and_frames(layout):
    expected = small().fit(X, y).outlier_scores_
    assert_array_equal(small().fit(layout(X), pd.Series(y)).anomaly_score(layout(X), y), expected)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("labels", [None, ["same"] * 400])
def test_without_classes_an_isolation_forest_finds_the_far_row(rng, labels, layout):
    rows = rng.standard_normal((400, 3))
    rows[9] = 8
    found = ProximityOutliers(random_state=0)
    flags = found.fit_predict(layout(rows), labels)
    assert (found.outlier_scores_.argmax(), flags[9]) == (9, -1)
    assert (flags == -1).mean() < 0.05


def test_a_regressors_rows_are_one_class():
    found = ProximityOutliers(RandomForestRegressor(5, max_depth=3)).fit(X[:, 1:], X[:, 0])
    assert_array_equal(found.outlier_scores_, proximity.outlier_scores(found.leaves_))


def test_a_prefit_forest_is_used_as_it_is():
    forest = RandomForestClassifier(5).fit(X[::2], y[::2])
    leaves = forest.apply(X)
    assert_array_equal(ProximityOutliers(forest, prefit=True).fit(X, y).leaves_, leaves)
    with pytest.raises(ValueError, match="not fitted on these 178 rows"):
        ProximityOutliers(forest, prefit=True, oob=True).fit(X, y)


def test_mistakes_name_their_cause():
    with pytest.raises(ValueError, match="a measurement or an id"):
        ProximityOutliers().fit(X, np.arange(len(X)))
    with pytest.raises(ValueError, match="needs y"):
        small().fit(X)
    with pytest.raises(ValueError, match="needs a fitted forest"):
        ProximityOutliers(prefit=True).fit(X, y)
    with pytest.raises(ValueError, match="bootstrap=True"):
        ProximityOutliers(RandomForestClassifier(2, bootstrap=False), oob=True).fit(X, y)
    for nothing in np.empty((0, 3)), pd.DataFrame({"a": []}), []:
        with pytest.raises(ValueError, match="at least one row"):
            ProximityOutliers().fit(nothing, [])


def test_many_classes_take_no_more_memory_and_wrong_labels_are_still_found(rng):
    truth = np.arange(1500) % 100
    rows = rng.normal(0, 5, (100, 4))[truth] + rng.normal(0, 0.3, (1500, 4))
    labels = np.r_[truth[:20] + 30, truth[20:]]
    found = ProximityOutliers(random_state=0).fit(rows, labels)
    assert all(tree.tree_.value[0].size <= 32 for tree in found.forest_)
    assert np.sum(np.argsort(-found.outlier_scores_)[:20] < 20) >= 16
    assert np.sum(found.closest_class_[:20] == truth[:20]) >= 19


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_tiny_class_is_strange_if_scattered_and_not_if_it_keeps_together(size, rng):
    rows = np.r_[rng.normal(size=(200, 3)), rng.normal(6, 1, (200, 3)), rng.normal(-9, 0.1, (3, 3))]
    labels = np.repeat(["a", "b", "rare"], [200, 200, 3])
    slips = [0, 200, 1, 201, 2][:size]
    labels[slips] = "slip"
    found = ProximityOutliers(random_state=0)
    flags = found.fit_predict(rows, labels)
    assert set(np.argsort(-found.outlier_scores_)[: size + 2]) >= set(slips)
    assert size > 2 or (flags[slips] == -1).all()
    assert (flags[-3:] == 1).all()
    assert_array_equal(found.anomaly_score(rows, labels), found.outlier_scores_)
