"""Parquet files, whose columns keep their types."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from isoforest.io.reader import Piece, Reader, ReadOptions, open_file, unique_names
from isoforest.io.source import batch_rows

# Arrow cannot pick rows out of its view types.
_FOR_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
# These say what columns mean, and stay true when more are added. Spark's would hide the new ones.
_KEPT_METADATA = (b"pandas", b"geo")


class ParquetReader(Reader):
    """Reads a page at a time, so that a huge row group costs no more memory than a small one."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with open_file(path) as raw:
            stored = pq.read_schema(raw)
        fields = [
            field.with_name(name).with_type(_FOR_VIEWS.get(field.type, field.type))
            for field, name in zip(stored, unique_names(stored.names), strict=True)
        ]
        about = {key: it for key, it in (stored.metadata or {}).items() if key in _KEPT_METADATA}
        self.schema = pa.schema(fields, about)

    def pieces(self) -> Iterator[Piece]:
        with open_file(self.path) as raw:
            file = pq.ParquetFile(raw, buffer_size=1 << 16, pre_buffer=False)
            done = 0
            for batch in file.iter_batches(batch_rows(len(self.schema)), use_threads=False):
                done += len(batch)
                yield pa.table(batch.columns, schema=self.schema), done / file.metadata.num_rows
