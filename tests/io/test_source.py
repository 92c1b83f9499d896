import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from isoforest.io import frames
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
    sample, _, n_rows, _ = sample_rows(open_table(np.arange(50_000)), 2000, seed=0)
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
    sample, _, n_rows, _ = sample_rows(open_table(COLUMNS), 10, seed=0)
    assert (sample.to_pydict(), n_rows) == (COLUMNS, 3)
    with pytest.raises(ValueError, match="no rows"):
        sample_rows(open_table(pd.DataFrame({"a": []})), 10, seed=0)
