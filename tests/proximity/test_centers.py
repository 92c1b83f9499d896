import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from isoforest import proximity
from tests.proximity.reference import proximities, some_leaves


@settings(max_examples=25)
@given(some_leaves, st.sampled_from([1, 4, 150]))
def test_prototypes_equal_brute_force(leaves, k):
    rng, n = np.random.default_rng(0), len(leaves)
    X, y, k = rng.normal(size=(n, 2)), rng.integers(0, 3, n), min(k, n)
    shared = np.rint(proximities(leaves) * leaves.shape[1])
    near = np.argsort(-shared, axis=1, kind="stable")[:, :k]
    mates = [rows[(y[rows] == y[i]) & (shared[i, rows] > 0)] for i, rows in enumerate(near)]
    classes, found = proximity.prototypes(X, y, leaves, k)
    assert_array_equal(classes, np.unique(y))
    for label, prototype in zip(classes, found, strict=True):
        rows = np.flatnonzero(y == label)
        center = max(rows, key=lambda i: (len(mates[i]), shared[i, mates[i]].sum()))
        assert_allclose(prototype, np.median(X[mates[center] if len(mates[center]) else rows], 0))


def test_a_frames_prototypes_are_typical_of_their_classes():
    X, y = load_iris(return_X_y=True, as_frame=True)
    leaves = RandomForestClassifier(20, random_state=0).fit(X, y).apply(X)
    frame = X.assign(tag=np.where(y == 1, "one", None)).set_index(X.index[::-1])
    classes, found = proximity.prototypes(frame, y.map({0: "c", 1: "b", 2: "a"}), leaves)
    assert classes.tolist() == ["a", "b", "c"]
    assert_allclose(found[X.columns], X.groupby(y).median()[::-1], atol=0.3)
    assert [*found["tag"].fillna("")] == ["", "one", ""]
    assert found.index.equals(pd.RangeIndex(3))
    with pytest.raises(ValueError, match="X has 149 rows, but leaves has 150"):
        proximity.prototypes(X[1:], y, leaves)
