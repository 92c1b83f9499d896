"""LocalOutliers and DBSCANOutliers, against scikit-learn and brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler, scale

from isoforest import DBSCANOutliers, LocalOutliers


@pytest.mark.parametrize("n_features", [2, 30])
@pytest.mark.parametrize("copies", [0, 40])
def test_lof_equals_scikit_learn_on_training_rows_and_new_ones(n_features, copies, rng):
    X, new = rng.normal(size=(2, 200, n_features)) * rng.lognormal(0, 3, n_features)
    X = np.vstack([X, X[:copies]])
    scaler = StandardScaler().fit(X)
    theirs = LocalOutlierFactor(novelty=True).fit(scaler.transform(X))
    ours = LocalOutliers().fit(X)
    assert_allclose(ours.outlier_scores_, -theirs.negative_outlier_factor_, rtol=1e-6)
    assert_array_equal(ours.anomaly_score(X), ours.outlier_scores_)
    assert_allclose(ours.score_samples(new), theirs.score_samples(scaler.transform(new)), rtol=1e-6)


def test_lof_in_the_features_own_units(rng):
    X = rng.normal(size=(100, 2)) * [1, 50]
    expected = -LocalOutlierFactor(5).fit(X).negative_outlier_factor_
    assert_allclose(LocalOutliers(5, standardize=False).fit(X).outlier_scores_, expected)


@pytest.mark.parametrize("Detector", [LocalOutliers, DBSCANOutliers])
@pytest.mark.parametrize("place", [0, 10])
def test_a_stack_of_equal_rows_is_normal_and_so_are_the_rows_beside_it(Detector, place, rng):
    X = np.vstack([np.full((300, 2), place), rng.normal(size=(500, 2)), [[6, 6]]])
    flagged = Detector().fit_predict(X) == -1
    assert not flagged[:300].any()
    assert not flagged[np.linalg.norm(X, axis=1) < 1].any()
    assert flagged[-1]


@pytest.mark.parametrize("Detector", [LocalOutliers, DBSCANOutliers])
@pytest.mark.parametrize("n_rows", [300, 3000, 100_000])
def test_counts_full_of_duplicates(Detector, n_rows, rng):
    X = np.vstack([rng.poisson(3, (n_rows, 2)), [[25, 25]]])
    detector = Detector()
    assert np.mean(detector.fit_predict(X) == -1) < 0.05
    assert detector.outlier_scores_.argmax() == n_rows


@pytest.mark.parametrize(("n_usual", "n_odd"), [(88, 12), (82, 18), (40, 15), (500, 3)])
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_few_tied_rows_outrank_a_stack(n_usual, n_odd, jitter, rng):
    X = np.r_[np.zeros((n_usual, 2)), rng.normal(50, jitter, (n_odd, 2))]
    scores = LocalOutliers().fit(X).outlier_scores_
    assert scores[n_usual:].min() > scores[:n_usual].max()


@pytest.mark.parametrize("eps", [None, 0.001, 0.1, 0.3, 9])
@pytest.mark.parametrize("min_samples", [2, 5, 12])
def test_flags_are_dbscans_noise(eps, min_samples, rng):
    X = rng.normal(size=(300, 2)) * [1, 1000]
    X = np.vstack([X, X[:30]])
    ours = DBSCANOutliers(eps, min_samples)
    flagged = ours.fit_predict(X) == -1
    assert_array_equal(
        flagged, DBSCAN(ours.eps_, min_samples=min_samples).fit_predict(scale(X)) < 0
    )
    assert_array_equal(ours.anomaly_score(X), ours.outlier_scores_)


def test_dbscan_scores_the_distance_to_the_nearest_other_core_row(rng):
    X, new = rng.normal(size=(2, 200, 2))
    core = DBSCAN(0.3).fit(X).core_sample_indices_
    detector = DBSCANOutliers(0.3, standardize=False).fit(X)
    assert_allclose(detector.anomaly_score(new), cdist(new, X[core]).min(axis=1) / 0.3)
    between = cdist(X[core], X[core]) + np.diag(np.full(len(core), np.inf))
    assert_allclose(detector.anomaly_score(X[core]), np.minimum(between.min(axis=1) / 0.3, 1))


def test_eps_comes_from_the_k_distance_curve(rng):
    X = rng.normal(size=(200, 3))
    curve = np.sort(cdist(scale(X), scale(X)), axis=1)[:, 4]
    detector = DBSCANOutliers().fit(X)
    assert_allclose(detector.k_distances_, curve)
    assert_allclose(detector.eps_, 2 * np.quantile(curve, 0.9) - np.median(curve))
