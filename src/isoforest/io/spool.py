"""Rows that are slow to fetch again, or would not come in the same order, kept for later passes."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import pyarrow as pa

from isoforest.io.reader import Piece, Reader, joined, unique_names
from isoforest.io.schemas import common_type, convert, tamed
from isoforest.io.source import Batch, ReadOptions, Source, batch_rows

_MEMORY_BYTES = 16 << 20  # beyond which the rows go to a temporary file that has no name


class Shelf:
    """Tables that are put away, to be gone through again."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)
        self._lock, self._ends = threading.Lock(), [0]

    @property
    def n_bytes(self) -> int:
        return self._ends[-1]

    def add(self, table: pa.Table) -> None:
        try:
            with pa.ipc.new_stream(self._file, table.schema) as stream:
                stream.write_table(table)
            self._file.flush()
        except OSError as error:
            place = f"a temporary file in {gettempdir()} (TMPDIR names another folder)"
            raise OSError(f"cannot write {place}: {error.strerror or error}") from error
        self._ends.append(self._file.tell())

    def __iter__(self) -> Iterator[Piece]:
        for start, end in pairwise(self._ends):
            data = pa.allocate_buffer(end - start)
            with self._lock:
                self._file.seek(start)
                self._file.readinto(data)
            yield pa.ipc.open_stream(data).read_all(), end / self.n_bytes


class Spool:
    """Takes all of `tables`, which are one or more. A column's type may vary among them."""

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self._shelf = Shelf()
        schemas: list[pa.Schema] = []
        for table in map(tamed, tables):
            if not any(table.schema.equals(it, check_metadata=True) for it in schemas):
                schemas.append(table.schema)
            self._shelf.add(table)
        fields = []
        for i, name in enumerate(unique_names(schemas[0].names)):
            kind = common_type([it.field(i).type for it in schemas], partial(self._column, i))
            about = {key: text for it in schemas for key, text in (it[i].metadata or {}).items()}
            fields.append(pa.field(name, kind, metadata=about or None))
        self.schema = pa.schema(fields)

    def pieces(self) -> Iterator[Piece]:
        """Yield every row, in order."""
        for table, done in self._shelf:
            columns = [*map(convert, table.columns, self.schema.types)]
            yield pa.Table.from_arrays(columns, schema=self.schema), done

    def _column(self, i: int) -> Iterator[pa.ChunkedArray]:
        return (table[i] for table, _ in self._shelf)


class SpoolReader(Reader):
    """A file whose rows have all been fetched."""

    def __init__(self, path: Path, options: ReadOptions, spool: Spool) -> None:
        super().__init__(path, options)
        self.schema, self._spool = spool.schema, spool

    def pieces(self) -> Iterator[Piece]:
        return self._spool.pieces()


class SpoolSource(Source):
    """The rows of a server or a stream."""

    def __init__(self, name: str, spool: Spool) -> None:
        self.name, self.columns, self._spool = name, spool.schema.names, spool

    def batches(self) -> Iterator[Batch]:
        for table, done in joined(self._spool.pieces(), batch_rows(len(self.columns))):
            yield Batch(table)
            if self.progress:
                self.progress(round(1000 * done), 1000)


def tables_of(stream: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Yield a stream's batches, after one of no rows."""
    yield pa.Table.from_batches([], stream.schema)
    yield from (pa.Table.from_batches([batch]) for batch in stream)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, the last bytes cannot be written now either.
        file.close()
