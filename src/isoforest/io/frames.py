"""Tables that are already in memory, and streams of them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest.columns.buffers import take, to_numpy
from isoforest.io.schemas import from_cells, table_of, tamed
from isoforest.io.source import Batch, Source, batch_rows


class FrameSource(Source):
    """A pandas, Polars or Arrow table, an array, a dict of columns or a list of dicts."""

    name = "the table"
    time_index: str | None = None  # the last column, if that is a pandas index of times

    def __init__(self, data: Any) -> None:
        self._native = native = _as_native(data)
        if _is_from(native, "pandas"):
            table, index = _from_pandas(native), str(native.index.name or "index")
            if native.index.dtype.kind == "M" and index not in table.column_names and len(table):
                table = table.append_column(*_from_series(index, native.index))
                self.time_index = index
            self._table = tamed(table)
        elif _is_from(native, "polars"):
            self._table = tamed(_from_polars(native))
        else:
            self._table = tamed(native if _is_from(native, "pyarrow") else self._frame.to_arrow())
        self.columns = self._table.column_names
        if len(set(self.columns)) < len(self.columns):
            twice = next(name for name in self.columns if self.columns.count(name) > 1)
            raise ValueError(f"two columns are named {twice!r}: rename or drop one")

    @cached_property
    def _frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self._native, eager_only=True)

    def batches(self) -> Iterator[Batch]:
        n_rows, step = len(self._table), batch_rows(len(self.columns))
        for start in range(0, n_rows, step):
            yield Batch(self._table.slice(start, step) if n_rows > step else self._table)
            if self.progress:
                self.progress(min(start + step, n_rows), n_rows)

    def rows(self, positions: NDArray[np.intp], n_rows: int) -> Any:
        if isinstance(self._native, pa.Table):
            return take(self._table, positions)
        return self._frame[positions].to_native()

    def native(self, table: pa.Table) -> Any:
        result = nw.from_arrow(table, backend=self._frame.implementation).to_native()
        if _is_from(result, "pandas"):
            for field in table.schema:
                i = self._table.schema.get_field_index(field.name)
                if i >= 0 and self._table.field(i).type == field.type:
                    result[field.name] = self._as_it_was(i, table[field.name], result[field.name])
        return result

    def _as_it_was(self, i: int, cells: pa.ChunkedArray, converted: Any) -> Any:
        """Return cells that came from a pandas column in its own type, if it has them all."""
        import pyarrow.compute as pc

        if i == self._native.shape[1]:
            return converted
        original = self._native.iloc[:, i]
        if original.dtype != converted.dtype or original.dtype == object:
            with suppress(pa.ArrowException):
                plain = getattr(cells.type, "value_type", cells.type)
                known = self._table[i].cast(plain)
                if not (places := pc.index_in(cells.cast(plain), value_set=known)).null_count:
                    return original.iloc[to_numpy(places)].set_axis(converted.index)
        return converted


def is_stream(data: Any) -> bool:
    """Tell a DuckDB relation or an Arrow stream from a table that can be gone through again."""
    if _is_from(data, "duckdb", "_duckdb") or isinstance(data, pa.RecordBatchReader):
        return True
    return hasattr(data, "__arrow_c_stream__") and not hasattr(data, "__len__")


def _is_from(data: Any, *libraries: str) -> bool:
    kind: Any = type(data)
    return not _libraries_of(kind).isdisjoint(libraries)


@cache
def _libraries_of(kind: type) -> set[str]:
    return {it.__module__.partition(".")[0] for it in kind.__mro__}


def _from_pandas(frame: Any) -> pa.Table:
    """Return a pandas frame as Arrow, where it can without the cost of a series for each column."""
    names = [*map(str, frame.columns.tolist())]
    if len(frame) == 1 and (row := frame.iloc[0]).dtype == object:
        return table_of(map(from_cells, names, zip(row.tolist())))
    if len(names) > 20 and set(frame.dtypes) in ({np.dtype(np.float64)}, {np.dtype(np.int64)}):
        columns = iter(frame.to_numpy().T)
    else:
        columns = (it.values if isinstance(it.dtype, np.dtype) else it for _, it in frame.items())
    return table_of(map(_from_series, names, columns))


def _from_series(name: str, column: Any) -> tuple[pa.Field, pa.Array]:
    """Return a pandas or NumPy column as Arrow. One that mixes types becomes text."""
    if not isinstance(column, np.ndarray) and hasattr(column.array, "to_dense"):
        column = column.array.to_dense()
    if column.dtype != object:
        with suppress(pa.ArrowException, UnicodeError, OverflowError):
            array = pa.array(
                column if isinstance(column, np.ndarray) else column.array, from_pandas=True
            )
            if "pandas." not in str(array.type):  # an interval or a period, whose name says more
                return pa.field(name, array.type), array
    field, array = from_cells(name, column.tolist())
    if column.dtype == "category":
        array = array.dictionary_encode()
    return field.with_type(array.type), array


def _from_polars(frame: Any) -> pa.Table:
    """Return a Polars frame as Arrow, which has no integers of 128 bits and no Python objects."""
    kinds = zip(frame.columns, map(str, frame.dtypes), strict=True)
    if not (odd := [name for name, kind in kinds if kind == "Object" or "Int128" in kind]):
        return frame.to_arrow()
    table = frame.drop(*odd).to_arrow() if len(odd) < frame.width else pa.table({})
    columns = {field.name: (field, table[field.name]) for field in table.schema}
    columns |= {name: from_cells(name, frame[name].to_list()) for name in odd}
    return table_of(columns[name] for name in frame.columns)


def _as_native(data: Any) -> Any:
    """Return a data frame of some library."""
    if isinstance(data, pa.Table) or (
        _is_from(data, "pandas", "polars") and type(data).__name__ == "DataFrame"
    ):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        frame = frame.alias(str(frame.name or "x0")).to_frame()
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame.to_native()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    import pandas as pd

    return pd.DataFrame(dict(data) if isinstance(data, Mapping) else _array_columns(data))


def _array_columns(data: Any) -> dict[str, Any]:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    array = np.asarray(data)
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim not in (1, 2):
        found = f"{array.ndim} dimensions" if array.ndim else f"a {type(data).__name__}"
        raise ValueError(f"expected a data frame, a path or a 2-D array, but got {found}")
    return {f"x{i}": column for i, column in enumerate(np.atleast_2d(array.T))}
