from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from isoforest.columns.arrays import values_of
from isoforest.columns.column import CategoryColumn, IdColumn, NumberColumn, TimeColumn
from isoforest.io.source import open_table

pytestmark = pytest.mark.native
NUMBER, TIME = NumberColumn("x"), TimeColumn("x")
CATEGORY = CategoryColumn("x", ("a", "7", "", "true"))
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
    (IdColumn("x"), pa.array(["a", " b", "7.0", "", None])),
    (IdColumn("x"), pa.array([1, 7, 8, None])),
    (IdColumn("x"), pa.array([1.0, 7.0, 8.5, None])),
]
BACKENDS = {
    "arrow": lambda table: pa.concat_tables([table[:2], table[2:]]),
    "pandas": pa.Table.to_pandas,
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
}


def read(column, table):
    return values_of(column.reader, next(open_table(table).batches()).table["x"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_column_reads_as_its_cells_do(backend):
    for column, cells in CASES:
        expected = [column.reader.read(cell) for cell in cells.to_pylist()[1:]]
        found = read(column, BACKENDS[backend](pa.table({"x": cells}))[1:])
        np.testing.assert_array_equal(found, expected, str(cells.type))


def test_pandas_intervals_are_categories():
    column = CategoryColumn("x", ("(5, 10]", "(0, 5]"))
    assert read(column, pd.DataFrame({"x": pd.cut([1, 7, 2], [0, 5, 10])})).tolist() == [1, 0, 1]


def test_a_pandas_column_may_mix_types():
    cells = ["1"] * 200 + [2.5, None, "oops", pd.NA]
    table = pd.DataFrame({"x": pd.Series(cells, dtype=object)})
    np.testing.assert_array_equal(read(NUMBER, table)[-4:], [2.5, np.nan, np.inf, np.nan])
    np.testing.assert_array_equal(read(CATEGORY, table)[-4:] // 1, [4, 2, 4, 2])
