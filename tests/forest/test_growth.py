"""Trees are grown as they are defined."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.metrics import roc_auc_score

from isoforest import IsolationForest
from tests.forest import reference

pytestmark = pytest.mark.native


@given(reference.tables(), st.sampled_from(["random", "gap"]), st.booleans())
def test_nodes_count_their_rows_and_stop_only_when_they_must(X, split, bootstrap):
    model = IsolationForest(
        n_estimators=2, split=split, bootstrap=bootstrap, max_features=0.7, random_state=1
    ).fit(X)
    forest, limit = model.model_, max(np.ceil(np.log2(min(len(X), 256))), 1)
    for tree, rows in enumerate(model.estimators_samples_):
        allowed, reached = model.estimators_features_[tree], defaultdict(list)
        for row in rows:
            for depth, node in enumerate(reference.path(forest, tree, X[row])):
                reached[node, depth].append(row)
        assert len(reached) == forest.tree_start[tree + 1] - forest.tree_start[tree]
        for (node, depth), members in reached.items():
            assert forest.count[node] == len(members)
            values = np.clip(X[members][:, allowed], -reference.BIG, reference.BIG)
            alike = ((values == values[0]) | np.isnan(values) & np.isnan(values[0])).all()
            assert (forest.feature[node] < 0) == (alike or depth == limit)
            assert forest.feature[node] in (-1, *allowed)


@pytest.mark.parametrize("n_constant", [0, 200])
def test_the_feature_and_the_cut_are_uniform(rng, n_constant):
    X = np.c_[np.zeros((8, n_constant)), rng.normal(size=(8, 5))]
    forest = IsolationForest(n_estimators=3000, max_depth=1, random_state=0).fit(X).model_
    feature, cut = forest.feature[forest.tree_start[:-1]], forest.cut[forest.tree_start[:-1]]
    assert stats.chisquare(np.bincount(feature - n_constant)).pvalue > 0.001
    share = (cut - X.min(0)[feature]) / np.ptp(X, axis=0)[feature]
    assert stats.kstest(share, "uniform").pvalue > 0.001


def test_rows_are_drawn_evenly_and_once_each(rng):
    model = IsolationForest(n_estimators=2000, max_samples=10, random_state=0)
    samples = model.fit(rng.normal(size=(40, 1))).estimators_samples_
    assert all(len(set(rows)) == 10 for rows in samples)
    assert stats.chisquare(np.bincount(np.ravel(samples))).pvalue > 0.001
    samples = model.set_params(bootstrap=True).fit(rng.normal(size=(40, 1))).estimators_samples_
    assert any(len(set(rows)) < 10 for rows in samples)
    assert stats.chisquare(np.bincount(np.ravel(samples))).pvalue > 0.001


@pytest.mark.parametrize("scale", [1e-300, 1, 1e307])
def test_rows_are_drawn_in_proportion_to_their_weight(rng, scale):
    weights = np.array([0, 1, 2, 10, 0, 5, 0])
    model = IsolationForest(n_estimators=5000, random_state=0)
    model.fit(rng.normal(size=(7, 2)), sample_weight=weights * scale)
    counts = np.bincount(np.ravel(model.estimators_samples_), minlength=7)
    assert model.max_samples_ == 4
    assert_allclose(counts / counts.sum(), weights / weights.sum(), rtol=0.08)


@pytest.mark.parametrize("contamination", ["auto", 0.1])
def test_zero_weight_is_the_same_as_leaving_the_row_out(rng, contamination):
    X, kept = rng.normal(size=(3000, 3)), rng.random(3000) < 0.6
    X[~kept] *= 50
    model = IsolationForest(contamination=contamination, random_state=0)
    expected = model.fit(X[kept]).decision_function(X)
    assert_array_equal(model.fit(X, sample_weight=kept * 0.3).decision_function(X), expected)


def test_equal_weights_are_no_weights(rng):
    X, model = rng.normal(size=(100, 3)), IsolationForest(random_state=0)
    expected = model.fit(X).anomaly_score(X)
    assert_array_equal(model.fit(X, sample_weight=np.full(100, 9)).anomaly_score(X), expected)


def test_a_huge_sparse_matrix_is_never_made_dense(rng):
    n, width = 20_000, 3_000_000  # 480 GB if dense
    X = sparse.csr_array((np.ones(n), rng.integers(0, 50, n), np.arange(n + 1)), (n, width))
    model = IsolationForest(n_estimators=10, contamination=0.1, random_state=0).fit(X.tocsc())
    assert model.model_.feature.max() < 50
    assert np.isfinite(model.anomaly_score(X)).all()


def test_gap_splits_find_a_large_tight_group_that_random_ones_miss(rng):
    X, y = rng.normal(size=(2000, 5)), np.arange(2000) < 600
    X[y] = 6 + 0.1 * X[y]
    random, gap = (
        roc_auc_score(y, IsolationForest(split=split, random_state=0).fit(X).anomaly_score(X))
        for split in ("random", "gap")
    )
    assert gap > 0.8
    assert gap > random + 0.1


def test_oblique_splits_favour_no_direction(rng):
    X, angles = rng.normal(size=(2000, 2)), np.linspace(0, 2 * np.pi, 90)
    ring = 4 * np.c_[np.cos(angles), np.sin(angles)]
    random, oblique = (
        IsolationForest(split=split, random_state=0).fit(X).anomaly_score(ring).std()
        for split in ("random", "oblique")
    )
    assert oblique < 0.6 * random


def test_oblique_splits_ignore_the_units(rng):
    X, model = rng.normal(size=(500, 4)), IsolationForest(split="oblique", random_state=0)
    rescaled = X * [2.0**40, 1, 2.0**-30, 8]
    assert_array_equal(model.fit(X).anomaly_score(X), model.fit(rescaled).anomaly_score(rescaled))
