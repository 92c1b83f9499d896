from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from isoforest.model.columns import CategoryColumn, NumberColumn, TimeColumn, cell_reader
from isoforest.tables import values

pytestmark = pytest.mark.native
NUMBER, TIME = NumberColumn("x"), TimeColumn("x")
CATEGORY = CategoryColumn("x", ["a", "7", "", "true"])
CASES = [
    (NUMBER, pa.array(["$1,200.5", "n/a", "oops", None])),
    (NUMBER, pa.array(["1", "2", "1", None]).dictionary_encode()),
    (NUMBER, pa.array([1, 2**60 + 1, -3, None])),
    (NUMBER, pa.array([0.1, np.inf, np.nan, None], pa.float32())),
    (NUMBER, pa.array([Decimal("0.1"), Decimal("12.35"), None])),
    (NUMBER, pa.array([timedelta(0), timedelta(seconds=1.5), None])),
    (NUMBER, pa.array([False, True, None])),
    (NUMBER, pa.nulls(3)),
    (TIME, pa.array(["x", "2024-03-04 05:06", "never", None])),
    (TIME, pa.array([0, 1_700_000_000_123, None])),
    (TIME, pa.array([date(2024, 3, 4), date(1901, 1, 1), date(9999, 12, 31), None])),
    (TIME, pa.array([time(1), time(2, 3), None])),
    (TIME, pa.array([0, datetime(9999, 3, 4, 5, 6, 7), None], pa.timestamp("ms"))),
    (TIME, pa.array([0, 1_700_000_000_123_456_000, None], pa.timestamp("ns"))),
    (TIME, pa.array([datetime(2024, m, 4, tzinfo=ZoneInfo("Europe/Paris")) for m in (1, 2, 7)])),
    (CATEGORY, pa.array(["a", " A", "b", "", None])),
    (CATEGORY, pa.array(["a", "A", "b", None]).dictionary_encode()),
    (CATEGORY, pa.array([7, 7, 8, None])),
    (CATEGORY, pa.array([7.0, 7.0, np.nan, None])),
    (CATEGORY, pa.array([False, True, None])),
    (CATEGORY, pa.nulls(3)),
]
BACKENDS = {
    "arrow": lambda table: pa.concat_tables([table[:2], table[2:]]),
    "pandas": pa.Table.to_pandas,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
}


@pytest.mark.parametrize("has_arrow", [True, False])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_column_reads_as_its_cells_do(backend, has_arrow, monkeypatch):
    monkeypatch.setattr(values, "HAS_ARROW", has_arrow)
    for column, cells in CASES:
        batch = nw.from_native(BACKENDS[backend](pa.table({"x": cells})))[1:]
        expected = [cell_reader(column)(cell) for cell in cells.to_pylist()[1:]]
        found = values.read_values([column], batch)[0]
        np.testing.assert_array_equal(found, expected, str(cells.type))


def test_pandas_intervals_are_categories():
    batch = nw.from_native(pd.DataFrame({"x": pd.cut([1, 7, 2], [0, 5, 10])}))
    column = CategoryColumn("x", ["(5, 10]", "(0, 5]"])
    assert values.read_values([column], batch).tolist() == [[1, 0, 1]]


def test_a_pandas_column_may_mix_types():
    cells = ["1"] * 200 + [2.5, None, "oops", pd.NA]
    batch = nw.from_native(pd.DataFrame({"x": pd.Series(cells, dtype=object)}))
    found = values.read_values([NUMBER, CATEGORY], batch)[:, -4:]
    np.testing.assert_array_equal(found, [[2.5, np.nan, np.inf, np.nan], [4, 2, 4, 2]])
