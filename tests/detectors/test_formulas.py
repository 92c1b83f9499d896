"""The detectors built on means and covariances, each against its formula."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.metrics import f1_score

from isoforest import (
    ChiSquare,
    IndependentGaussian,
    Mahalanobis,
    MultivariateGaussian,
    PCAOutliers,
    ThreeSigma,
)


@pytest.fixture
def tables(rng):
    """Training rows and new ones, with four correlated columns."""
    return 50 + rng.normal(size=(2, 300, 4)) @ rng.normal(size=(4, 4))


def tail(scores):
    return 2 * np.quantile(scores, 0.9) - np.median(scores)


def test_three_sigma(tables):
    X, new = tables
    z = np.abs(new - X.mean(axis=0)) / X.std(axis=0)
    detector = ThreeSigma(k=2).fit(X)
    assert_allclose(detector.explain(new), z)
    assert_allclose(detector.anomaly_score(new), z.max(axis=1))
    assert_array_equal(detector.predict(new) == -1, (z > 2).any(axis=1))
    assert_allclose([detector.mean_, detector.std_], [X.mean(axis=0), X.std(axis=0)])


def test_three_sigma_says_which_features(rng):
    X, new = rng.normal(size=(100, 3)), np.array([[0, 0, 0], [9, 0, -9]])
    assert ThreeSigma().fit(X).outlying_features(new) == [[], [0, 2]]
    X, new = (pd.DataFrame(rows, columns=["a", "b", "c"]) for rows in (X, new))
    assert ThreeSigma().fit(X).outlying_features(new) == [[], ["a", "c"]]


@pytest.mark.parametrize("Gaussian", [IndependentGaussian, MultivariateGaussian])
def test_gaussians(Gaussian, tables):
    X, new = tables
    full = np.cov(X.T, bias=True)
    normal = stats.multivariate_normal(
        X.mean(axis=0), full if Gaussian is MultivariateGaussian else np.diag(full)
    )
    detector = Gaussian().fit(X)
    assert_allclose(detector.anomaly_score(new), -normal.logpdf(new))
    assert_allclose(detector.threshold_, stats.chi2.ppf(0.999, 4) / 2 - normal.logpdf(normal.mean))


@pytest.mark.parametrize("Gaussian", [IndependentGaussian, MultivariateGaussian])
@pytest.mark.parametrize(("anomaly", "normal"), [(1, 0), (True, False), (-1, 1)])
def test_labelled_rows_choose_the_best_f1(Gaussian, anomaly, normal, rng):
    X, validation = rng.normal(size=(2, 60, 2))
    truth = np.arange(60) < 15
    validation[truth] += 1.5
    detector = Gaussian().fit(X).select_threshold(validation, np.where(truth, anomaly, normal))
    scores = detector.anomaly_score(validation)
    best = max(2 * truth[scores >= cut].sum() / (15 + np.sum(scores >= cut)) for cut in scores)
    assert f1_score(truth, detector.predict(validation) == -1) == pytest.approx(best)
    assert detector.f1_ == pytest.approx(best)


@pytest.mark.parametrize("labels", [[0, 0, 0], [1, 1, 1], [0, 1, 2], ["a", "b", "a"]])
def test_unclear_labels_are_refused(labels, rng):
    X = rng.normal(size=(3, 1))
    with pytest.raises(ValueError, match="both anomalies and normal rows"):
        IndependentGaussian().fit(X).select_threshold(X, labels)


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [0, 1, 2, 3, 0, 1]])
def test_mahalanobis(columns, tables):
    X, new = tables
    away = new - X.mean(axis=0)
    squares = np.sum(away @ np.linalg.inv(np.cov(X.T, bias=True)) * away, axis=1)
    detector = Mahalanobis().fit(X[:, columns])
    assert_allclose(detector.anomaly_score(new[:, columns]) ** 2, squares)
    assert detector.rank_ == 4
    assert_allclose(detector.threshold_**2, stats.chi2.ppf(0.999, 4))


def test_robust_mahalanobis_sees_a_group_that_masks_itself(rng):
    X = np.column_stack([rng.normal(size=(400, 3)), rng.random(400) < 0.3])
    X[:100, :3] += 6
    assert np.mean(Mahalanobis().fit_predict(X)[:100] == -1) < 0.05
    flagged = Mahalanobis(robust=True).fit_predict(X) == -1
    assert flagged[:100].all()
    assert flagged[100:].mean() < 0.01  # nor is the yes/no column's minority flagged


def test_chi_square(rng):
    X, new = rng.poisson([3, 20, 100], (2, 200, 3))
    expected = X.mean(axis=0)
    detector = ChiSquare().fit(X)
    assert_allclose(detector.anomaly_score(new), ((new - expected) ** 2 / expected).sum(axis=1))
    assert_allclose(detector.threshold_, tail(detector.anomaly_score(X)))
    assert np.isfinite(detector.anomaly_score([[1e300, 0, 0]])).all()


def test_chi_square_names_the_features_that_it_refuses():
    with pytest.raises(ValueError, match=r"not positive in features \['c'\]"):
        ChiSquare().fit(pd.DataFrame({"a": [-1, 2], "b": [0, 0], "c": [1, -2]}))


@pytest.mark.parametrize(("n_rows", "kept"), [(300, 1), (300, 2), (300, 4), (4, 1)])
def test_pca(n_rows, kept, tables):
    X, new = tables[0, :n_rows], tables[1]
    values, vectors = np.linalg.eigh(np.corrcoef(X.T))
    values, vectors = values[::-1], vectors[:, ::-1]
    squares = ((new - X.mean(axis=0)) / X.std(axis=0) @ vectors) ** 2
    error = squares[:, kept:].sum(axis=1)
    expected = (squares[:, :kept] / values[:kept]).sum(axis=1)
    if kept < 4:
        expected += error / values[kept:].mean()
    detector = PCAOutliers(kept).fit(X)
    assert_allclose(detector.anomaly_score(new), expected)
    assert_allclose(detector.reconstruction_error(new), error, atol=1e-12)
    assert_allclose(detector.explained_variance_, values[:kept])


@pytest.mark.parametrize("share", [0.3, 0.9, 0.999])
def test_pca_keeps_the_fewest_components_that_explain_a_share(share, tables):
    X = tables[0]
    detector = PCAOutliers(share).fit(X)
    explained = detector.explained_variance_ / 4
    assert explained[:-1].sum() < share <= explained.sum()
    assert_allclose(detector.threshold_, tail(detector.anomaly_score(X)))


@pytest.mark.parametrize("n_columns", [1, 2, 5, 30, 100])
def test_ten_rows_to_a_column_keep_the_chi_square_cut(n_columns, rng):
    detector = Mahalanobis().fit(rng.normal(size=(10 * n_columns, n_columns)))
    assert_allclose(detector.threshold_**2, stats.chi2.ppf(0.999, n_columns))
