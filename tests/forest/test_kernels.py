"""Every way of scoring gives the same bits, and agrees with a plain walk."""

import os
import time
import tracemalloc
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from isoforest import IsolationForest
from isoforest._matrix import Matrix
from isoforest._native._cpu import AVAILABLE
from isoforest._native._layout import SlicedTables
from isoforest._score import Kernel
from tests.forest import reference

pytestmark = pytest.mark.native


def forced_scores(forest, X, level, method):
    with patch.dict(os.environ, ISOFOREST_KERNEL=level):
        kernel = Kernel(forest.nodes, method)
    out = np.empty(X.shape[0])
    kernel.fill(Matrix(X), out, True, 0, len(out))
    return out


def assert_kernels_agree(forest, X):
    walked = forced_scores(forest, X, "portable", "walk")
    for level in AVAILABLE:
        assert_array_equal(forced_scores(forest, X, level, "sliced"), walked, level)
    return walked


def rows_on_the_cuts(forest, X, rng):
    """Rows of `X` with their values moved onto a cut, or just to either side of it."""
    rows = X[rng.integers(len(X), size=600)]
    for column in range(X.shape[1]):
        cuts = forest.cut[forest.feature == column]
        if len(cuts):
            near = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
            rows[:, column] = rng.choice(near, len(rows))
            with np.errstate(over="ignore"):
                rows[::2, column] *= 1 + rng.normal(size=300) * 10 ** rng.uniform(-8, -2, 300)
    return rows


@pytest.mark.filterwarnings("ignore:overflow")
@given(
    reference.tables(),
    st.sampled_from(["random", "gap", "oblique"]),
    st.sampled_from(["auto", 1, 3, None]),
    st.integers(1, 21),
)
def test_kernels_agree_with_a_plain_walk(X, split, max_depth, n_trees):
    model = IsolationForest(n_estimators=n_trees, split=split, max_depth=max_depth, random_state=0)
    forest, rng = model.fit(X).model_, np.random.default_rng(0)
    rows = rng.permutation(np.r_[X, rows_on_the_cuts(forest, X, rng)])
    scores = assert_kernels_agree(forest, rows)
    assert_allclose(scores[:12], reference.score(forest, rows[:12]), rtol=1e-11)
    assert_array_equal(assert_kernels_agree(forest, sparse.csr_array(rows)), scores)
    assert [forest.score_one(row) for row in rows[:5]] == list(scores[:5])


@pytest.mark.parametrize(
    ("n_columns", "n_samples", "max_depth", "n_trees"),
    [
        (1, 256, "auto", 100),  # thousands of cuts on an axis
        (10, 256, "auto", 100),
        (300, 256, "auto", 100),
        (4, 4096, "auto", 20),  # two-byte leaf numbers
        (2, 6000, None, 9),
        (3, 16, "auto", 600),  # more trees than their digits' sums can hold
    ],
)
def test_kernels_agree_on_full_size_forests(rng, n_columns, n_samples, max_depth, n_trees):
    X = rng.normal(size=(6000, n_columns))
    X[:1500][rng.random((1500, n_columns)) < 0.1] = np.nan
    forest = (
        IsolationForest(
            n_estimators=n_trees, max_samples=n_samples, max_depth=max_depth, random_state=0
        )
        .fit(X)
        .model_
    )
    assert SlicedTables(forest.kernel.walk).usable
    scores = assert_kernels_agree(forest, np.r_[X[:2100], rows_on_the_cuts(forest, X, rng)])
    assert_allclose(scores[:5], reference.score(forest, X[:5]), rtol=1e-11)


@pytest.mark.parametrize("n_bits", range(1, 14))
def test_searches_of_every_length_agree(rng, n_bits):
    X = rng.normal(size=(3000, 1))
    n_trees = 3 * 2**n_bits // 4  # each has one cut
    model = IsolationForest(n_estimators=n_trees, max_samples=8, max_depth=1, random_state=0)
    forest = model.fit(X).model_
    extremes = np.array([np.nan, -np.nan, -3e38, 3e38, -1e39, *reference.AWKWARD])[:, None]
    assert_kernels_agree(forest, np.r_[extremes, X, rows_on_the_cuts(forest, X, rng)])


@pytest.mark.parametrize("far", [1e60, 1e-60])
def test_cuts_whose_keys_overflow_or_vanish(rng, far):
    X = rng.normal(size=(3000, 1))
    forest = IsolationForest(max_samples=8, max_depth=1, random_state=0).fit(X).model_
    cut, splits = forest.cut.copy(), np.flatnonzero(forest.feature == 0)
    cut[splits] = np.linspace(-1, 1, len(splits))
    cut[splits[::5]] *= far
    forest = replace(forest, cut=cut)
    rows = np.r_[X * far, np.zeros((128, 1)), X[:128]]
    assert_kernels_agree(forest, np.r_[rows, abs(rows), -abs(rows)])


