"""Tables that are already in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._cells import is_missing
from isoforest.io.source import Batch, Source, batch_rows


class FrameSource(Source):
    """A pandas, Polars or Arrow table, an array, a dict of columns or a list of dicts."""

    name = "the table"

    def __init__(self, data: Any) -> None:
        self._frame = frame = _as_frame(data)
        self.columns = [str(name) for name in frame.columns]
        native = frame.to_native()
        if frame.implementation.is_pandas():
            self._table = pa.table([_from_pandas(it) for _, it in native.items()], self.columns)
        else:
            self._table = frame.to_arrow()

    def batches(self) -> Iterator[Batch]:
        n_rows, step = len(self._table), batch_rows(len(self.columns))
        for start in range(0, n_rows, step):
            yield Batch(self._table.slice(start, step))
            if self.progress:
                self.progress(min(start + step, n_rows), n_rows)

    def rows(self, positions: NDArray[np.intp], n_rows: int) -> Any:
        return self._frame[positions].to_native()

    def native(self, table: pa.Table) -> Any:
        return nw.from_arrow(table, backend=self._frame.implementation).to_native()


def _from_pandas(series: Any) -> Any:
    """Return a column as Arrow. One that mixes types, as pandas allows, becomes text."""
    series = series.sparse.to_dense() if hasattr(series, "sparse") else series
    kinds = {type(it) for it in series if not is_missing(it)} if series.dtype == object else ()
    if len(kinds) <= 1:
        try:
            array = pa.array(series)
            if "pandas." not in str(array.type):  # an interval or a period, whose name says more
                return array
        except (pa.ArrowException, UnicodeError, OverflowError):
            pass
    texts = (None if is_missing(it) else str(it).encode(errors="backslashreplace") for it in series)
    array = pa.array(texts, pa.large_string())
    return array.dictionary_encode() if series.dtype == "category" else array


def _as_frame(data: Any) -> nw.DataFrame[Any]:
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return frame.alias(str(frame.name or "x0")).to_frame()
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame
    if hasattr(data, "__arrow_c_stream__"):
        return nw.from_arrow(data, backend="pandas")
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    columns = data if isinstance(data, Mapping) else _array_columns(data)
    return nw.from_dict(dict(columns), backend="pandas")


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
