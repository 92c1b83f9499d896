from datetime import timedelta
from uuid import UUID

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import isoforest
from isoforest.io import frames, spool
from isoforest.io.sampling import sample_rows
from isoforest.io.source import open_table

COLUMNS = {"a": [1, 2, 3], "b": ["x", "y", "z"]}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_stays_in_its_own_library(make):
    table = open_table(make(COLUMNS))
    (batch,) = table.batches()
    assert batch.table.to_pydict() == COLUMNS
    assert type(table.native(batch.table)) is type(table.rows(np.array([2, 0]), 3))
    assert type(table.native(batch.table)) is type(make(COLUMNS))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (COLUMNS, COLUMNS),
        (pl.LazyFrame(COLUMNS), COLUMNS),
        (pa.record_batch(COLUMNS), COLUMNS),
        ([{"a": 1, "b": "x"}, {"b": "y", "a": 2}], {"a": [1, 2], "b": ["x", "y"]}),
        (pd.Series([1, 2], name="a"), {"a": [1, 2]}),
        (pd.DataFrame([[1, 2]]), {"0": [1], "1": [2]}),
        (pd.DataFrame({("a", "max"): [1]}), {"('a', 'max')": [1]}),
        (np.array([[1, 2], [3, 4]]), {"x0": [1, 3], "x1": [2, 4]}),
        ([5, 6], {"x0": [5, 6]}),
        (np.array([(1, 2.5)], dtype=[("a", int), ("b", float)]), {"a": [1], "b": [2.5]}),
    ],
)
def test_other_shapes_of_table(data, expected):
    table = open_table(data)
    assert table.columns == list(expected)
    assert next(table.batches()).table.to_pydict() == expected


@pytest.mark.parametrize(("data", "cause"), [(None, "NoneType"), (np.ones((2, 2, 2)), "3 dim")])
def test_what_is_no_table_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        open_table(data)


def test_a_sample_of_sorted_rows_is_uniform_and_in_order(monkeypatch):
    monkeypatch.setattr(frames, "batch_rows", lambda n_columns: 1000)
    sample, _, n_rows, *_ = sample_rows(open_table(np.arange(50_000)), 2000, seed=0)
    drawn = sample["x0"].to_numpy()
    assert (n_rows, len(drawn)) == (50_000, 2000)
    assert (np.diff(drawn) > 0).all()
    assert np.abs(np.bincount(drawn // 5000) - 200).max() < 50


def test_a_sample_does_not_depend_on_batches_or_format(monkeypatch, tmp_path):
    frame = pl.DataFrame({"n": range(5000)})
    frame.write_csv(tmp_path / "n.csv")
    from_file = sample_rows(open_table(tmp_path / "n.csv"), 100, seed=3)[0]["n"].to_pylist()
    monkeypatch.setattr(frames, "batch_rows", lambda n_columns: 37)
    assert sample_rows(open_table(frame), 100, seed=3)[0]["n"].to_pylist() == [*map(int, from_file)]


def test_a_small_table_is_its_own_sample():
    sample, _, n_rows, *_ = sample_rows(open_table(COLUMNS), 10, seed=0)
    assert (sample.to_pydict(), n_rows) == (COLUMNS, 3)
    with pytest.raises(ValueError, match="no rows"):
        sample_rows(open_table(pd.DataFrame({"a": []})), 10, seed=0)


def streams():
    table = pa.table({"x": np.arange(900) % 7 + 0.5, "n": np.arange(900) % 5})
    yield table, pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(100)))
    yield table, duckdb.connect().from_arrow(table)
    yield table, pl.from_arrow(table).lazy()


def test_what_can_be_read_only_once_is_kept(monkeypatch):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 1000)
    for table, stream in streams():
        result = isoforest.detect(stream)
        np.testing.assert_array_equal(result.scores, isoforest.detect(table).scores)
        assert len(result.top(3)) == 3
    for table, stream in streams():
        np.testing.assert_array_equal(result.model.score(stream), result.model.score(table))


WORDS = pa.array(["a", "b"] * 20)
ODD_ARROW = [
    WORDS.cast(pa.string_view()),
    WORDS.cast(pa.binary_view()),
    pa.DictionaryArray.from_arrays(
        pa.array([0, 1] * 20, pa.uint8()), WORDS[:2].cast(pa.string_view())
    ),
    pa.RunEndEncodedArray.from_arrays([20, 40], ["a", "b"]),
    pa.array(np.arange(40, dtype=np.float16)),
    pa.array([["a"]] * 40, pa.list_(pa.string_view())),
    pa.array([[1]] * 40, pa.list_view(pa.int8())),
    pa.array([{"k": "a"}] * 40, pa.struct({"k": pa.string_view()})),
    pa.array([[("k", "a")]] * 40, pa.map_(pa.string(), pa.string_view())),
    pa.array([(1, 2, 3000)] * 39 + [None], pa.month_day_nano_interval()),
    pa.array([UUID(int=k).bytes for k in range(40)], pa.uuid()),
    pa.UnionArray.from_sparse(pa.array([0, 1] * 20, pa.int8()), [WORDS, pa.array(range(40))]),
    pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((40, 2))),
    pa.array([2**62] + [0] * 39, pa.timestamp("s", "Europe/Paris")),
    pa.nulls(40),
]
ODD_POLARS = [
    pl.Series([2**100, *range(39)], dtype=pl.Int128),
    pl.Series([[1]] * 40, dtype=pl.List(pl.Int128)),
    pl.Series([3_000_000] + [19_000] * 39).cast(pl.Date),
    pl.Series([object() for _ in range(40)], dtype=pl.Object),
    pl.Series(["a", "b"] * 20, dtype=pl.Enum(["a", "b"])),
]
ODD_PANDAS = [
    list(np.ones((40, 3))),
    [np.ones((2, k % 3)) for k in range(40)],
    [[1], "a", {"k": 1}, {1}, (1, 2), b"\xff", None, np.ones(2)] * 5,
    [2**70 + k for k in range(40)],
    [UUID(int=k) for k in range(40)],
    np.arange(40) * 1j,
    [timedelta(k) if k % 2 else 5 for k in range(40)],
    pd.period_range("2024-01", periods=40, freq="M"),
]
ODD = [
    (make, odd)
    for make, cells in (
        (pa.table, ODD_ARROW),
        (pl.DataFrame, ODD_POLARS),
        (pd.DataFrame, ODD_PANDAS),
    )
    for odd in cells
]


@pytest.mark.parametrize(("make", "odd"), ODD, ids=range(len(ODD)))
def test_a_column_of_any_type_does_not_stop_the_rest(make, odd):
    table = make({"x": [*np.arange(39) % 7 / 2, 900.0], "odd": odd})
    result = isoforest.detect(table, time=False)
    assert 39 in result.findings()["row"].to_numpy()
    assert "x 900" in repr(result)
    assert len(result.top(2)) == 2
    np.testing.assert_array_equal(result.model.score(table), result.scores)
