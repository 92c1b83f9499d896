import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier

from isoforest import proximity
from tests.proximity.reference import proximities, some_leaves

pytestmark = pytest.mark.native


class Given(BaseEstimator):
    """A forest that has these leaves whatever it is fitted to."""

    def __init__(self, leaves):
        self.leaves = leaves

    def fit(self, X, y):
        return self

    def apply(self, X):
        return self.leaves


def punched(X, rng):
    blank = rng.random(X.shape) < 0.2
    blank[0] = False
    return np.where(blank, np.nan, X)


@settings(max_examples=25)
@given(some_leaves)
def test_a_round_equals_brute_force(leaves):
    rng, n = np.random.default_rng(0), len(leaves)
    X = punched(np.c_[rng.normal(size=(n, 3)), rng.integers(0, 4, n)], rng)
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"d": "category"})
    found = proximity.impute(frame, forest=Given(leaves), n_iter=1, n_jobs=2).to_numpy(float)
    shared, expected = np.rint(proximities(leaves) * leaves.shape[1]), X.copy()
    for i, j in np.argwhere(np.isnan(X)):
        known = ~np.isnan(X[:, j])
        values, weights = X[known, j], shared[i, known]
        if j == 3:
            expected[i, j] = np.bincount(values.astype(int), weights + ~weights.any()).argmax()
        else:
            expected[i, j] = (
                np.average(values, None, weights) if weights.any() else np.median(values)
            )
    assert_allclose(found, expected)


def test_each_round_fits_the_last_ones_table(rng):
    X, y = load_iris(return_X_y=True)
    X, forest = punched(X, rng), RandomForestClassifier(9, max_depth=2, random_state=0)
    blank = np.isnan(X)
    expected = np.where(blank, np.nanmedian(X, axis=0), X)
    for _ in range(2):
        shares = proximities(forest.fit(expected, y).apply(expected))
        expected = np.where(blank, shares @ np.nan_to_num(X) / (shares @ ~blank), X)
    assert_allclose(proximity.impute(X, y, forest=forest, n_iter=2), expected)


@pytest.mark.parametrize(("load", "labelled"), [(load_iris, 1), (load_iris, 0), (load_diabetes, 1)])
def test_it_beats_the_median(load, labelled, rng):
    truth, y = load(return_X_y=True)
    X = punched(truth, rng)
    before = X.copy()
    found = proximity.impute(X, y if labelled else None, n_iter=2, random_state=0)
    median = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    assert np.linalg.norm(found - truth) < 0.85 * np.linalg.norm(median - truth)
    assert_array_equal(X, before)
    assert_array_equal(found[~np.isnan(X)], X[~np.isnan(X)])


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_keeps_its_type_and_its_categories(convert):
    y = np.arange(40) % 2
    whole = pd.DataFrame(
        {
            "id": 2**60 + y,
            "huge": np.where(y, 1.7e308, -1e308),
            "count": pd.array(y * 3, "Int64"),
            "town": np.where(y, "York", "Hull"),
            "size": pd.Categorical(np.where(y, "S", "L"), ["S", "M", "L"], ordered=True),
            "paid": pd.array(y == 1, "boolean"),
            "day": pd.to_datetime(np.where(y, "2025-01-01", "2024-06-01")),
        }
    )
    holed = whole.copy()
    for j in range(1, 7):
        holed.iloc[[2 * j, 2 * j + 1], j] = None
    given = convert(holed)
    found = proximity.impute(given, forest=Given(y[:, None]))
    assert type(found) is type(given)
    expected = convert(whole.astype({"count": float}))
    if isinstance(expected, pa.Table):
        expected = expected.replace_schema_metadata(None)
    found, expected = (getattr(t, "to_pandas", lambda t=t: t)() for t in (found, expected))
    pd.testing.assert_frame_equal(found, expected)


def test_pandas_labels_stay():
    frame = pd.DataFrame({0: [1, 1, np.nan], 1: ["a", None, "a"]}, index=[9, 9, 2])
    expected = pd.DataFrame({0: [1.0] * 3, 1: ["a"] * 3}, index=[9, 9, 2])
    pd.testing.assert_frame_equal(proximity.impute(frame, [0, 1, 0], n_iter=1), expected)


def test_memory_is_linear_even_where_all_rows_share_a_leaf(rng):
    X = pd.DataFrame({"a": rng.normal(size=50_000), "b": rng.choice(["x", "y", None], 50_000)})
    X.loc[::3, "a"] = np.nan
    forest = Given(np.zeros((len(X), 4), int))
    tracemalloc.start()
    proximity.impute(X, forest=forest, n_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(X)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, np.nan], [2, np.nan]], [0, 1], "column 1 has no values"),
        (pd.DataFrame({"a": [1, np.inf]}), [0, 1], "column 'a' has infinity"),
        ([[1], [np.nan]], [0.5, np.nan], "can have no blanks"),
        ([[1], [np.nan]], [0], "one label for each"),
        ([["a"], [None]], [0, 1], "put text in a data frame"),
        ([1, np.nan], [0, 1], "rows and columns"),
        (np.empty((0, 2)), [], "holds nothing"),
    ],
)
def test_mistakes_name_their_cause(X, y, message):
    with pytest.raises(ValueError, match=message):
        proximity.impute(X, y)
