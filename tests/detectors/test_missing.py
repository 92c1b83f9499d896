import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from isoforest import MissingImportant

NAN = np.nan
ROWS = pd.DataFrame(
    [[1, 1, 1, 1], [NAN, 1, NAN, 1], [1, NAN, 1, 1], [1, NAN, 1, NAN]], columns=list("abcd")
)


@pytest.mark.parametrize(
    "importances",
    [[1, 5, 0, 3], {"d": 3, "b": 5, "a": 1}, pd.Series({"b": 5, "d": 3, "a": 1, "c": 0})],
)
def test_the_score_is_the_share_of_the_top_features_that_are_missing(importances):
    detector = MissingImportant(2, importances=importances)
    assert_array_equal(detector.fit_predict(ROWS), [1, 1, 1, -1])
    assert_allclose(detector.anomaly_score(ROWS), [0, 0, 0.5, 1])


def test_a_feature_of_no_importance_is_never_among_the_top():
    detector = MissingImportant(9, importances=[1, 5, 0, 3]).fit(ROWS)
    assert_array_equal(detector.important_features_, [1, 3, 0])


@pytest.mark.parametrize(
    "target",
    [
        lambda signal: signal * 1e300,
        lambda signal: signal > 0,
        lambda signal: np.array(["low", "middle", "high"])[np.digitize(signal, [-1, 1])],
        lambda signal: pd.Series(np.where(signal > 0, "y", "n"), dtype="string").mask(signal > 2),
        lambda signal: np.where(signal > 2, NAN, signal),
        lambda signal: np.where(signal > 0, "Severe", "None"),
    ],
    ids=["quantity", "yes/no", "classes", "blank classes", "blank quantity", "a class named None"],
)
def test_boosted_trees_find_the_features_that_matter(target, rng):
    X = rng.normal(size=(400, 6))
    y = target(X[:, 1] + X[:, 4])
    X[rng.random(X.shape) < 0.1] = NAN
    X[:, 0], X[:, 1], X[:, 4] = NAN, X[:, 1] * 1e300, X[:, 4] + 1e12
    detector = MissingImportant(2)
    flags = detector.fit_predict(X, y)
    assert set(detector.important_features_) == {1, 4}
    assert_array_equal(flags == -1, np.isnan(X[:, [1, 4]]).all(axis=1))


@pytest.mark.parametrize(
    ("importances", "y", "message"),
    [
        (None, None, "give a target"),
        (None, [1, 1, 1, NAN], "one class"),
        (None, [0, 1], "inconsistent numbers"),
        ([1, 2], None, "4 finite numbers"),
        ([1, 2, 3, NAN], None, "4 finite numbers"),
        ({"e": 1}, None, r"does not have: \['e'\]"),
        ([0, 0, 0, 0], None, "positive importance"),
    ],
)
def test_mistakes_are_named(importances, y, message):
    with pytest.raises(ValueError, match=message):
        MissingImportant(importances=importances).fit(ROWS, y)
