"""Brings each window's events together, in bounded memory. DuckDB sorts what does not fit."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isoforest._native._windows import order_by_window
from isoforest.columns.buffers import from_numpy

Ints = NDArray[np.int64]

_HELD_CELLS = 1 << 25  # before they go to DuckDB, which takes a tenth of a second to start
_PART_CELLS = 1 << 18  # handed out at a time
_PIECE_BYTES = 1 << 10  # of one row in DuckDB: larger rows are quicker, but need more memory
_PIECES_AT_ONCE = 1 << 14  # to or from DuckDB
# Each thread needs its share of the memory.
_SETTINGS = {"memory_limit": "400MB", "threads": 2, "autoinstall_known_extensions": False}


class Grouping(ExitStack):
    """Takes records with their windows' numbers, which count from 0, and gives them back by window.

    DuckDB's time goes by rows, so a row of its table is not one event but a piece of the bytes of
    a window's events.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        room = max(_HELD_CELLS // (width + 1), 1)  # which is paged in only as it is used
        self._records, self._windows = np.empty((room, width), np.int64), np.empty(room, np.uint32)
        self._n_held, self._counts = 0, np.zeros(0, np.int64)
        self._database: Any = None

    def add(self, windows: Ints, words: list[Ints]) -> None:
        """Take some events: the window of each, and each word of their records."""
        done = 0
        while done < len(windows):
            if self._n_held == len(self._windows):
                self._store()
            n = min(len(windows) - done, len(self._windows) - self._n_held)
            for kept, new in zip((self._windows, *self._records.T), (windows, *words), strict=True):
                kept[self._n_held : self._n_held + n] = new[done : done + n]
            self._n_held, done = self._n_held + n, done + n

    def parts(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield the records of some whole windows, each's in the order they came, and its count."""
        width = self._records.shape[1]
        if self._database is None:
            order, _ = self._sort_held()
        else:
            self._store()
            del self._records, self._windows
            stored = _Bytes(self._sorted_pieces())
        heads = np.append(0, self._counts.cumsum())
        cuts = np.searchsorted(heads, np.arange(0, heads[-1], max(_PART_CELLS // width, 1)))
        for first, last in pairwise(sorted({*cuts.tolist(), len(self._counts)})):
            if self._database is None:
                records = self._records.take(order[heads[first] : heads[last]], axis=0)
            else:
                records = stored.fill(np.empty((heads[last] - heads[first], width), np.int64))
            yield records, self._counts[first:last]

    def _sort_held(self) -> tuple[NDArray[np.uint32], Ints]:
        """Count the held events. Return their order by window, and how many each window has."""
        order, counts = order_by_window(self._windows[: self._n_held])
        self._counts = np.pad(self._counts, (0, max(len(counts) - len(self._counts), 0)))
        self._counts[: len(counts)] += counts
        self._n_held = 0
        return order, counts

    def _store(self) -> None:
        order, counts = self._sort_held()
        windows, size = np.flatnonzero(counts), self._records[0].nbytes
        heads = np.append(0, counts[windows].cumsum() * size)
        step = max(_PIECES_AT_ONCE * _PIECE_BYTES // size, 1)
        with _in_database():
            self._database = self._database or self._connect()
            for first in range(0, len(order), step):
                records = self._records.take(order[first : first + step], axis=0)
                start, stop = first * size, first * size + records.nbytes
                inner = heads[slice(*np.searchsorted(heads, [start, stop]))]
                cuts = np.sort(np.r_[inner, start:stop:_PIECE_BYTES, stop])
                buffers = [None, pa.py_buffer(cuts - start), pa.py_buffer(records)]
                pieces = pa.Array.from_buffers(pa.large_binary(), len(cuts) - 1, buffers)
                owners = from_numpy(windows[np.searchsorted(heads, cuts[:-1], "right") - 1])
                table = pa.table([owners, pieces], ["owner", "piece"])
                self._database.from_arrow(table.__arrow_c_stream__()).insert_into("pieces")

    def _connect(self) -> Any:
        import duckdb

        settings: Any = _SETTINGS | {"temp_directory": self.enter_context(TemporaryDirectory())}
        database = self.enter_context(duckdb.connect(config=settings))
        database.execute("SET enable_progress_bar = false")
        return database.execute("CREATE TABLE pieces (owner INTEGER, piece BLOB)")

    def _sorted_pieces(self) -> Iterator[memoryview]:
        with _in_database():
            found = self._database.sql("SELECT piece FROM pieces ORDER BY owner, rowid")
            for batch in found.to_arrow_reader(_PIECES_AT_ONCE):
                pieces = batch[0]
                _, offsets, data = pieces.buffers()
                ends = np.frombuffer(offsets, np.int32, len(pieces) + 1, 4 * pieces.offset)
                yield memoryview(data).cast("B")[ends[0] : ends[-1]]


class _Bytes:
    """Reads pieces of memory as if they lay end to end."""

    def __init__(self, pieces: Iterator[memoryview]) -> None:
        self._pieces, self._left = pieces, memoryview(b"")

    def fill(self, array: Ints) -> Ints:
        room = array.data.cast("B")
        while room:
            piece = self._left or next(self._pieces)
            n = min(len(room), len(piece))
            room[:n] = piece[:n]
            room, self._left = room[n:], piece[n:]
        return array


@contextmanager
def _in_database() -> Iterator[None]:
    """Say what a failure means to the user. DuckDB reports a full disk as either of two errors."""
    import duckdb

    try:
        yield
    except (duckdb.OperationalError, OSError) as error:
        raise OSError(
            f"cannot sort the log in {gettempdir()} (TMPDIR names another folder): "
            + str(error).partition("\n")[0]
        ) from error
