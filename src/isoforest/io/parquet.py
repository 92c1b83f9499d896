"""Parquet files, whose columns keep their types."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from isoforest.columns.remarks import Remarks
from isoforest.io.reader import Piece, Reader, open_file, unique_names
from isoforest.io.schemas import convert, tame
from isoforest.io.source import ReadOptions, batch_rows

# These say what columns mean, and stay true when more are added. Spark's would hide the new ones.
_KEPT_METADATA = (b"pandas", b"geo")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class ParquetReader(Reader):
    """Reads a page at a time, so that a huge row group costs no more memory than a small one."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with open_file(path) as raw:
            stored = _open(raw).schema_arrow
        fields = [
            Remarks("it is the index that pandas stored" * bool(_UNNAMED_INDEX.fullmatch(name))).on(
                field.with_name(name).with_type(tame(field.type))
            )
            for field, name in zip(stored, unique_names(stored.names), strict=True)
        ]
        about = {key: it for key, it in (stored.metadata or {}).items() if key in _KEPT_METADATA}
        self.schema = pa.schema(fields, about)

    def pieces(self) -> Iterator[Piece]:
        with open_file(self.path) as raw:
            file, done = _open(raw), 0
            for batch in file.iter_batches(batch_rows(len(self.schema)), use_threads=False):
                done += len(batch)
                columns = [*map(convert, batch.columns, self.schema.types)]
                table = pa.Table.from_arrays(columns, schema=self.schema)
                yield table, done / file.metadata.num_rows


def _open(raw: pa.NativeFile) -> pq.ParquetFile:
    # Counted in nanoseconds, the times of Spark, Hive and Impala would wrap round after 2262.
    return pq.ParquetFile(
        raw, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )
