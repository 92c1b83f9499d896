"""Parquet files, whose columns keep their types."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from isoforest.tables.reading.reader import Piece, Reader, ReadOptions, unique_names
from isoforest.tables.source import batch_rows

# Arrow cannot pick rows out of its view types.
_FOR_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ParquetReader(Reader):
    """Reads a page at a time, so that a huge row group costs no more memory than a small one."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        stored = pq.read_schema(path)
        types = [_FOR_VIEWS.get(kind, kind) for kind in stored.types]
        self.schema = pa.schema(zip(unique_names(stored.names), types, strict=True))

    def pieces(self) -> Iterator[Piece]:
        with pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
            done = 0
            for batch in file.iter_batches(batch_rows(len(self.schema)), use_threads=False):
                done += len(batch)
                yield pa.table(batch.columns, schema=self.schema), done / file.metadata.num_rows