@pytest.mark.parametrize("split", ["random", "oblique"])
def test_rows_are_walked_below_the_sliced_top_of_large_trees(rng, split):
    X = rng.normal(size=(20_000, 3))
    X[rng.random(X.shape) < 0.05] = np.nan
    model = IsolationForest(n_estimators=9, max_samples=1.0, max_depth=None, split=split)
    forest = model.set_params(random_state=0).fit(X).model_
    assert SlicedTables(forest.kernel.walk).n_splits < np.count_nonzero(forest.feature >= 0) / 4
    rows = np.r_[X[:777], rows_on_the_cuts(forest, X, rng)]
    scores = assert_kernels_agree(forest, rows)
    assert_allclose(scores[:5], reference.score(forest, rows[:5]), rtol=1e-11)
    assert_array_equal(assert_kernels_agree(forest, sparse.csr_array(rows)), scores)


def test_projections_of_more_columns_than_are_held(rng):
    X = rng.normal(size=(700, 150))
    X[600:] *= rng.choice([1, 1, 1e150, 1e307], (100, 150))
    forest = IsolationForest(split="oblique", random_state=0).fit(X[:600]).model_
    assert_kernels_agree(forest, X)


def test_forests_past_the_sliced_limits_are_walked(rng):
    X = rng.normal(size=(1500, 1))
    model = IsolationForest(n_estimators=40, max_samples=1.0, max_depth=None, random_state=0)
    forest = model.fit(X).model_
    assert not SlicedTables(forest.kernel.walk).usable
    assert_allclose(model.anomaly_score(X)[:20], reference.score(forest, X[:20]), rtol=1e-11)


def layouts(X):
    yield np.asfortranarray(X)
    yield X[::-1, ::-1].copy()[::-1, ::-1]
    yield np.repeat(X, 2, axis=1)[:, ::2]
    yield np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    yield X.astype(X.dtype.newbyteorder())
    for kind in (sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        yield kind(X)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    yield wide


@pytest.mark.parametrize("split", ["random", "oblique"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_layout_and_type_change_neither_trees_nor_scores(kernel, rng, dtype, split):
    X = (rng.normal(size=(700, 40)) * (rng.random((700, 40)) < 0.1)).astype(dtype)
    X[3, 2] = np.nan
    model = IsolationForest(n_estimators=12, split=split, random_state=0)
    expected = model.fit(X.astype(np.float64)).anomaly_score(X.astype(np.float64))
    for same in (X, *layouts(X)):
        assert_array_equal(model.fit(same).anomaly_score(same), expected)


def test_unsorted_and_repeated_sparse_entries_add_up_and_stay_as_given(rng):
    data, indices = rng.normal(size=2400), rng.integers(0, 6, 2400)
    X = sparse.csr_array((data.copy(), indices.copy(), np.arange(0, 2401, 4)), (600, 6))
    model = IsolationForest(random_state=0).fit(X)
    assert_array_equal(model.anomaly_score(X), model.anomaly_score(X.toarray()))
    assert_array_equal(X.indices, indices)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize(("part", "value"), [("indices", 99), ("indices", -1), ("indptr", 10**6)])
def test_corrupt_sparse_matrices_are_refused(rng, kind, part, value):
    X = kind(rng.normal(size=(20, 4)))
    model = IsolationForest().fit(X)
    getattr(X, part)[2] = value
    for call in (model.anomaly_score, model.fit):
        with pytest.raises(ValueError, match="corrupt"):
            call(X)


def test_threads_and_batch_sizes_change_nothing(kernel, rng):
    X = rng.normal(size=(120_000, 4))
    one, three = (IsolationForest(n_jobs=n, random_state=0).fit(X) for n in (1, 3))
    scores = one.anomaly_score(X)
    assert_array_equal(three.anomaly_score(X), scores)
    assert_array_equal(three.apply(X[:3000]), one.apply(X[:3000]))
    for size in (1, 2, 15, 63, 64, 65, 511, 512, 513, 1100):
        assert_array_equal(one.anomaly_score(X[7 : 7 + size]), scores[7 : 7 + size])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fit_and_score_do_not_copy_the_data(rng, dtype, order):
    X = np.asarray(rng.normal(size=(200_000, 10)), dtype, order)
    tracemalloc.start()
    IsolationForest().fit(X).decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 4 * 0.6


def test_an_unknown_kernel_is_refused(monkeypatch, rng):
    monkeypatch.setenv("ISOFOREST_KERNEL", "sse9")
    with pytest.raises(ValueError, match=r"sse9.*portable"):
        IsolationForest().fit(rng.normal(size=(9, 2)))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("task", ["fit", "score"])
def test_ctrl_c_stops_work_that_would_take_minutes(rng, ctrl_c, task, n_jobs):
    X = rng.normal(size=(300_000, 2))
    model = IsolationForest(n_estimators=3000, n_jobs=n_jobs, random_state=0)
    if task == "fit":
        call = model.set_params(max_samples=1.0, split="gap").fit
    else:
        call, X = model.fit(X).anomaly_score, np.broadcast_to(X[0], (10**8, 2))
    started = time.monotonic()
    ctrl_c.start()
    with pytest.raises(KeyboardInterrupt):
        call(X)
    assert time.monotonic() - started < 20
