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


def test_dates_beside_numbers_are_named():
    frame = pd.DataFrame({"amount": [1.0, 2.0], "day": pd.date_range("2024-01-01", periods=2)})
    with pytest.raises(ValueError, match="dates or durations"):
        IsolationForest().fit(frame)
