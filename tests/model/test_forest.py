"""A `Forest` is checked when it is made, so that no array can mislead the kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from isoforest import IsolationForest
from isoforest.model.forest import NODE_ARRAYS, Forest

pytestmark = pytest.mark.native
X = np.random.default_rng(0).normal(size=(600, 3))


def grown(**params):
    return IsolationForest(n_estimators=4, random_state=0, **params).fit(X).model_


def test_trees_can_be_taken_apart_and_joined():
    forest = grown(split="oblique")
    joined = Forest.concatenate([forest.trees(3, 4), forest.trees(0, 3)])
    assert_array_equal(joined.apply(X), forest.apply(X)[:, [3, 0, 1, 2]])
    assert_array_equal(joined.score(X), forest.score(X))


@pytest.mark.parametrize("params", [{"max_samples": 9}, {"split": "oblique"}])
def test_unlike_forests_are_not_joined(params):
    with pytest.raises(ValueError, match="must share"):
        Forest.concatenate([grown(), grown(**params)])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("feature", 3, "feature"),
        ("left", 0, "children"),
        ("left", 10**6, "children"),
        ("cut", np.nan, "cut"),
        ("count", 0, "count"),
        ("nan_right", 2, "NaN direction"),
        ("tree_start", 1, "tree_start"),
    ],
)
def test_a_bad_root_is_named(name, value, message):
    state = grown().to_state()
    state[name] = state[name].copy()
    state[name][0] = value
    with pytest.raises(ValueError, match=message):
        Forest.from_state(state)


@pytest.mark.parametrize("name", list(grown().to_state()))
@pytest.mark.parametrize("value", [None, "x", -1, 2**70, [1], np.ones(3), {"a": 1}], ids=repr)
def test_a_part_of_the_wrong_kind_is_refused(name, value):
    with pytest.raises(ValueError, match=r"must|not|needs"):
        Forest.from_state(grown().to_state() | {name: value})


@settings(max_examples=300)
@given(st.sampled_from(["tree_start", *NODE_ARRAYS]), st.integers(0, 999), st.integers(-2, 70))
def test_a_changed_forest_is_refused_or_scores_consistently(name, at, value):
    state = grown(max_samples=16, split="oblique").to_state()
    state[name] = state[name].copy()
    state[name][at % len(state[name])] = np.array(value).astype(state[name].dtype)
    try:
        forest = Forest.from_state(state)
    except ValueError:
        return
    assert forest.score(X)[0] == forest.score_one(X[0])
    assert np.isfinite(forest.explain(X)).all()
