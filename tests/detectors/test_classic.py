"""What all the classic detectors promise: the scikit-learn interface, and sense on awkward data."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from isoforest import (
    ChiSquare,
    DBSCANOutliers,
    IndependentGaussian,
    LocalOutliers,
    Mahalanobis,
    MissingImportant,
    MultivariateGaussian,
    PCAOutliers,
    ThreeSigma,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COVARIANCE = [MultivariateGaussian(), Mahalanobis(), Mahalanobis(robust=True), PCAOutliers()]
NEIGHBORS = [LocalOutliers(), DBSCANOutliers()]
SCALE_FREE = [ThreeSigma(), IndependentGaussian(), *COVARIANCE, *NEIGHBORS]
NUMERIC = [*SCALE_FREE, ChiSquare()]


def each(detectors):
    return pytest.mark.parametrize("detector", detectors, ids=repr)


@each(NUMERIC)
def test_estimator_checks(detector):
    # The checks want outliers found in clean blobs, where a default cut rightly finds none.
    detector = clone(detector).set_params(contamination=0.1)
    check_estimator(detector, on_skip=None)


def test_estimator_checks_of_missing_important():
    reason = "it wants outliers in data that has no missing value, and gives no target"
    exempt = dict.fromkeys(["check_outliers_train", "check_outliers_fit_predict"], reason)
    check_estimator(MissingImportant(), expected_failed_checks=exempt, on_skip=None)


@each(NUMERIC)
def test_a_far_row_comes_first_and_few_others_are_flagged(detector, rng):
    X = rng.normal(10, 1, (500, 3))
    X[7] = 18
    flags = detector.fit_predict(X)
    assert detector.top(X, 1) == [7]
    assert flags[7] == -1
    assert_array_equal(flags, detector.predict(X))
    assert np.mean(flags == -1) < 0.08
    assert np.mean(detector.predict(rng.normal(10, 1, (500, 3))) == -1) < 0.08


@each(NUMERIC)
def test_contamination_holds_for_training_rows_and_new_ones(detector, rng):
    X, new = rng.normal(10, 1, (2, 1000, 3))
    detector = clone(detector).set_params(contamination=0.2)
    assert np.sum(detector.fit_predict(X) == -1) == 200
    assert np.mean(detector.predict(new) == -1) == pytest.approx(0.2, abs=0.05)


@each(SCALE_FREE)
@pytest.mark.parametrize(
    ("scale", "offset"), [([1e-300, 1, 1e300], 0), (1e307, 0), (1, [1e12, -1e9, 0])]
)
def test_units_do_not_matter(detector, scale, offset, rng):
    X = rng.normal(size=(200, 3))
    expected = detector.fit(X).decision_function(X)
    moved = X * scale + offset
    assert_allclose(detector.fit(moved).decision_function(moved), expected, atol=0.01)


@each(SCALE_FREE)
@pytest.mark.parametrize("value", [0.0, 0.1, 1.7e9])
def test_a_constant_column_changes_nothing_until_it_changes(detector, value, rng):
    X = rng.normal(size=(200, 2))
    expected = detector.fit(X).anomaly_score(X)
    X = np.column_stack([X, np.full(200, value)])
    assert_allclose(detector.fit(X).anomaly_score(X), expected, atol=1e-9)
    assert_array_equal(detector.predict([[0, 0, value], [0, 0, value + 0.01]]), [1, -1])


@each(SCALE_FREE)
def test_rounding_error_in_a_constant_column_is_not_strange(detector, rng):
    X = np.column_stack([rng.normal(size=200), np.full(200, 0.3)])
    X[0] = 0, 0.1 + 0.2
    assert detector.fit_predict(X)[0] == 1


@each(COVARIANCE)
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 0), ("f8", 1e10), ("f4", 0), ("f4", 100)])
def test_only_a_break_of_an_exact_collinearity_is_strange(detector, dtype, offset, rng):
    parts = (rng.normal(size=(600, 2)) + offset).astype(dtype)
    X, new = np.split(np.column_stack([parts, parts.sum(axis=1)]), 2)
    assert np.mean(detector.fit(X).predict(new) == -1) < 0.08
    new[:, 2] += 0.01
    assert (detector.predict(new) == -1).all()


@each(NUMERIC)
@pytest.mark.parametrize("shape", [(30, 200), (50, 49), (60, 50)])
@pytest.mark.parametrize("shared_part", [0, 1])
def test_wide_data(detector, shape, shared_part, rng):
    n, d = shape
    rows = rng.normal(10, 1, (n + 200, d)) + shared_part * rng.normal(size=(n + 200, 1))
    X, new = rows[:n], rows[n:]
    if not isinstance(detector, ThreeSigma):  # whose cut is fixed
        assert np.mean(detector.fit(X).predict(new) == -1) < 0.2
    X[3] += rng.choice([-8, 8], d)
    assert detector.fit_predict(X)[3] == -1
    assert detector.top(X, 1) == [3]


@each(NUMERIC)
@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_equal_rows_are_normal_and_any_other_is_not(detector, n_rows):
    detector.fit(np.full((n_rows, 2), 0.1))
    assert_array_equal(detector.predict([[0.1, 0.1], [0.1, 0.2]]), [1, -1])


@each(NUMERIC)
def test_the_one_row_that_differs_is_flagged(detector):
    X = np.ones((200, 2))
    X[5, 1] = 2
    assert np.flatnonzero(detector.fit_predict(X) == -1).tolist() == [5]


@each(NUMERIC)
def test_the_far_row_of_a_tiny_table_comes_first(detector):
    X = np.array([[1.0], [2], [3], [50], [2.5], [1.5]])
    assert detector.fit(X).top(X, 1) == [3]


@each([Mahalanobis(robust=True), *NEIGHBORS])
def test_a_wild_cell_does_not_hide_its_column(detector, rng):
    X = rng.normal(size=(300, 2))
    X[:2] = [[1e300, 0], [9, 0]]
    assert_array_equal(detector.fit_predict(X)[:2], [-1, -1])
    assert_array_equal(detector.top(X, 2), [0, 1])


@each(SCALE_FREE)
@settings(max_examples=25)
@given(
    X=arrays(
        np.float64,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    )
)
def test_any_finite_table_gets_finite_scores(detector, X):
    detector.fit(X)
    assert np.isfinite(detector.decision_function(np.vstack([X, -X, X[::-1, ::-1]]))).all()


@each(NUMERIC)
def test_blocks_of_rows_do_not_change_the_scores(detector, rng, monkeypatch):
    X = rng.normal(10, 1, (200, 3))
    expected = detector.fit(X).anomaly_score(X)
    monkeypatch.setattr("isoforest.detectors._scaling._BLOCK_CELLS", 200)
    assert_allclose(detector.fit(X).anomaly_score(X), expected)


@each([ThreeSigma(), IndependentGaussian(), Mahalanobis(), ChiSquare(), PCAOutliers()])
def test_a_large_table_is_not_copied(detector, rng, monkeypatch):
    monkeypatch.setattr("isoforest.detectors._scaling._BLOCK_CELLS", 10_000)
    X = rng.random((50_000, 20))
    tracemalloc.start()
    detector.fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@each([IndependentGaussian(), *COVARIANCE])
@pytest.mark.parametrize("shape", [(200, 50), (100, 45), (30, 10), (20, 200), (250, 50)])
def test_few_rows_for_the_columns_raise_few_false_alarms(detector, shape, rng):
    new = rng.normal(size=(500, shape[1]))
    flags = [detector.fit(rng.normal(size=shape)).predict(new) == -1 for _ in range(4)]
    assert np.mean(flags) < 0.06


@each([IndependentGaussian(), Mahalanobis(), PCAOutliers(), ChiSquare()])
@pytest.mark.parametrize("n_columns", [100, 300])
@pytest.mark.parametrize("shared_part", [0, 1])
def test_clean_wide_data_raises_few_false_alarms(detector, n_columns, shared_part, rng):
    rows = rng.normal(10, 1, (2000, n_columns)) + shared_part * rng.normal(size=(2000, 1))
    flagged = detector.fit(rows[:1000]).predict(rows) == -1
    assert max(flagged[:1000].mean(), flagged[1000:].mean()) < 0.05


def test_a_count_where_there_was_never_one_is_strange(rng):
    X = np.c_[rng.poisson(9, 200), np.zeros(200)]
    assert_array_equal(ChiSquare().fit(X).predict([[9, 0], [9, 1]]), [1, -1])


@each([IndependentGaussian(), *COVARIANCE])
@pytest.mark.parametrize("shape", [(200, 50), (100, 45), (40, 10)])
def test_the_wider_cut_of_few_rows_still_flags_a_wild_one(detector, shape, rng):
    X = rng.normal(size=shape)
    X[3] *= 20
    assert detector.fit_predict(X)[3] == -1


@each(NUMERIC)
@pytest.mark.parametrize("shape", [(300, 21), (15, 40)])
def test_neither_layout_nor_batch_size_changes_a_bit(detector, shape, rng):
    X = rng.normal(10, 1, shape)
    expected = detector.fit(X).anomaly_score(X)
    by_columns = np.asfortranarray(X)
    assert_array_equal(detector.fit(by_columns).anomaly_score(by_columns), expected)
    assert_array_equal([detector.anomaly_score([row])[0] for row in X[:15]], expected[:15])
