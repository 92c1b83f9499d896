import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from isoforest import IsolationForest
from isoforest.base import Detector

VALUES = [3.0, 9.0, 1.0, 9.0, 5.0]
COLUMN = np.array(VALUES)[:, None]


class FirstColumn(Detector):
    """Scores a row by its first value."""

    def fit(self, X, y=None):
        self._checked(X, reset=True)
        self.threshold_ = 5.0
        return self

    def _score(self, X):
        return X[:, 0].astype(np.float64)


def test_a_score_on_the_threshold_is_an_inlier():
    detector = FirstColumn().fit(COLUMN)
    assert_array_equal(detector.predict(COLUMN), [1, -1, 1, -1, 1])
    assert_array_equal(detector.decision_function(COLUMN), [2, -4, 4, -4, 0])
    assert_array_equal(detector.score_samples(COLUMN) - detector.offset_, [2, -4, 4, -4, 0])


@pytest.mark.parametrize(("n", "expected"), [(0, []), (3, [1, 3, 4]), (99, [1, 3, 4, 0, 2])])
def test_top_gives_the_strangest_first_and_ties_in_order(n, expected):
    assert FirstColumn().fit(COLUMN).top(COLUMN, n).tolist() == expected


@pytest.mark.parametrize(
    "table",
    [
        COLUMN,
        COLUMN.tolist(),
        pd.DataFrame({"x": VALUES}, index=[4, 3, 2, 1, 0]),
        pl.DataFrame({"x": VALUES}),
        pa.table({"x": VALUES}),
    ],
    ids=["array", "list", "pandas", "polars", "arrow"],
)
@pytest.mark.parametrize(("share", "kept"), [(0, VALUES), (0.4, [3, 1, 5]), (1, [])])
def test_drop_top_keeps_the_type_and_order(table, share, kept):
    rest = FirstColumn().fit(table).drop_top(table, share)
    assert type(rest) is type(table)
    assert np.ravel(rest).tolist() == kept


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        FirstColumn().top(COLUMN)
    detector = FirstColumn().fit(COLUMN)
    with pytest.raises(ValueError, match="whole number from 0"):
        detector.top(COLUMN, -1)
    with pytest.raises(ValueError, match="between 0 and 1"):
        detector.drop_top(COLUMN, 5)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "second",
    [[0.5, None, 9], [1, 2**53 - 1, 3], [True, False, True], np.float32([0.1, 0.2, 7])],
    ids=["blank", "integer", "boolean", "float32"],
)
def test_a_small_frame_scores_as_its_rows_do_in_a_large_one(library, second):
    columns = {"a": [1.5, 2.5, 70.0], "b": second}
    small = library.DataFrame(columns)
    large = library.concat([small] * 2000)
    forest = IsolationForest(random_state=0).fit(large)
    assert_array_equal(forest.anomaly_score(small), forest.anomaly_score(large)[:3])
    if library is pd:  # scikit-learn 1.6 does not see the names in Polars 2
        with pytest.raises(ValueError, match="same order"):
            forest.anomaly_score(small[["b", "a"]])
    with pytest.raises(ValueError, match="convert string"):
        forest.anomaly_score(library.DataFrame(columns | {"b": ["x", "y", "z"]}))


def test_dates_beside_numbers_are_named():
    frame = pd.DataFrame({"amount": [1.0, 2.0], "day": pd.date_range("2024-01-01", periods=2)})
    with pytest.raises(ValueError, match="dates or durations"):
        IsolationForest().fit(frame)
