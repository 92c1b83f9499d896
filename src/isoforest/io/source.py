"""Any table, in a file or in memory, as Arrow batches that can be gone through again."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._threads import Progress
from isoforest.columns.buffers import take


class Batch(NamedTuple):
    """Some rows, all from one file: each may have its own decimal mark and order of dates."""

    table: pa.Table
    part: int = 0  # which file of a folder


class ReadOptions(NamedTuple):
    """What a user can say about where a table is. `isoforest.detect` explains each."""

    sheet: str | None = None
    header_row: int | None = None
    encoding: str = "utf-8"
    query: str | None = None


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
    is_read_again : bool
        Set it before a pass that another will follow, so that slow work is kept.
    """

    name: str
    columns: list[str]
    progress: Progress | None = None
    is_read_again = False

    @property
    def notes(self) -> list[str]:
        """What was skipped or mended on the way in. Complete once every batch has been read."""
        return []

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Yield the rows in order, in batches that share one schema and are never empty."""

    def pick(self, positions: NDArray[np.intp], n_rows: int) -> Iterator[Batch]:
        """Yield the rows at some rising `positions`, of the `n_rows` that the table had."""
        start = 0
        for table, part in self.batches():
            first, last = np.searchsorted(positions, [start, start + len(table)])
            if last > first or not start:
                yield Batch(take(table, positions[first:last] - start), part)
            start += len(table)
        if start != n_rows:
            raise ValueError(f"{self.name} has changed since it was scored")

    def rows(self, positions: NDArray[np.intp], n_rows: int) -> Any:
        """Return the rows at `positions`, in that order and in the input's own type."""
        order = np.argsort(positions)
        picked = pa.concat_tables(table for table, _ in self.pick(positions[order], n_rows))
        return self.native(take(picked, np.argsort(order)))

    def native(self, table: pa.Table) -> Any:
        """Return a table of results in the input's own type, which for a path is Arrow."""
        return table


def is_url(data: Any) -> bool:
    """Tell an address from a path. It may hold a password, so no message may quote it."""
    text = os.fsdecode(data) if isinstance(data, str | os.PathLike) else ""
    return bool(re.match(r"(?i)[a-z][\w+:]+://|postgres[\w+]*:/", text))  # Path drops a slash.


def open_table(data: Any, **options: Any) -> Source:
    """Open a path, URL, data frame, stream, array or dict of columns, with some `ReadOptions`."""
    if isinstance(data, Source):
        return data
    reading = ReadOptions(**options)
    if is_url(data):
        from isoforest.io.databases import read_url
        from isoforest.io.spool import SpoolSource

        if reading != ReadOptions(query=reading.query):
            raise ValueError("sheet, header_row and encoding are for a file, not a database")
        return SpoolSource(*read_url(os.fsdecode(data), reading.query))
    if isinstance(data, str | os.PathLike):
        from isoforest.io.files import FileSource

        return FileSource(data, reading)
    if reading != ReadOptions():
        raise ValueError("sheet, header_row, encoding and query are for a file, not a data frame")
    from isoforest.io.frames import FrameSource, is_stream

    if is_stream(data):
        from isoforest.io.spool import Spool, SpoolSource, tables_of

        return SpoolSource("the table", Spool(tables_of(pa.RecordBatchReader.from_stream(data))))
    return FrameSource(data)
