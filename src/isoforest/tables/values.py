"""Reads whole columns of a batch, straight from Arrow's buffers where there are any."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from isoforest._threads import run_chunks
from isoforest.model.columns import CategoryColumn, Column, read_cells
from isoforest.tables.source import Frame

Series = nw.Series[Any]
HAS_ARROW = find_spec("pyarrow") is not None


def read_values(
    columns: Sequence[Column], batch: Frame, n_jobs: int | None = None
) -> NDArray[np.float64]:
    """Return the values of a batch, in the shape (n_columns, n_rows)."""
    values = np.empty((len(columns), len(batch)))
    series = [batch.get_column(column.name) for column in columns]
    n_threads = n_jobs if values.size > 100_000 else 1
    run_chunks(
        lambda k, _: read_column(columns[k], series[k], values[k]), len(series), 1, n_threads
    )
    return values


def read_column(
    column: Column, series: Series, out: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """Return what reading each cell on its own would give, only sooner."""
    out = np.empty(len(series)) if out is None else out
    dtype = series.dtype
    if isinstance(column, CategoryColumn):
        cells, places = distinct_cells(series)
        out[:] = np.array([column.read(cell) for cell in cells])[places]
    elif (text := _arrow_text(series)) is not None:
        _, offsets, data = text.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
        column.reader.read_utf8(offsets, np.frombuffer(data or b"", np.uint8), out)
    elif dtype.is_integer() or dtype.is_float():
        if column.kind == "number":
            out[:] = series.to_numpy()
        else:
            read_cells(column, series.to_numpy(), out)
    elif dtype in (nw.Datetime, nw.Date) and column.kind == "time":
        np.divide(series.dt.timestamp("us").to_numpy(), 1e6, out)
    else:
        read_cells(column, cells_of(series), out)
    return out


def cells_of(series: Series) -> list[Any]:
    """Return a column's cells as Python values, a blank as None."""
    if series.implementation.is_pyarrow():
        return arrow_cells(series.to_arrow())
    blanks = series.is_null().to_list()
    return [None if blank else cell for cell, blank in zip(series.to_list(), blanks, strict=True)]


def arrow_cells(array: Any) -> list[Any]:
    """Return an Arrow array as Python values, with text for a time that Python cannot hold."""
    try:
        return array.to_pylist()
    except (OverflowError, ValueError):  # past the year 9999, or finer than a microsecond
        if len(array) > 1:
            half = len(array) // 2
            return arrow_cells(array[:half]) + arrow_cells(array[half:])
        text = " ".join(array.to_string().split())[2:-2]  # without its brackets
        return [f"{text} {array.type.unit}" if str(array.type).startswith("duration") else text]


def distinct_cells(series: Series) -> tuple[list[Any], NDArray[np.integer[Any]]]:
    """Return a column's distinct cells, and each cell's place among them."""
    array = None if series.dtype.is_nested() else _arrow(series)
    if array is not None and not hasattr(array, "storage"):  # as pandas' intervals have
        coded = array.dictionary_encode(null_encoding="encode")
        return arrow_cells(coded.dictionary), coded.indices.to_numpy()
    # By their text, since a cell may be unhashable, or a NaN that differs from every other.
    cells = cells_of(series)
    seen: dict[str, tuple[int, Any]] = {}
    places = [seen.setdefault(repr(cell), (len(seen), cell))[0] for cell in cells]
    return [cell for _, cell in seen.values()], np.array(places, np.intp)


def _arrow(series: Series) -> Any:
    """Return the cells as one Arrow array, or None if Arrow is absent or cannot hold them."""
    if not HAS_ARROW or series.dtype in (nw.Object, nw.Unknown):
        return None
    import pyarrow as pa

    try:
        array = series.to_arrow()
    except (pa.ArrowException, UnicodeError):  # pandas lets a column of text hold anything
        return None
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _arrow_text(series: Series) -> Any:
    array = _arrow(series) if series.dtype == nw.String else None
    if array is None:
        return None
    text = array.cast("large_string")
    return text.fill_null("") if text.null_count else text
