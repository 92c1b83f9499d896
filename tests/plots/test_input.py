"""Every picture on awkward data, drawn to the end with warnings as errors."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.text import Text

from isoforest import IsolationForest, plots
from isoforest.plots._data import read_columns

pytestmark = pytest.mark.filterwarnings("error")

NORMAL = np.random.default_rng(0).normal(size=(60, 2))
FORMULA = r"$\nope{$ or \$"
TABLES = {
    "holes": np.vstack([NORMAL, [[np.nan, np.inf], [-np.inf, 1.7e308], [1, -1.7e308]]]),
    "huge and tiny": NORMAL * [1e306, 1e-320],
    "constant and blank": np.tile([7, np.nan], (20, 1)),
    "one feature": NORMAL[:, :1].astype(np.float32),
    "one row": NORMAL[:1],
    "formulas": pd.DataFrame(NORMAL, columns=[FORMULA, "a\nb\0"]),
}
PICTURES = {
    "contours": plots.score_contours,
    "contributions": plots.contributions,
    "dbscan": lambda forest, X: plots.dbscan_grid(X, [0.5], [3]),
    "distributions": lambda forest, X: plots.distributions(X, forest.predict(X)),
    "heights": plots.height_limits,
    "histogram": lambda forest, X: plots.score_histogram(forest.anomaly_score(X), 0.5),
    "map": lambda forest, X: plots.outlier_map(X, forest.anomaly_score(X), 0.5),
    "scatter": lambda forest, X: plots.scatter(X, forest.predict(X)),
}


def texts(drawn):
    """Render a picture, and return its texts."""
    drawn.figure.draw_without_rendering()
    return [text.get_text() for text in drawn.figure.findobj(Text) if text.get_text()]


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("table", TABLES)
def test_awkward_tables_are_drawn(table, picture):
    X = TABLES[table]
    forest = IsolationForest(n_estimators=5, random_state=0).fit(X)
    shown = texts(PICTURES[picture](forest, X))
    assert shown
    assert not any("nan" in text or "\0" in text for text in shown)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_mixed_frames_are_understood(make):
    table = make(
        {
            "count": [1, None, 3],
            "at": [datetime(2024, 1, 1, 3, tzinfo=UTC), None, datetime(2024, 1, 2, tzinfo=UTC)],
            "day": [date(2024, 1, 1), date(1970, 1, 1), None],
            "price": [Decimal("1.50"), Decimal("2.00"), None],
            "wait": [timedelta(minutes=2), None, timedelta(0)],
            "paid": [True, False, None],
            "kind": [FORMULA, None, "b"],
        }
    )
    columns = read_columns(table)
    np.testing.assert_array_equal(columns["count"], [1, np.nan, 3])
    np.testing.assert_array_equal(columns["wait"], [120, np.nan, 0])
    assert columns["at"][0] == np.datetime64("2024-01-01T03")
    assert columns["paid"].tolist() == ["True", "False", None]
    flags = [True, False, False]
    assert "(blank)" in texts(plots.distributions(table, flags, features=["at", "day", "kind"]))
    assert "kind" in texts(plots.scatter(table, flags, features=["at", "kind", "price"]))
    assert "1 of 3 rows flagged" in texts(plots.outlier_map(table, [2, 0, 0], 1))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.scatter(NORMAL, [True]), "X has 60 rows"),
        (lambda: plots.scatter(NORMAL, NORMAL[:, 0]), "must hold booleans"),
        (lambda: plots.scatter(NORMAL, [1] * 60, features=["y"]), "no feature 'y'; it has x0, x1"),
        (lambda: plots.scatter(NORMAL, [1] * 60, features=[0] * 4), "one to three features"),
        (lambda: plots.distributions(pd.DataFrame({"a": []}), []), "nothing to draw"),
        (lambda: plots.score_histogram([np.nan], 1), "must not be NaN"),
        (lambda: plots.outlier_map(NORMAL, [1], 0), "1 scores, but X has 60 rows"),
        (lambda: plots.outlier_map(NORMAL, [1] * 60, 0, contributions=[1]), "contributions has"),
        (lambda: plots.dbscan_grid(pd.DataFrame({"a": ["x"]}), [1], [2]), "column 'a' holds none"),
    ],
)
def test_mistakes_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw()
