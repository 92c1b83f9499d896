import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from isoforest import AutoDetector
from isoforest.detectors.auto.relations import fit_relations

pytestmark = pytest.mark.filterwarnings("ignore:.*form a tight group", "error::RuntimeWarning")


# Some checks want flags on clean data, which "auto" is designed not to give.
@parametrize_with_checks([AutoDetector(contamination=0.1, random_state=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.native
@settings(max_examples=40)
@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=30)))
def test_any_floats_give_finite_scores_and_reasons(X):
    detector = AutoDetector(random_state=0).fit(X)
    for rows in (X, -X[:, ::-1]):
        scores, reasons = detector.anomaly_score(rows), detector.explain(rows)
        assert np.isfinite(scores).all()
        assert (reasons >= 0).all()
        assert (reasons.sum(axis=1) <= np.maximum(scores, 0) + 1e-9).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-280, 0), (1e307, 0), (1e9, 1.7e18), (1, -1e6)])
def test_units_do_not_matter(rng, scale, shift):
    X = rng.normal(size=(400, 3))
    moved = X * [scale, 1, scale] + [shift, 0, 0]
    expected = AutoDetector(random_state=0).fit(X).anomaly_score(X)
    scores = AutoDetector(random_state=0).fit(moved).anomaly_score(moved)
    np.testing.assert_allclose(scores, expected, atol=0.02)


@pytest.mark.native
def test_a_seed_fixes_the_fit_on_every_kernel(rng, kernel, monkeypatch):
    X = rng.lognormal(size=(300, 19))
    scores = AutoDetector(random_state=3).fit(X).anomaly_score(X)
    monkeypatch.setenv("ISOFOREST_KERNEL", "portable")
    assert (AutoDetector(random_state=3).fit(X).anomaly_score(X) == scores).all()
    assert (AutoDetector(random_state=4).fit(X).anomaly_score(X) != scores).any()


def test_a_large_table_is_not_copied(rng):
    X = np.asfortranarray(rng.random((3_000_000, 4), np.float32))
    tracemalloc.start()
    AutoDetector(random_state=0).fit(X).anomaly_score(X[::20])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 5


def test_a_data_frame_and_pickling(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    frame.iloc[:30] = 7.0
    detector = AutoDetector(random_state=0).fit(frame)
    copy = pickle.loads(pickle.dumps(detector))
    assert (copy.explain(frame) == detector.explain(frame)).all()
    assert list(np.flatnonzero(copy.groups_[0].contains(frame))) == list(range(30))
    with pytest.raises(ValueError, match="feature names"):
        detector.explain(frame[["c", "b", "a"]])


def test_fitting_imports_neither_scikit_learn_nor_scipy():
    code = (
        "import sys, isoforest.detectors.auto.fitting; print({'sklearn', 'scipy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_relations_are_least_squares_fits(rng):
    X = rng.normal(0, 0.3, (2000, 8))
    X[:, 2] += X[:, 1] / 2
    X[:, 5] = X[:, [1, 2, 6]] @ [0.7, -0.9, 0.5] + rng.normal(0, 0.03, 2000)
    terms, weights, _ = fit_relations(X.astype(np.float32), np.ones(2000, bool))
    assert terms[5, 0] == 5
    assert set(terms[5, 1:]) == {1, 2, 6}
    expected = np.linalg.lstsq(np.c_[X[:, terms[5, 1:]], np.ones(2000)], X[:, 5], rcond=None)[0]
    np.testing.assert_allclose(-weights[5, 1:] / weights[5, 0], expected[:3], atol=1e-4)
    assert not weights[[0, 3, 4, 7], 1:].any()


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_value_out_of_range_is_named_first(rng, correlation):
    X = rng.normal(size=(3000, 20)) * np.sqrt(1 - correlation)
    X += rng.normal(size=(3000, 1)) * np.sqrt(correlation)
    columns = rng.integers(20, size=100)
    X[np.arange(100), columns] = rng.uniform(4, 6, 100) * rng.choice([-1, 1], 100)
    reasons = AutoDetector(random_state=0).fit(X).explain(X[:100])
    assert np.mean(reasons.argmax(axis=1) == columns) >= 0.95


def test_both_of_a_broken_pair_are_among_the_first_three(rng):
    X = rng.normal(size=(3000, 20))
    X[:60, 4] = rng.uniform(1, 2, 60) * rng.choice([-1, 1], 60)
    X[:, 9] = np.where(np.arange(3000) < 60, -0.95, 0.95) * X[:, 4] + 0.31 * X[:, 9]
    first = np.argsort(-AutoDetector(random_state=0).fit(X).explain(X[:60]))[:, :3]
    assert np.mean(np.isin(first, [4, 9]).sum(axis=1) == 2) >= 0.9


@pytest.mark.native
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_its_dense_copy(rng, kind):
    X = np.maximum(rng.normal(size=(420, 20)), 0)
    X[:40] = 9
    dense, found = (AutoDetector(random_state=0).fit(rows) for rows in (X, kind(X)))
    assert (found.decision_function(kind(X)) == dense.decision_function(X)).all()
    assert (found.explain(kind(X)) == dense.explain(X)).all()
    assert list(found.groups_[0].rows) == list(range(40))


def test_too_many_columns_are_refused_before_any_work():
    for X in sparse.csr_array((1000, 10**5)), np.broadcast_to(0.0, (1000, 2**21)):
        with pytest.raises(ValueError, match="use IsolationForest"):
            AutoDetector().fit(X)
