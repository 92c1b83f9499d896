"""Path lengths, leaves, decision paths and explanations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from isoforest import IsolationForest
from tests.forest import reference

pytestmark = pytest.mark.native
SPLITS = st.sampled_from(["random", "gap", "oblique"])


@given(reference.tables(), SPLITS, st.integers(0, 9), st.booleans())
def test_paths_match_a_plain_walk(X, split, limit, as_sparse):
    model = IsolationForest(n_estimators=11, split=split, random_state=0).fit(X)
    forest, rows = model.model_, X[:4]
    given_rows = sparse.csr_array(rows) if as_sparse else rows
    paths = [[reference.path(forest, tree, row) for tree in range(11)] for row in rows]

    indicator, starts = model.decision_path(given_rows)
    assert indicator.shape == (len(rows), starts[-1])
    assert indicator.tolil().rows.tolist() == [np.concatenate(own).tolist() for own in paths]
    assert_array_equal(
        model.apply(given_rows) + starts[:-1], [[p[-1] for p in own] for own in paths]
    )
    expected = reference.path_length(forest, rows, limit)
    assert_allclose(model.path_length(given_rows, limit), expected, atol=1e-11)


@given(reference.tables(), SPLITS)
def test_explanations_add_up_to_the_score(X, split):
    model = IsolationForest(n_estimators=9, split=split, random_state=0).fit(X)
    assert_allclose(model.explain(X).sum(axis=1), np.log2(2 * model.anomaly_score(X)), atol=1e-10)


def test_each_split_credits_its_own_feature(rng):
    X = rng.normal(size=(100, 5))
    model = IsolationForest(n_estimators=6, random_state=0).fit(X)
    forest, expected = model.model_, np.zeros(5)
    for tree in range(6):
        nodes = reference.path(forest, tree, X[0])
        rests = [reference.average_path(forest.count[node]) for node in nodes]
        np.add.at(expected, forest.feature[nodes[:-1]], -np.diff(rests) - 1)
    assert_allclose(model.explain(X)[0], expected / 6 / reference.average_path(100), atol=1e-11)


@pytest.mark.parametrize("split", ["random", "gap", "oblique"])
def test_the_planted_feature_is_named_first(rng, split):
    model = IsolationForest(split=split, random_state=0).fit(rng.normal(size=(2000, 10)))
    rows, planted = rng.normal(size=(200, 10)), np.arange(200) % 10
    rows[np.arange(200), planted] = 8
    assert (model.explain(rows).argmax(axis=1) == planted).mean() > 0.85


@pytest.mark.parametrize("limit", [-1, 2.5, "3"])
def test_a_bad_height_limit_is_named(rng, limit):
    X = rng.normal(size=(9, 2))
    with pytest.raises(ValueError, match="height_limit"):
        IsolationForest().fit(X).path_length(X, limit)
