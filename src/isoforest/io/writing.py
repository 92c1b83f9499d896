"""Writing batches of rows to a file, which appears whole or not at all."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from isoforest._files import atomic_path
from isoforest.columns.arrays import is_text
from isoforest.io.lines import csv_header, csv_lines, json_lines
from isoforest.io.reader import COMPRESSIONS, format_suffix, open_file

SEPARATORS = {".csv": ",", ".tsv": "\t"}
JSON_SUFFIXES = (".jsonl", ".ndjson")

Write = Callable[[pa.Table], object]


def output_suffix(path: Path) -> str:
    """Return the suffix that gives an output's format, if it is one that can be written."""
    suffix = format_suffix(path)
    if path.suffix.lower() == ".parquet" or suffix in (*SEPARATORS, *JSON_SUFFIXES):
        return suffix
    raise ValueError(f"cannot write {path}: its name must end in .csv, .tsv, .parquet or .jsonl")


@contextmanager
def open_writer(path: str | os.PathLike[str]) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends a batch to a file, in the format that its suffix names.

    A batch is written while the caller prepares the next, so an error may come one call late.
    """
    path = Path(path)
    suffix = output_suffix(path)
    with open_output(path) as sink, ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        append: Write | None = None
        pending: Future[object] | None = None

        def write(table: pa.Table) -> None:
            nonlocal append, pending
            append = append or _start(sink, suffix, table, stack)
            if pending:
                pending.result()
            pending = thread.submit(append, table)

        yield write
        if pending:
            pending.result()


@contextmanager
def open_output(path: Path) -> Iterator[pa.NativeFile]:
    """Yield a stream of bytes that becomes `path` on success, compressed if its name says so."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    with (
        atomic_path(path) as scratch,
        pa.output_stream(open_file(scratch, "w"), compression) as sink,
    ):
        yield sink


def _start(sink: pa.NativeFile, suffix: str, first: pa.Table, stack: ExitStack) -> Write:
    """Write what comes before the rows, and return the function that writes them."""
    if suffix in JSON_SUFFIXES:
        return lambda table: sink.write(json_lines(table))
    if separator := SEPARATORS.get(suffix):
        sink.write(csv_header(first.column_names, separator))
        return lambda table: sink.write(csv_lines(table, separator))
    # Keeping the least and greatest of each page of text would take a third of the time.
    ranged = [field.name for field in first.schema if not is_text(field.type)]
    writer = pq.ParquetWriter(
        sink, first.schema, use_dictionary=_repetitive(first), write_statistics=ranged
    )
    return stack.enter_context(writer).write_table


def _repetitive(table: pa.Table) -> list[str]:
    """Return the columns worth a dictionary. Trying one on the others doubles the time."""
    head = table.slice(0, 4096)
    return [
        field.name
        for field in table.schema
        if not (pa.types.is_primitive(field.type) or is_text(field.type))
        or 2 * len(head[field.name].unique()) <= len(head)
    ]
