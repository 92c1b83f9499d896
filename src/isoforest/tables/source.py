"""Any table, in a file or in memory, as batches of rows that can be gone through again."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np

from isoforest._extras import needs
from isoforest._threads import Progress

Frame = nw.DataFrame[Any]


def batch_rows(n_columns: int) -> int:
    """Return how many rows make a batch: enough to hide the cost of a call, and no more."""
    return max(min(1 << 17, (1 << 22) // max(n_columns, 1)), 256)


class Source(ABC):
    """A table that is read a batch at a time.

    Attributes
    ----------
    name : str
        What to call the table in a message.
    columns : list of str
        The names of its columns, all different.
    progress : callable or None
        If set, `batches` tells it how far it has come.
    """

    name: str
    columns: list[str]
    progress: Progress | None = None

    @property
    def notes(self) -> list[str]:
        """What was skipped or mended on the way in. Complete once every batch has been read."""
        return []

    @abstractmethod
    def batches(self) -> Iterator[Frame]:
        """Yield the rows in order, in batches that share one schema and are never empty."""


class FrameSource(Source):
    """A table in memory, whose batches are slices of it."""

    name = "the table"

    def __init__(self, frame: Frame) -> None:
        self.columns = [str(name) for name in frame.columns]
        if self.columns != frame.columns:  # as only in pandas, which also has tuples for names
            frame = nw.from_native(frame.to_native().set_axis(self.columns, axis=1))
        self.frame = frame

    def batches(self) -> Iterator[Frame]:
        n_rows, step = len(self.frame), batch_rows(len(self.columns))
        for start in range(0, n_rows, step):
            yield self.frame[start : start + step]
            if self.progress:
                self.progress(min(start + step, n_rows), n_rows)


def first_and_all(source: Source) -> tuple[Frame, Iterator[Frame]]:
    """Return a table's first batch and all of its batches, reading none twice."""
    batches = source.batches()
    if (first := next(batches, None)) is None:
        raise ValueError(f"{source.name} has no rows")
    return first, chain([first], batches)


def open_table(
    data: Any, *, sheet: str | None = None, header_row: int | None = None, encoding: str = "utf-8"
) -> Source:
    """Open a table for reading in batches.

    Parameters
    ----------
    data : path, data frame, array or dict of columns
        A file or a folder of files; a pandas, Polars or Arrow table; or rows of numbers.
    sheet : str, optional
        The sheet of a workbook to read. By default, the first that holds a table.
    header_row : int, optional
        The row of a CSV file or sheet that names the columns, from 1, or 0 if none does.
        By default it is found.
    encoding : str
        The encoding of a text file.
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike):
        with needs("cli"):
            from isoforest.tables.reading import FileSource, ReadOptions

            return FileSource(data, ReadOptions(sheet, header_row, encoding))
    return FrameSource(_as_frame(data))


def _as_frame(data: Any) -> Frame:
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
